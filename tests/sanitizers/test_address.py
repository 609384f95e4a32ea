"""The unit tests and the fuzzers' corpus, under AddressSanitizer and UBSan."""

import pytest

from harness import BUILD, ROOT, execute

PROGRAMS = BUILD / "sanitizers" / "address" / "tests"
REPLAY = PROGRAMS / "fuzz" / "fuzz_replay"
UNIT_TEST = PROGRAMS / "unit" / "unit_test"


def assert_passes(*command):
    result = execute(*command, env={"UBSAN_OPTIONS": "print_stacktrace=1"})
    assert result.returncode == 0, result.stdout[-3000:] + result.stderr


@pytest.mark.parametrize("program", [REPLAY, UNIT_TEST], ids=lambda path: path.name)
def test_the_programs_are_instrumented(program):
    symbols = execute("nm", "--dynamic", program).stdout
    assert "__asan_load8" in symbols
    assert "__ubsan_handle_add_overflow_abort" in symbols


@pytest.mark.parametrize("target", ["run", "baseline"])
def test_corpus(target):
    assert_passes(REPLAY, target, ROOT / "tests" / "fuzz" / "corpus" / target)


def test_unit_tests():
    assert_passes(UNIT_TEST, "--gtest_brief=1")
