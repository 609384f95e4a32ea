"""The recorder's buffers under ThreadSanitizer. stream_threads.cc says what its threads write."""

import json
from collections import defaultdict

import pytest

from harness import BUILD, MIB, execute, main_process, report_of, truepeak

PROGRAM = BUILD / "sanitizers" / "thread" / "tests" / "sanitizers" / "stream_threads"
# By writer, from 1.
BLOCK_COUNTS = [10, 200, 9000, 20000] * 6
# Each 100th block leaves one of 1 MiB on the device.
DEVICE_BYTES = sum(-(-count // 100) for count in BLOCK_COUNTS) * MIB


def run_threads(folder, **variables):
    """Returns how many records its reader copied from the open buffers."""
    # The first race ends it, with a report.
    options = {"TRUEPEAK_OUTPUT": folder, "TSAN_OPTIONS": "halt_on_error=1"}
    result = execute(PROGRAM, env=options | variables)
    assert (result.returncode, result.stderr) == (0, ""), result.stderr
    return int(result.stdout)


def test_the_program_is_instrumented():
    assert "ThreadSanitizer" in execute(PROGRAM, env={"TSAN_OPTIONS": "help=1"}).stderr


@pytest.mark.parametrize("clock", ["", "monotonic"])
def test_threads_that_share_streams_lose_and_reorder_nothing(tmp_path, clock):
    assert run_threads(tmp_path, TRUEPEAK_CLOCK=clock) > 0
    blocks, writers_of_stream = defaultdict(list), defaultdict(set)
    for line in map(json.loads, truepeak("dump", tmp_path).stdout.splitlines()):
        if "heap" in line:
            writer, block = divmod(int(line["heap"].get("address", 0)), 1 << 32)
            blocks[writer].append(block)
            writers_of_stream[line.get("stream", 0)].add(writer)
    for writer, count in enumerate(BLOCK_COUNTS, start=1):
        assert blocks[writer] == list(range(count)), writer
    assert len(writers_of_stream) < len(BLOCK_COUNTS), "streams were not handed on"
    assert report_of(tmp_path)["complete"]


def test_a_summary_that_threads_share_has_all_of_their_blocks(tmp_path):
    run_threads(tmp_path, TRUEPEAK_SUMMARY=1)
    report = report_of(tmp_path)
    assert report["complete"]
    # Each of the four writers may hold one more for a moment.
    assert 0 < main_process(report)["peaks"]["cuda0.driver"] - DEVICE_BYTES <= 4 * MIB
