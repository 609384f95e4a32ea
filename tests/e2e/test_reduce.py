"""`truepeak reduce` changes no figure."""

import os
import signal

import pytest
from cuda_support import MACHINE, MAIN_ROUTES, scenario

from explain_support import explain
from harness import MIB, TRUEPEAK, report_of, start, truepeak, warning_codes
from programs.actor import ACTOR, FILL_BUFFERS, Job, steps
from summary_support import SUMMARY, reduced, trace_bytes

STEPS = f"repeat 30 {{ {steps(f'malloc 0 {MIB} malloc 1 100 {FILL_BUFFERS} free 0')} }}"


def without_origin(report):
    for process in report["processes"]:
        del process["summary"]
    return report


def assert_same_report(folder):
    output = reduced(folder)
    assert without_origin(report_of(output)) == without_origin(report_of(folder))
    return output


def test_a_job_of_several_processes_keeps_its_figures_and_its_total(record):
    shared = f"map 5 {8 * MIB} rw shared"
    run = record(
        ACTOR, f"{shared} repeat 2 {{ child fork {{ {shared} {STEPS} }} }} {STEPS} reap reap"
    )
    output = assert_same_report(run.folder)

    assert trace_bytes(output) < trace_bytes(run.folder) / 20
    assert {process["summary"]["cause"] for process in report_of(output)["processes"]} == {
        "reduced"
    }
    for options in ([], ["--growth"], ["--step", "train:3"]):
        assert explain(output, *options) == explain(run.folder, *options)
    assert_same_report(output)

    max(output.glob("*.trace")).unlink()
    assert report_of(output)["job"]["accuracy"]["host.heap"] == "approximate"


@pytest.mark.parametrize("arguments", [["random", 0], ["random", 1], ["out_of_memory"]])
@pytest.mark.parametrize("options", [[], SUMMARY], ids=["full", "summary"])
def test_cuda_figures_failures_and_warnings_are_kept(record, arguments, options):
    run = record(*scenario(MAIN_ROUTES[0], *arguments), env=MACHINE, options=options)
    output = assert_same_report(run.folder)
    question = ["--oom"] if arguments == ["out_of_memory"] else []
    assert explain(output, *question) == explain(run.folder, *question)


def test_a_running_job_is_refused_and_a_killed_one_keeps_its_last_events(tmp_path):
    with Job("preload", tmp_path / "run", f"{STEPS} begin train malloc 0 {50 * MIB} pause") as job:
        pid = job.wait_for_pause()
        refusal = truepeak("reduce", tmp_path / "run", "-o", tmp_path / "early")
        os.kill(pid, signal.SIGKILL)
        job.finish()

    assert (refusal.returncode, "still running" in refusal.stderr) == (2, True)
    assert list((tmp_path / "early").iterdir()) == []
    assert_same_report(tmp_path / "run")


def test_damage_is_not_laundered(record):
    run = record(ACTOR, f"child fork {{ {STEPS} }} reap {STEPS}")
    cut, emptied = run.folder.glob("*.trace")
    os.truncate(cut, cut.stat().st_size // 2)
    os.truncate(emptied, 0)

    report = report_of(reduced(run.folder))
    assert (report["complete"], warning_codes(report)) == (
        False,
        {"events_lost", "truncated_trace"},
    )


@pytest.mark.parametrize(
    ("name", "code"),
    [("other-99-0.trace", "truncated_trace"), ("other-99-0.buffers", "missing_trace")],
)
def test_a_loss_in_one_nodes_folder_is_kept_and_so_are_the_symbols(gate, tmp_path, name, code):
    job = tmp_path / "job"
    for rank in range(2):
        command = ["run", "-q", "-o", job / f"node{rank}", "--", ACTOR, steps(f"malloc 0 {MIB}")]
        assert truepeak(*command, env={"RANK": rank, "WORLD_SIZE": 2}).returncode == 0
    (job / "node1" / name).touch()

    output = reduced(job)

    assert warning_codes(report_of(output)) == {code}
    assert gate.obstacles(output, "--max=host.heap=1GiB")
    symbols = {path.name: path.read_bytes() for path in job.glob("*/*.symbols")}
    assert len(symbols) == 2
    assert {path.name: path.read_bytes() for path in output.glob("*.symbols")} == symbols


def test_no_file_is_overwritten(record):
    run = record(ACTOR, STEPS)
    before = {path: path.read_bytes() for path in run.folder.iterdir()}

    result = truepeak("reduce", run.folder, "-o", run.folder)

    assert (result.returncode, "give -o a new folder" in result.stderr) == (2, True)
    assert {path: path.read_bytes() for path in run.folder.iterdir()} == before


def test_of_two_commands_that_race_for_a_name_one_wins_and_the_other_leaves_nothing(
    record, tmp_path
):
    def record_as_the_same_process(mib):
        script = f"repeat 300 {{ churn 3000 }} {steps(f'map 0 {mib * MIB} rw private')}"
        folder = record(ACTOR, script, options=["--stacks", "none"]).folder
        (trace,) = folder.glob("*.trace")
        trace.rename(folder / "container-1-0.trace")
        return folder

    runs = {mib: record_as_the_same_process(mib) for mib in (1, 2)}
    output = tmp_path / "shared"
    racers = {mib: start(TRUEPEAK, "reduce", run, "-o", output) for mib, run in runs.items()}
    for racer in racers.values():
        racer.communicate()

    winners = {racer.returncode: mib for mib, racer in racers.items()}
    assert winners.keys() == {0, 2}
    assert [path.name for path in output.iterdir()] == ["container-1-0.trace"]
    assert report_of(output)["job"]["peaks"]["host.mapped"] == winners[0] * MIB
