"""However a process ends, everything up to its last event can be read."""

import os
import shutil
import signal

import pytest

from harness import MIB, execute, report_of, warning_codes
from programs.actor import ACTOR, CHURN_BYTES, FILL_BUFFERS, Job, launch, levels, planted, steps

each_launcher = pytest.mark.parametrize("launcher", ["run", "preload"])
each_filling = pytest.mark.parametrize(
    "filling", ["", FILL_BUFFERS], ids=["all-in-buffers", "after-flushes"]
)

LEVELS = [(0, 1000, 0), (0, 2000, 0), (0, 90007, 7)]


def up_to_mid_step(filling=""):
    """Two whole steps and the start of a third, which show LEVELS."""
    finished = steps(f"malloc 0 1000 free 0 {filling}", f"{filling} malloc 0 2000 free 0")
    return f"{finished} begin train {filling} malloc 1 7 malloc 0 90000 free 0"


def assert_nothing_is_lost(report, process=None):
    process = process or report["processes"][0]
    assert levels(process) == LEVELS
    assert [step["partial"] for step in process["steps"]] == [False, False, True]
    assert process["peaks"]["host.heap"] == 90007
    assert report["complete"], report["warnings"]


def expected_end(launcher, number):
    # Only a parent learns of the signal, and without the wrapper that parent is not recorded.
    if launcher == "run":
        return {"kind": "signal", "code": number}
    return {"kind": "unknown", "code": None}


def expected_status(launcher, number):
    return 128 + number if launcher == "run" else -number


@each_launcher
@each_filling
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM], ids=["SIGKILL", "SIGTERM"])
def test_a_signal_in_mid_step_keeps_every_step(tmp_path, launcher, filling, number):
    with Job(launcher, tmp_path / "run", f"{up_to_mid_step(filling)} pause") as job:
        os.kill(job.wait_for_pause(), number)
        assert job.finish().returncode == expected_status(launcher, number)
    report = report_of(tmp_path / "run")
    assert_nothing_is_lost(report)
    assert report["processes"][0]["end"] == expected_end(launcher, number)


@each_launcher
def test_a_crash_in_mid_step_keeps_every_step(tmp_path, launcher):
    command, env = launch(
        launcher, tmp_path / "run", ACTOR, up_to_mid_step(FILL_BUFFERS), "crash 9"
    )
    assert execute(*command, env=env).returncode == expected_status(launcher, signal.SIGSEGV)
    report = report_of(tmp_path / "run")
    assert_nothing_is_lost(report)
    assert report["processes"][0]["end"] == expected_end(launcher, signal.SIGSEGV)


@each_launcher
@pytest.mark.parametrize("how", ["exit", "_exit", "_Exit", "quick_exit", "exit_group"])
def test_an_exit_in_mid_step_keeps_every_step(tmp_path, launcher, how):
    command, env = launch(launcher, tmp_path / "run", ACTOR, up_to_mid_step(), f"exit {how} 3")
    assert execute(*command, env=env).returncode == 3
    report = report_of(tmp_path / "run")
    assert_nothing_is_lost(report)
    if launcher == "run" or how in ("exit", "_exit", "_Exit"):
        assert report["processes"][0]["end"] == {"kind": "exit", "code": 3}


@each_filling
def test_killing_the_wrapper_as_well_loses_nothing(tmp_path, filling):
    with Job("run", tmp_path / "run", f"{up_to_mid_step(filling)} pause") as job:
        job.wait_for_pause()
        job.kill_all()
        job.finish()
    assert_nothing_is_lost(report_of(tmp_path / "run"))


@each_launcher
@each_filling
def test_a_kill_keeps_the_last_events_of_every_thread(tmp_path, launcher, filling):
    work = " ".join(f"on {n} {{ {filling} malloc {n} {1000 * 10**n} }}" for n in range(4))
    script = f"workers 4 begin train {work} on 0 {{ free 3 map 9 {MIB} rw private }} pause"
    with Job(launcher, tmp_path / "run", script) as job:
        os.kill(job.wait_for_pause(), signal.SIGKILL)
        job.finish()
    report = report_of(tmp_path / "run")
    (process,) = report["processes"]
    assert planted(process) == [(0, 1111000, 111000)]
    assert levels(process, "host.mapped") == [(0, MIB, MIB)]
    assert report["complete"], report["warnings"]


def busy_threads(count):
    """Threads that allocate without end, so that any moment may be one of writing a chunk."""
    gives = " ".join(
        f"give {n} {{ {FILL_BUFFERS} post 0 forever {{ churn 1000 }} }}" for n in range(count)
    )
    return f"{gives} repeat {count} {{ await 0 }}"


@each_launcher
def test_a_kill_at_an_arbitrary_moment_leaves_a_whole_trace(tmp_path, launcher):
    script = f"workers 3 begin train malloc 0 90000 {busy_threads(3)} raise {signal.SIGKILL.value}"
    for attempt in range(10):
        command, env = launch(launcher, tmp_path / f"run-{attempt}", ACTOR, script)
        execute(*command, env=env)
        report = report_of(tmp_path / f"run-{attempt}")
        ((_, peak, end),) = planted(report["processes"][0])
        assert 90000 <= end <= peak <= 90000 + 3 * CHURN_BYTES
        assert (report["complete"], report["warnings"]) == (True, [])


@each_launcher
def test_a_killed_worker_is_reported_by_its_signal(tmp_path, launcher):
    script = f"child fork {{ {up_to_mid_step(FILL_BUFFERS)} pause }} reap"
    with Job(launcher, tmp_path / "run", script) as job:
        os.kill(job.wait_for_pause(), signal.SIGKILL)
        assert job.finish().stdout == f"signal {signal.SIGKILL.value}\n"
    report = report_of(tmp_path / "run")
    _, worker = report["processes"]
    assert_nothing_is_lost(report, worker)
    assert worker["end"] == {"kind": "signal", "code": signal.SIGKILL}


def test_a_killed_process_is_not_taken_for_running_because_its_child_is(tmp_path):
    script = f"{up_to_mid_step()} child fork {{ pause }} raise {signal.SIGKILL.value}"
    with Job("preload", tmp_path / "run", script) as job:
        job.wait_for_pause()
        job.process.wait()
        report = report_of(tmp_path / "run")
        job.kill_all()
    assert [process["end"]["kind"] for process in report["processes"]] == ["unknown", "running"]
    assert_nothing_is_lost(report)


@each_launcher
@each_filling
def test_a_running_job_can_be_read_and_is_not_disturbed(tmp_path, launcher, filling):
    script = f"{up_to_mid_step(filling)} pause malloc 0 500000 end"
    with Job(launcher, tmp_path / "run", script) as job:
        job.wait_for_pause()
        report = report_of(tmp_path / "run")
        job.resume()
        assert job.finish().returncode == 0
    assert_nothing_is_lost(report)
    assert report["processes"][0]["end"]["kind"] == "running"
    assert warning_codes(report) == {"still_running"}

    report = report_of(tmp_path / "run")
    assert levels(report["processes"][0]) == [*LEVELS[:2], (0, 500007, 500007)]
    assert report["warnings"] == []


def test_a_job_can_be_read_while_it_writes(tmp_path):
    # Bounded work, since a reader could never catch up with an endless writer.
    work = "give 0 { repeat 100000 { malloc 0 10 churn 3 } }"
    script = f"workers 1 begin train repeat 5 {{ pause {work} join 0 }} pause"
    with Job("preload", tmp_path / "run", script) as job:
        for finished in range(5):
            job.wait_for_pause()
            job.resume()
            report = report_of(tmp_path / "run")
            ((_, _, end),) = planted(report["processes"][0])
            assert finished * 1000000 <= end <= (finished + 1) * 1000000 + CHURN_BYTES
            assert (report["complete"], warning_codes(report)) == (True, {"still_running"})


@pytest.fixture
def buffer_folder(tmp_path):
    folder = tmp_path / "local"
    folder.mkdir()
    return folder


@each_launcher
def test_buffers_kept_elsewhere_serve_a_running_and_a_killed_job(tmp_path, buffer_folder, launcher):
    env = {"TRUEPEAK_BUFFER_DIR": buffer_folder}
    with Job(launcher, tmp_path / "run", f"{up_to_mid_step(FILL_BUFFERS)} pause", env) as job:
        pid = job.wait_for_pause()
        assert len(list(buffer_folder.iterdir())) == 1
        assert not list((tmp_path / "run").glob("*.buffers"))
        assert_nothing_is_lost(report_of(tmp_path / "run"))
        os.kill(pid, signal.SIGKILL)
        job.finish()
    assert_nothing_is_lost(report_of(tmp_path / "run"))


@pytest.mark.parametrize("ending", ["exit exit 3", f"raise {signal.SIGKILL.value}"])
def test_the_wrapper_leaves_a_run_that_needs_no_other_folder(record, buffer_folder, ending):
    env = {"TRUEPEAK_BUFFER_DIR": buffer_folder}
    run = record(ACTOR, up_to_mid_step(), ending, env=env, check=False)
    assert not list(buffer_folder.iterdir())
    assert_nothing_is_lost(run.report)


def test_a_killed_run_whose_buffers_are_gone_is_incomplete(tmp_path, buffer_folder):
    script = f"{up_to_mid_step(FILL_BUFFERS)} raise {signal.SIGKILL.value}"
    env = {"TRUEPEAK_BUFFER_DIR": buffer_folder}
    command, env = launch("preload", tmp_path / "run", ACTOR, script, env=env)
    execute(*command, env=env)
    shutil.rmtree(buffer_folder)
    report = report_of(tmp_path / "run")
    assert not report["complete"]
    assert levels(report["processes"][0])[:2] == LEVELS[:2]


def test_a_buffer_folder_that_does_not_exist_yet_does_not_cost_the_killed_run(record, tmp_path):
    env = {"TRUEPEAK_BUFFER_DIR": tmp_path / "scratch" / "job"}
    run = record(ACTOR, up_to_mid_step(), f"raise {signal.SIGKILL.value}", env=env, check=False)
    assert_nothing_is_lost(run.report)
