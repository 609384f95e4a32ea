"""`--steps every:DURATION`. Sleeps only make time pass: the program says when it did what."""

import itertools

import pytest
from trace_files import Trace, python_frame, write_run

from explain_support import explain
from harness import MIB, bare_preload, execute, python, report_of, truepeak
from programs.actor import ACTOR, steps
from summary_support import reduced

INTERVAL_NS = 50_000_000
EVERY = ["--steps", "every:50ms"]

SPIKES = """
import mmap, time
for mib in range(101, 107):
    before = time.monotonic_ns()
    mmap.mmap(-1, mib << 20, flags=mmap.MAP_SHARED).close()
    print(mib, before, time.monotonic_ns())
    time.sleep(0.17)
"""


@pytest.mark.parametrize("options", [[], ["--summary"]], ids=["full", "summary"])
def test_each_interval_is_a_step_and_has_the_spike_that_was_in_it(record, options):
    run = record(*python(SPIKES), options=EVERY + options)

    found = run.main["steps"]
    assert len(found) >= 20
    assert [(s["phase"], s["index"], s["source"]) for s in found] == [
        ("interval", index, "clock") for index in range(len(found))
    ]
    assert {step["end_ns"] - step["start_ns"] for step in found[1:]} == {INTERVAL_NS}
    assert all(a["end_ns"] == b["start_ns"] for a, b in itertools.pairwise(found))
    spikes = [tuple(map(int, line.split())) for line in run.stdout.splitlines()]
    for mib, before_ns, after_ns in spikes:
        around = [s for s in found if s["start_ns"] <= after_ns and before_ns <= s["end_ns"]]
        assert mib * MIB in [step["memory"]["host.shared"]["peak"] for step in around]
        for step in found:
            assert step in around or step["memory"]["host.shared"]["peak"] != mib * MIB
    assert run.report["warnings"] == []


def test_a_leak_that_is_freed_at_shutdown_still_counts_as_growth(tmp_path):
    trace = Trace()
    leak = trace.stack(python_frame("/job/server.py", 7, "handle"))
    for index in range(1, 32):
        trace.begin("interval", "CLOCK").allocate(index << 24, MIB, leak)
    trace.begin("interval", "CLOCK")
    for index in range(1, 32):
        trace.free(index << 24)
    trace.begin("interval", "CLOCK").begin("interval", "CLOCK", provisional=True)
    run = write_run(tmp_path / "run", trace.finish())

    for folder in (run, reduced(run)):
        (grower,) = explain(folder, "--growth")["holders"]
        assert (grower["function"], grower["bytes"]) == ("handle", MIB)
        assert truepeak("check", folder, "--max-growth", "host.heap=64KiB").returncode == 1


def test_markers_in_the_program_take_over(record):
    run = record(ACTOR, steps("malloc 0 1000", "free 0"), options=["--steps", "every:1h"])
    assert [step["source"] for step in run.main["steps"]] == ["explicit"] * 2


def test_the_shell_around_a_program_is_still_a_helper(record):
    program = "import time; block = bytearray(9 << 20); time.sleep(0.2)"
    run = record("sh", "-c", '"$@"; :', "sh", *python(program), options=EVERY, quiet=False)
    assert [process["role"] for process in run.report["processes"]] == ["helper", "main"]
    assert run.stderr.count("\ninterval ") == 1


@pytest.mark.parametrize("value", ["", "5", "9ms", "-1s", "1,5s", "1s ago", "400d", "1e3s"])
def test_a_value_that_is_no_duration_is_refused(tmp_path, value):
    result = truepeak("run", "-o", tmp_path / "run", "--steps", f"every:{value}", "--", "true")
    assert result.returncode == 2
    assert f"'every:{value}' needs a duration from 10ms" in result.stderr


def test_without_the_wrapper_it_gets_a_warning(tmp_path):
    execute(*python("pass"), env=bare_preload(tmp_path) | {"TRUEPEAK_STEPS": "every:often"})
    assert [warning["code"] for warning in report_of(tmp_path)["warnings"]] == ["bad_option"]
