"""`truepeak run` encodes the job's full buffers, and nothing is lost whichever of them stops."""

import contextlib
import os
import select
import signal
import struct
import time
from pathlib import Path

import pytest
from trace_files import BUFFERS_HEADER_BYTES

from harness import TIMEOUT_SECONDS, report_of, warning_codes
from programs.actor import Job, planted
from prometheus import eventually

# Where the header of a buffers file has its offers, by docs/trace-format.md.
OFFERS, RECEIPTS, HAS_TAKER = 2352, 2416, 2544
# Each round leaves 3 bytes. The rounds fill about 7 buffers, and 8 can be on offer.
ROUNDS = 60_000
WORK = f"repeat {ROUNDS} {{ malloc 0 3 malloc 1 100 free 1 }}"


class OfferingJob(Job):
    """It starts paused, with the wrapper ready to take offers."""

    def __init__(self, folder, script):
        super().__init__("run", folder, f"begin train pause {script}")
        self.pid = self.wait_for_pause()
        self._pidfd = os.pidfd_open(self.pid)
        (self.buffers,) = folder.glob("*.buffers")
        eventually(lambda: self.header()[HAS_TAKER], 1)

    def header(self):
        with self.buffers.open("rb") as file:
            return file.read(BUFFERS_HEADER_BYTES)

    def offers(self):
        """How many slots have been offered, and how many of those are waiting."""
        header = self.header()
        made = struct.unpack_from("<8Q", header, OFFERS)
        taken = struct.unpack_from("<16Q", header, RECEIPTS)[1::2]
        return sum(map(bool, made)), sum(a != b for a, b in zip(made, taken, strict=True))

    def wait_for_death(self):
        assert select.select([self._pidfd], [], [], TIMEOUT_SECONDS)[0]
        os.close(self._pidfd)

    def run_to_next_pause(self):
        self.resume()
        self.wait_for_pause()

    @contextlib.contextmanager
    def stopped_wrapper(self):
        self.process.send_signal(signal.SIGSTOP)
        threads = list(Path(f"/proc/{self.process.pid}/task").iterdir())
        eventually(lambda: all(") T " in (t / "stat").read_text() for t in threads), True)
        yield
        self.process.send_signal(signal.SIGCONT)


def assert_all_is_there(folder, works):
    report = report_of(folder)
    kept = 3 * ROUNDS * works
    assert planted(report["processes"][0]) == [(0, kept + 100, kept)]
    assert report["complete"]
    assert warning_codes(report) <= {"still_running"}


def test_the_wrapper_writes_the_chunks_that_the_job_leaves_to_it(tmp_path):
    with OfferingJob(tmp_path, f"{WORK} pause {WORK} {WORK} {WORK}") as job:
        trace = job.buffers.with_suffix(".trace")
        with job.stopped_wrapper():
            before = trace.stat().st_size
            job.run_to_next_pause()
            assert trace.stat().st_size == before
            assert job.offers()[1] >= 7
            assert_all_is_there(tmp_path, works=1)
        eventually(lambda: job.offers()[1], 0)
        assert trace.stat().st_size > before
        assert_all_is_there(tmp_path, works=1)
        job.resume()
        job.wait_for_death()
        assert job.finish().returncode == 0
    assert_all_is_there(tmp_path, works=4)


@pytest.mark.parametrize("ending", ["exit exit 0", "raise 9", "exec execv { }"])
def test_the_job_does_not_wait_for_a_wrapper_that_is_stuck(tmp_path, ending):
    with OfferingJob(tmp_path, f"repeat 5 {{ {WORK} }} pause {ending}") as job:
        with job.stopped_wrapper():
            job.run_to_next_pause()
            assert job.offers() == (8, 8)
            job.resume()
            job.wait_for_death()
        job.finish()
    assert_all_is_there(tmp_path, works=5)


@pytest.mark.parametrize("victim", ["job", "wrapper"])
def test_a_kill_while_offers_are_being_taken_loses_nothing(tmp_path, victim):
    for attempt in range(5):
        folder = tmp_path / str(attempt)
        with OfferingJob(folder, f"repeat 5 {{ {WORK} }} pause forever {{ churn 1000 }}") as job:
            job.run_to_next_pause()
            job.resume()
            time.sleep(0.01 * attempt)
            os.kill(job.pid if victim == "job" else job.process.pid, signal.SIGKILL)
            job.wait_for_death()
            job.finish()
        report = report_of(folder)
        ((_, peak, end),) = planted(report["processes"][0])
        assert peak == 15 * ROUNDS + 100
        assert end - 15 * ROUNDS in (0, 64)
        assert (report["complete"], report["warnings"]) == (True, [])
