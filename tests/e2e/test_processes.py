"""Every process that a command starts is recorded, each with only its own memory."""

import os
import signal

import pytest

from harness import MIB, PROGRAMS, execute, report_of, truepeak, warning_codes
from programs.actor import ACTOR, CHURN_BYTES, FILL_BUFFERS, Job, launch, levels, planted, steps

ACTOR_ON_PATH = {"PATH": f"{PROGRAMS}{os.pathsep}{os.environ['PATH']}"}
STATIC = PROGRAMS / "statically_linked"
EXITED = {"kind": "exit", "code": 0}
SPIKE = steps("malloc 0 4321 free 0")

each_fork = pytest.mark.parametrize("fork", ["fork", "_Fork", "clone"])
each_launcher = pytest.mark.parametrize("launcher", ["run", "preload"])


def processes_of(report):
    """In the order in which they started. Nothing may have been lost or warned of."""
    assert (report["complete"], report["warnings"]) == (True, [])
    return report["processes"]


def spiked(report):
    return [process for process in processes_of(report) if levels(process) == [(0, 4321, 0)]]


@each_fork
def test_a_child_counts_only_what_it_allocates(record, fork):
    before = f"malloc 0 50000 malloc 1 600 map 2 {MIB} rw private {FILL_BUFFERS}"
    in_child = steps("malloc 3 70", f"free 0 unmap 2 0 {MIB}", "realloc 1 900", FILL_BUFFERS)
    script = f"{before} child {fork} {{ {in_child} }} reap {steps('free 0')}"
    parent, child = processes_of(record(ACTOR, script).report)

    assert levels(child) == [
        (0, 70, 70),
        (70, 70, 70),
        (70, 970, 970),
        (970, 970 + CHURN_BYTES, 970),
    ]
    assert levels(child, "host.mapped") == [(0, 0, 0)] * 4
    assert (child["parent_pid"], child["end"]) == (parent["pid"], EXITED)
    assert levels(parent) == [(50600, 50600, 600)]
    assert levels(parent, "host.mapped") == [(MIB, MIB, MIB)]


@each_fork
def test_a_child_inherits_no_step(record, fork):
    script = steps("", f"child {fork} {{ malloc 0 9000 end free 0 {SPIKE} }} reap malloc 0 5")
    parent, child = processes_of(record(ACTOR, script).report)
    assert levels(parent) == [(0, 0, 0), (0, 5, 5)]
    assert levels(child) == [(0, 4321, 0)]
    assert child["steps"][0]["index"] == 0
    assert child["outside_steps"]["startup"]["host.heap"]["peak"] == 9000


@each_fork
def test_a_child_that_does_nothing_leaves_the_run_complete(record, fork):
    assert len(spiked(record(ACTOR, f"child {fork} {{ }} reap {SPIKE}").report)) == 1


def test_grandchildren_are_recorded(record):
    script = "malloc 0 1 child fork { malloc 0 20 child fork { malloc 0 300 } reap } reap"
    family = processes_of(record(ACTOR, script).report)
    assert [process["peaks"]["host.heap"] for process in family] == [1, 20, 300]
    assert [child["parent_pid"] for child in family[1:]] == [p["pid"] for p in family[:-1]]


def test_forking_while_other_threads_allocate(record):
    busy = " ".join(f"give {n} {{ post 0 churn 400000 }}" for n in range(3))
    child = f"child fork {{ {steps(f'{FILL_BUFFERS} malloc 0 4321 free 0')} }}"
    forks = f"repeat 3 {{ await 0 }} repeat 30 {{ {child} }} repeat 30 {{ reap }}"
    run = record(ACTOR, "workers 3", steps(f"{busy} {forks} join 0 join 1 join 2"))
    assert run.stdout == ""
    assert len(spiked(run.report)) == 30
    ((_, peak, end),) = planted(run.report["processes"][0])
    assert end == 0
    assert CHURN_BYTES <= peak <= 3 * CHURN_BYTES


def test_forking_from_a_thread_other_than_the_first(record):
    script = f"workers 1 on 0 {{ {FILL_BUFFERS} child fork {{ {SPIKE} }} reap }}"
    assert len(spiked(record(ACTOR, script).report)) == 1


def test_a_child_that_outlives_the_command_is_still_recorded(tmp_path):
    with Job("run", tmp_path / "run", f"child fork {{ malloc 0 5 pause free 0 {SPIKE} }}") as job:
        job.wait_for_pause()
        assert job.process.wait() == 0
        job.resume()
        job.finish()
    (child,) = spiked(report_of(tmp_path / "run"))
    assert child["end"] == EXITED


@pytest.mark.parametrize("how", ["vfork", "posix_spawn", "posix_spawnp"])
def test_a_spawned_program_is_recorded_and_its_parent_carries_on(record, how):
    script = steps(f"malloc 0 10 spawn {how} {{ {SPIKE} }} reap malloc 1 200")
    parent, child = processes_of(record(ACTOR, script, env=ACTOR_ON_PATH).report)
    assert (levels(parent), parent["end"]) == ([(0, 210, 210)], EXITED)
    assert (levels(child), child["end"]) == ([(0, 4321, 0)], EXITED)
    assert child["parent_pid"] == parent["pid"]


def test_a_vfork_child_that_fails_to_exec_does_not_end_its_parents_recording(record, tmp_path):
    run = record(ACTOR, f"vfork_file {tmp_path / 'absent'} reap {SPIKE}")
    assert run.stdout == "exit 127\n"
    (parent,) = spiked(run.report)
    assert parent["end"] == EXITED


@pytest.mark.parametrize("how", ["system", "popen"])
def test_a_shell_command_is_recorded(record, how):
    (child,) = spiked(record(ACTOR, f"shell {how} {{ {SPIKE} }}").report)
    assert child["end"] == EXITED


@pytest.mark.parametrize("how", ["system", "popen"])
def test_a_shell_command_after_clearenv_is_recorded_or_reported_missing(record, how):
    report = record(ACTOR, f"clearenv shell {how} {{ {SPIKE} }}").report
    assert report["warnings"] or spiked(report)


def test_hundreds_of_short_shell_children(record):
    loop = 'i=0; while [ $i -lt 200 ]; do "$0" "$1"; i=$((i + 1)); done'
    run = record("sh", "-c", loop, ACTOR, SPIKE)
    assert len(spiked(run.report)) == 200
    assert not list(run.folder.glob("*.buffers"))


@pytest.mark.parametrize(
    "how",
    ["execl", "execle", "execlp", "execv", "execve", "execveat", "execvp", "execvpe", "fexecve"],
)
def test_exec_starts_a_new_process_under_the_same_pid(record, how):
    script = f"malloc 0 50000 {steps('malloc 1 5')} exec {how} {{ {SPIKE} exit exit 7 }}"
    run = record(ACTOR, script, env=ACTOR_ON_PATH, check=False)
    assert run.returncode == 7, run.stderr
    old, new = processes_of(run.report)

    assert old["pid"] == new["pid"]
    assert old["id"] != new["id"]
    assert (levels(old), old["end"]["kind"]) == ([(50000, 50005, 50005)], "exec")
    assert (levels(new), new["end"]) == ([(0, 4321, 0)], {"kind": "exit", "code": 7})
    assert new["argv"][0] == "actor"
    assert run.report["job"]["peaks"]["host.heap"] == 50005


@each_launcher
def test_a_chain_of_execs_keeps_every_link(tmp_path, launcher):
    script = f"malloc 0 1 exec execv {{ malloc 0 200 {FILL_BUFFERS} exec execv {{ malloc 0 3 }} }}"
    command, env = launch(launcher, tmp_path / "run", ACTOR, script)
    assert execute(*command, env=env).returncode == 0
    chain = processes_of(report_of(tmp_path / "run"))
    assert [process["peaks"]["host.heap"] for process in chain] == [1, 200 + CHURN_BYTES, 3]
    assert [process["end"]["kind"] for process in chain] == ["exec", "exec", "exit"]


def test_exec_while_other_threads_allocate(record):
    script = f"""workers 2 give 0 {{ post 0 forever {{ churn 100 }} }} await 0
                 on 1 {{ {FILL_BUFFERS} exec execv {{ {SPIKE} }} }}"""
    assert len(spiked(record(ACTOR, script).report)) == 1


@pytest.mark.parametrize(("content", "error"), [(None, "ENOENT"), ("not a program", "ENOEXEC")])
def test_recording_goes_on_after_a_failed_exec(record, tmp_path, content, error):
    path = tmp_path / "program"
    if content:
        path.write_text(content)
        path.chmod(0o755)
    run = record(ACTOR, steps(f"malloc 0 10 try exec_file {path} malloc 1 200"))
    assert run.stdout == f"failed {error}\n"
    (process,) = processes_of(run.report)
    assert (levels(process), process["end"]) == ([(0, 210, 210)], EXITED)


@pytest.mark.parametrize("clearing", [["-i"], ["-u", "LD_PRELOAD"], ["-u", "TRUEPEAK_OUTPUT"]])
def test_a_cleared_environment_does_not_shake_the_recorder_off(record, clearing):
    assert len(spiked(record("env", *clearing, ACTOR, SPIKE).report)) == 1


@each_launcher
def test_a_relative_output_folder_survives_chdir(tmp_path, launcher):
    (tmp_path / "elsewhere").mkdir()
    script = f"""chdir elsewhere {FILL_BUFFERS} child fork {{ {SPIKE} }} reap
                 shell system {{ {SPIKE} }} exec execv {{ {SPIKE} }}"""
    command, env = launch(launcher, "run", ACTOR, script)
    assert execute(*command, env=env, cwd=tmp_path).returncode == 0
    assert len(spiked(report_of(tmp_path / "run"))) == 3
    assert not list((tmp_path / "elsewhere").iterdir())


def test_a_static_command_runs_and_is_reported_as_unmeasured(tmp_path):
    result = truepeak("run", "-o", tmp_path / "run", "--", STATIC)
    assert (result.returncode, result.stdout) == (0, "done\n")
    assert "statically linked" in result.stderr
    report = report_of(tmp_path / "run")
    assert warning_codes(report) == {"static_binary"}
    assert not report["complete"]
    assert "host.heap" not in report["series"]


@pytest.mark.parametrize(
    "script",
    [f"vfork_file {STATIC} reap", f"child fork {{ exec_file {STATIC} }} reap"],
    ids=["vfork", "fork"],
)
def test_a_static_child_is_named_in_a_warning(record, script):
    run = record(ACTOR, script, SPIKE)
    assert run.stdout == "done\n"
    (warning,) = run.report["warnings"]
    assert warning["code"] == "static_binary"
    assert str(STATIC) in warning["message"]
    assert levels(run.main) == [(0, 4321, 0)]


def test_the_job_total_is_the_peak_of_the_sum(record):
    # The parent's 5000 meets the first child's 300; nothing meets the second's 4000.
    script = """child fork { malloc 0 2000 free 0 malloc 0 300 post 0 await 1 free 0 }
                await 0 malloc 0 5000 free 0 post 1 reap
                child fork { malloc 0 4000 } reap"""
    report = record(ACTOR, script).report
    assert [process["peaks"]["host.heap"] for process in processes_of(report)] == [5000, 2000, 4000]
    assert report["job"]["peaks"]["host.heap"] == 5300


@pytest.mark.parametrize("ending", ["", "exit _exit 0", f"raise {signal.SIGKILL.value}"])
def test_what_a_process_never_freed_leaves_the_job_total_when_it_ends(record, ending):
    child = f"child fork {{ malloc 0 1000 map 1 {MIB} rw private {ending} }}"
    peaks = record(ACTOR, f"malloc 0 7 repeat 5 {{ {child} reap }}").report["job"]["peaks"]
    assert (peaks["host.heap"], peaks["host.mapped"]) == (1007, MIB)


def test_truepeak_does_not_record_itself_into_a_run_that_it_reads(record):
    run = record(ACTOR, SPIKE)
    before = sorted(run.folder.iterdir())
    _, preload = launch("preload", run.folder)
    assert truepeak("report", run.folder, env=preload).returncode == 0
    assert sorted(run.folder.iterdir()) == before
