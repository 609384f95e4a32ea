"""When the recorder cannot write, it says so once, and the program runs on as it would alone."""

import os
import resource
import shutil
import signal
import sys

import pytest

from harness import KIB, MIB, bare_preload, execute, report_of, truepeak
from programs.actor import ACTOR, FILL_BUFFERS, Job, launch, levels, steps

each_launcher = pytest.mark.parametrize("launcher", ["run", "preload"])

FIRST_STEP = steps(f"malloc 0 1000 free 0 {FILL_BUFFERS}")
# Its trace is larger than any limit used here.
MUCH_WORK = "scatter 150000"
ENDING = "try malloc 0 1 say finished exit exit 3"


def limit_files_to(size_bytes):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size_bytes, size_bytes))


def assert_ran_as_alone(result):
    assert (result.returncode, result.stdout) == (3, "ok untouched\nfinished\n")


def assert_said_once(result, cause):
    (line,) = result.stderr.splitlines()
    assert line.startswith("truepeak: ")
    assert cause in line


def assert_cannot_be_judged(folder):
    assert truepeak("check", folder, "--max", "host.heap=1GiB").returncode == 3


def assert_is_incomplete(report):
    assert not report["complete"]
    assert report["warnings"]
    for series, about in report["series"].items():
        assert about["accuracy"] != "exact", series


@each_launcher
@pytest.mark.parametrize("limit_bytes", [2 * KIB, 64 * KIB, 300 * KIB])
def test_a_file_size_limit_stops_the_recorder_and_not_the_program(tmp_path, launcher, limit_bytes):
    command, env = launch(launcher, tmp_path / "run", ACTOR, FIRST_STEP, MUCH_WORK, ENDING)
    result = execute(*command, env=env, preexec_fn=limit_files_to(limit_bytes))
    assert_ran_as_alone(result)
    assert_said_once(result, "File size limit exceeded")
    assert_is_incomplete(report_of(tmp_path / "run"))


@pytest.mark.parametrize("options", [[], ["--summary"]], ids=["full", "summary"])
def test_check_cannot_judge_a_job_that_went_well_but_was_not_recorded_whole(record, options):
    run = record(ACTOR, f"{FIRST_STEP} limit_file_size 1 {FIRST_STEP}", options=options)
    assert_cannot_be_judged(run.folder)


@each_launcher
def test_a_limit_of_zero_leaves_nothing_that_passes_for_a_run(tmp_path, launcher):
    command, env = launch(launcher, tmp_path / "run", ACTOR, FIRST_STEP, ENDING)
    result = execute(*command, env=env, preexec_fn=limit_files_to(0))
    assert_ran_as_alone(result)
    assert_said_once(result, "File size limit exceeded")
    assert truepeak("report", tmp_path / "run").returncode == 2
    assert_cannot_be_judged(tmp_path / "run")


@each_launcher
def test_steps_from_before_the_failure_are_kept(tmp_path, launcher):
    script = f"{FIRST_STEP} limit_file_size 1 {steps(MUCH_WORK)} {ENDING}"
    command, env = launch(launcher, tmp_path / "run", ACTOR, script)
    result = execute(*command, env=env)
    assert_ran_as_alone(result)
    assert_said_once(result, "File size limit exceeded")
    report = report_of(tmp_path / "run")
    assert_is_incomplete(report)
    (process,) = report["processes"]
    assert levels(process)[0] == (0, 1000, 0)
    assert [step["partial"] for step in process["steps"]] == [False, True]


def test_threads_that_fail_together_give_one_message(record):
    gives = " ".join(f"give {n} {{ await 0 {FILL_BUFFERS} }}" for n in range(8))
    joins = " ".join(f"join {n}" for n in range(8))
    script = f"workers 8 {gives} limit_file_size 1 repeat 8 {{ post 0 }} {joins} {ENDING}"
    run = record(ACTOR, script, check=False)
    assert_ran_as_alone(run)
    assert_said_once(run, "File size limit exceeded")
    assert_is_incomplete(run.report)


def test_errno_is_kept_by_the_call_in_which_the_recorder_fails(record):
    run = record(ACTOR, "limit_file_size 1 repeat 9000 { try malloc 0 1 try free 0 }")
    assert_said_once(run, "File size limit exceeded")
    assert set(run.stdout.splitlines()) == {"ok untouched"}


def test_a_child_that_cannot_be_recorded_makes_the_run_incomplete(record):
    run = record(ACTOR, f"child fork {{ limit_file_size 1 {FILL_BUFFERS} }} reap {FIRST_STEP}")
    assert run.stdout == ""
    assert_said_once(run, "File size limit exceeded")
    assert not run.report["complete"]
    assert levels(run.main) == [(0, 1000, 0)]


def test_a_run_that_fits_under_the_limit_is_complete(tmp_path):
    command, env = launch("run", tmp_path / "run", ACTOR, FIRST_STEP, ENDING)
    result = execute(*command, env=env, preexec_fn=limit_files_to(MIB))
    assert_ran_as_alone(result)
    assert result.stderr == ""
    assert report_of(tmp_path / "run")["complete"]


def test_the_program_still_gets_its_own_sigxfsz(record, tmp_path):
    script = f"limit_file_size 0 {FILL_BUFFERS} say too-long"
    into_a_file = 'ulimit -c 0; exec "$0" "$1" >"$2"'
    run = record("sh", "-c", into_a_file, ACTOR, script, tmp_path / "output", check=False)
    assert run.returncode == 128 + signal.SIGXFSZ


def test_a_message_that_nobody_reads_does_not_raise_sigpipe(tmp_path):
    script = f"pause limit_file_size 1 {FILL_BUFFERS} {ENDING}"
    with Job("preload", tmp_path / "run", script) as job:
        job.wait_for_pause()
        job.process.stderr.close()
        job.resume()
        assert job.process.wait() == 3


# Removing the run folder makes the recorder fail at exit, if not before.
OPEN_A_FILE_AND_FAIL = """
import os, shutil, sys
if "close" in sys.argv:
    os.close(2)
descriptor = os.open("own", os.O_WRONLY | os.O_CREAT)
os.write(descriptor, b"data")
print(descriptor == 2, flush=True)
shutil.rmtree("run")
if "fork" in sys.argv and os.fork() != 0:
    os.wait()
"""


def open_a_file_and_fail(folder, *words, **options):
    command = [sys.executable, "-c", OPEN_A_FILE_AND_FAIL, *words]
    result = execute(*command, env=bare_preload(folder / "run"), cwd=folder, **options)
    assert (result.returncode, (folder / "own").read_text()) == (0, "data")
    return result


def test_the_message_goes_to_stderr_while_the_program_has_it(tmp_path):
    result = open_a_file_and_fail(tmp_path)
    assert result.stdout == "False\n"
    assert_said_once(result, str(tmp_path / "run"))


@pytest.mark.parametrize("words", [["close"], ["close", "fork"]], ids="-".join)
def test_the_message_stays_out_of_a_file_that_took_stderrs_number(tmp_path, words):
    result = open_a_file_and_fail(tmp_path, *words)
    assert (result.stdout, result.stderr) == ("True\n", "")


def test_a_program_that_starts_without_stderr_gets_no_message(tmp_path):
    assert open_a_file_and_fail(tmp_path, preexec_fn=lambda: os.close(2)).stdout == "True\n"


@each_launcher
@pytest.mark.parametrize("work", ["", FILL_BUFFERS], ids=["found-at-exit", "found-in-mid-run"])
def test_a_vanished_folder_stops_the_recorder_and_not_the_program(tmp_path, launcher, work):
    with Job(launcher, tmp_path / "run", f"{FIRST_STEP} pause {work} {ENDING}") as job:
        job.wait_for_pause()
        shutil.rmtree(tmp_path / "run")
        job.resume()
        result = job.finish()
    assert_ran_as_alone(result)
    assert_said_once(result, str(tmp_path / "run"))
    assert "host.heap" not in truepeak("report", tmp_path / "run").stdout
    verdict = truepeak("check", tmp_path / "run", "--max", "host.heap=1GiB")
    # With no wrapper, nothing tells it from a wrong path.
    assert verdict.returncode == (3 if launcher == "run" else 2)


def test_a_folder_of_other_files_is_no_lost_recording(tmp_path):
    (tmp_path / "notes.txt").touch()
    assert truepeak("check", tmp_path, "--max", "host.heap=1GiB").returncode == 2


def test_a_vanished_folder_takes_the_buffers_that_were_elsewhere_with_it(tmp_path):
    env = {"TRUEPEAK_BUFFER_DIR": tmp_path / "buffers"}
    with Job("run", tmp_path / "run", f"{FIRST_STEP} pause {ENDING}", env) as job:
        job.wait_for_pause()
        shutil.rmtree(tmp_path / "run")
        job.resume()
        assert_ran_as_alone(job.finish())
    assert list((tmp_path / "buffers").iterdir()) == []


def test_children_of_a_stopped_recorder_do_not_repeat_its_message(tmp_path):
    children = "repeat 20 { child fork { malloc 0 1 } reap }"
    with Job("preload", tmp_path / "run", f"pause {FILL_BUFFERS} {children} {ENDING}") as job:
        job.wait_for_pause()
        shutil.rmtree(tmp_path / "run")
        job.resume()
        result = job.finish()
    assert_ran_as_alone(result)
    assert_said_once(result, str(tmp_path / "run"))


def test_a_folder_that_a_later_program_makes_again_is_not_a_complete_run(tmp_path):
    with Job("run", tmp_path / "run", f"{FIRST_STEP} pause exec execv {{ {ENDING} }}") as job:
        job.wait_for_pause()
        shutil.rmtree(tmp_path / "run")
        job.resume()
        assert_ran_as_alone(job.finish())
    readable = truepeak("report", tmp_path / "run").returncode == 0
    assert not readable or not report_of(tmp_path / "run")["complete"]


def test_an_output_folder_that_cannot_be_made(tmp_path):
    (tmp_path / "file").touch()
    command, env = launch("preload", tmp_path / "file" / "run", ACTOR, FIRST_STEP, ENDING)
    result = execute(*command, env=env)
    assert_ran_as_alone(result)
    assert_said_once(result, str(tmp_path / "file" / "run"))
