"""A file system that lacks a call, or has no room, never stops the job or passes off half a run."""

import base64
import errno
import json
import os
import signal
from pathlib import Path

import pytest

from harness import LIBRARY, PROGRAMS, execute, truepeak, warning_codes
from programs.actor import ACTOR, FILL_BUFFERS, Job, launch, levels, steps

SHIM = PROGRAMS / "faulty_disk.so"
WORK = steps(f"malloc 0 1000 free 0 {FILL_BUFFERS}", "malloc 0 2000 free 0")
LEVELS = [(0, 1000, 0), (0, 2000, 0)]
KILL = f"raise {signal.SIGKILL.value}"
LACKS = {"fallocate": errno.EOPNOTSUPP, "mmap": errno.ENODEV, "flock": errno.ENOSYS}

each_launcher = pytest.mark.parametrize("launcher", ["run", "preload"])
each_lack = pytest.mark.parametrize("call", LACKS)
each_shortage = pytest.mark.parametrize(
    "error", [errno.EDQUOT, errno.ENOSPC], ids=["quota", "full"]
)


class Disk:
    """A folder whose files fail the calls that the test names."""

    def __init__(self, tmp_path):
        self.run = tmp_path / "disk" / "run"
        self.run.parent.mkdir()
        self.faults = tmp_path / "faults"
        self.fail()
        self.env = {"LD_PRELOAD": SHIM, "FAULTY_FOLDER": self.run.parent, "FAULTS": self.faults}

    def fail(self, **errors):
        self.faults.write_text("".join(f"{call} {error}\n" for call, error in errors.items()))

    def env_of(self, launcher):
        return self.env | ({"LD_PRELOAD": f"{LIBRARY}:{SHIM}"} if launcher == "preload" else {})

    def record(self, launcher, script):
        command, env = launch(launcher, self.run, ACTOR, script, env=self.env_of(launcher))
        return execute(*command, env=env)

    def job(self, launcher, script):
        return Job(launcher, self.run, script, self.env_of(launcher))

    def report(self):
        return json.loads(truepeak("report", self.run, "--format", "json", env=self.env).stdout)

    def check(self):
        return truepeak("check", self.run, "--max", "host.heap=1GiB", env=self.env)

    def buffers_files(self):
        """Those that exist, wherever they were kept."""
        lines = map(json.loads, truepeak("dump", self.run).stdout.splitlines())
        named = [line["process"].get("buffers_path") for line in lines if "process" in line]
        elsewhere = [Path(base64.b64decode(path).decode()) for path in named if path]
        return [path for path in elsewhere if path.exists()] + list(self.run.glob("*.buffers"))


@pytest.fixture
def disk(tmp_path):
    return Disk(tmp_path)


@each_lack
@each_launcher
def test_without_a_call_every_process_is_whole_however_it_ends(disk, launcher, call):
    disk.fail(**{call: LACKS[call]})
    script = f"{WORK} child fork {{ {WORK} {KILL} }} reap exec execv {{ {WORK} exit exit 5 }}"
    alone, result = execute(ACTOR, script), disk.record(launcher, script)

    assert (result.returncode, result.stdout, result.stderr) == (5, alone.stdout, "")
    report = disk.report()
    assert [levels(process) for process in report["processes"]] == [LEVELS] * 3
    assert [process["end"]["kind"] for process in report["processes"]] == ["exec", "signal", "exit"]
    assert (report["complete"], report["warnings"]) == (True, [])
    assert disk.buffers_files() == []


@each_lack
def test_without_a_call_a_running_job_is_known_as_such_and_outlives_a_kill(disk, call):
    disk.fail(**{call: LACKS[call]})
    with disk.job("run", f"{WORK} pause") as job:
        pid = job.wait_for_pause()
        assert warning_codes(disk.report()) == {"still_running"}
        (buffers,) = disk.buffers_files()
        assert (buffers.parent == disk.run) == (call == "fallocate")
        os.kill(pid, signal.SIGKILL)
        job.finish()
    report = disk.report()
    assert (levels(report["processes"][0]), report["complete"]) == (LEVELS, True)
    assert disk.buffers_files() == []


@pytest.mark.parametrize("call", ["mmap", "flock"])
def test_where_the_buffers_lack_it_too_a_job_that_exits_is_whole(disk, call):
    disk.env["TRUEPEAK_BUFFER_DIR"] = disk.run.parent / "buffers"
    disk.fail(**{call: LACKS[call]})
    with disk.job("run", f"child fork {{ malloc 0 5 pause free 0 {WORK} }}") as job:
        job.wait_for_pause()
        assert job.process.wait() == 0
        job.resume()
        job.finish()
    report = disk.report()
    assert (levels(report["processes"][1]), report["warnings"]) == (LEVELS, [])
    assert report["processes"][1]["end"] == {"kind": "exit", "code": 0}
    assert disk.buffers_files() == []


@pytest.mark.parametrize(
    ("fault", "cause"),
    [({"mmap": errno.ENODEV}, "cannot be mapped"), ({"fallocate": errno.EDQUOT}, "quota")],
    ids=["mmap", "quota"],
)
def test_a_kill_without_a_buffers_file_names_the_cause(disk, fault, cause):
    disk.env["TRUEPEAK_BUFFER_DIR"] = disk.run.parent / "buffers"
    disk.fail(**fault)
    assert disk.record("run", f"{WORK} {KILL}").returncode == 128 + signal.SIGKILL
    verdict = disk.check()
    assert (verdict.returncode, cause in verdict.stderr) == (3, True)
    assert disk.buffers_files() == []


def test_a_quota_that_only_refuses_the_buffers_costs_a_job_that_exits_nothing(disk):
    disk.fail(fallocate=errno.EDQUOT)
    assert disk.record("run", WORK).stderr == ""
    assert levels(disk.report()["processes"][0]) == LEVELS
    assert disk.check().returncode == 0


@each_shortage
@each_launcher
@pytest.mark.parametrize("calls", [["mkdir"], ["create"], ["write", "fallocate"]], ids="-".join)
def test_without_room_from_the_start_the_job_runs_and_check_fails(disk, launcher, calls, error):
    disk.fail(**dict.fromkeys(calls, error))
    result = disk.record(launcher, f"{WORK} say done exit exit 5")
    assert (result.returncode, result.stdout) == (5, "done\n")
    assert os.strerror(error) in result.stderr
    # A folder that could never be made looks like a wrong path.
    assert disk.check().returncode == (2 if calls == ["mkdir"] else 3)


def test_ranks_that_share_a_folder_without_room_all_run(disk):
    disk.fail(write=errno.EDQUOT, fallocate=errno.EDQUOT)
    for rank in range(2):
        env = disk.env | {"RANK": rank, "WORLD_SIZE": 2}
        result = truepeak(
            "run", "--run-id", "job", "-o", disk.run, "--", ACTOR, "say done", env=env
        )
        assert (result.returncode, result.stdout) == (0, "done\n")
    assert disk.check().returncode == 3


@each_shortage
@each_launcher
def test_without_room_in_mid_run_the_job_goes_on_and_check_names_the_cause(disk, launcher, error):
    with disk.job(launcher, f"{WORK} pause workers 1 on 0 {{ {WORK} }} say done") as job:
        job.wait_for_pause()
        disk.fail(write=error, fallocate=error)
        job.resume()
        result = job.finish()
    assert (result.returncode, result.stdout) == (0, "done\n")
    (line,) = result.stderr.splitlines()
    assert os.strerror(error) in line
    verdict = disk.check()
    assert (verdict.returncode, os.strerror(error) in verdict.stderr) == (3, True)
    assert levels(disk.report()["processes"][0])[:2] == LEVELS


def test_a_child_that_finds_no_room_for_its_trace_runs_on_and_makes_check_exit_3(disk):
    # The census of RAM notes a block of this size, in a table that a child does not inherit.
    work = f"malloc 5 20000 {WORK}"
    with disk.job("run", f"{work} pause child fork {{ {work} }} reap") as job:
        job.wait_for_pause()
        disk.fail(create=errno.EDQUOT)
        job.resume()
        result = job.finish()
    assert (result.returncode, "quota" in result.stderr) == (0, True)
    events = [
        json.loads(line).get("event", {}) for line in truepeak("dump", disk.run).stdout.splitlines()
    ]
    (ending,) = (event["child_ended"] for event in events if "child_ended" in event)
    assert (ending.get("by_signal", False), ending.get("code", 0)) == (False, 0)
    assert disk.check().returncode == 3
