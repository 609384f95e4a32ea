"""A kill at any moment loses no allocation that had returned, and doubles none."""

import random
import signal
import struct

import pytest

from harness import PROGRAMS, execute, report_of, truepeak
from programs.actor import launch

SIZES = (11, 12, 13)
KILLS_A_TEST = 50
# The most that a buffer holds, by docs/trace-format.md.
SLOT_RECORDS = 24_573


@pytest.mark.parametrize(("seed", "launcher"), list(enumerate(["run", "preload"] * 2)))
def test_each_returned_allocation_is_in_the_trace_once(tmp_path, seed, launcher):
    moments = random.Random(seed)
    wrote_a_chunk, latest_microseconds = False, 6000
    for attempt in range(KILLS_A_TEST):
        folder, counts = tmp_path / f"run-{attempt}", tmp_path / f"counts-{attempt}"
        microseconds = 1 + int(moments.random() * latest_microseconds)
        command, env = launch(launcher, folder, PROGRAMS / "killed_at_random", counts, microseconds)
        assert execute(*command, env=env).returncode in (-signal.SIGKILL, 128 + signal.SIGKILL)

        dump = truepeak("dump", folder).stdout
        for size, returned in zip(SIZES, struct.unpack("3Q", counts.read_bytes()), strict=True):
            # One more may have been recorded, and not have returned yet.
            assert dump.count(f'"size_bytes":"{size}"') - returned in (0, 1), microseconds
            wrote_a_chunk |= returned > SLOT_RECORDS
        report = report_of(folder)
        assert (report["complete"], report["warnings"]) == (True, []), microseconds
        if not wrote_a_chunk:
            # A slow machine needs later kills.
            latest_microseconds *= 1.1
    assert wrote_a_chunk
