"""A recording that outgrows `--max-size`, or its disk, carries on as a summary."""

import os

import pytest
from cuda_support import MACHINE, MAIN_ROUTES, assert_agrees_with_ledger, scenario

from explain_support import holders
from harness import (
    LIBRARY,
    MIB,
    PROGRAMS,
    bare_preload,
    execute,
    report_of,
    truepeak,
    warning_codes,
)
from programs.actor import ACTOR, PAGE, Job, levels, steps
from summary_support import reduced, trace_bytes

WORK = "scatter 1500"
STEP = steps(f"{WORK} map 1 {MIB} rw private unmap 1 0 {MIB} map 2 {PAGE} rw private")
PLANTED = [(n * PAGE, n * PAGE + MIB, (n + 1) * PAGE) for n in range(400)]
LIMIT = ["--max-size", "1MiB"]


def test_past_the_limit_no_step_is_missing_or_wrong_and_the_run_says_so(record):
    run = record(ACTOR, f"map 3 {9 * MIB} rw shared repeat 400 {{ {STEP} }}", options=LIMIT)

    assert 0.85 * MIB < trace_bytes(run.folder) < 1.1 * MIB
    assert levels(run.main, "host.mapped") == PLANTED
    assert run.stderr.count("carries on as a summary") == 1
    (warning,) = run.report["warnings"]
    assert (warning["code"], "--max-size (1 MiB)" in warning["message"]) == ("size_limit", True)
    assert run.report["complete"]
    assert run.report["series"]["host.heap"]["accuracy"] == "approximate"
    since_ns = run.main["summary"]["since_ns"]
    assert run.main["steps"][0]["end_ns"] < since_ns < run.main["steps"][-1]["start_ns"]
    # It was taken before the summary began.
    (holder,) = holders(run.folder, "--step", "train:256", "--series", "host.shared")
    assert (holder["bytes"], holder["function"]) == (9 * MIB, "Map")

    small = reduced(run.folder)
    assert trace_bytes(small) < MIB // 10
    assert report_of(small)["processes"][0]["steps"] == run.main["steps"]
    assert report_of(small)["warnings"] == run.report["warnings"]
    assert holders(small, "--series", "host.mapped") == holders(run.folder, "--series=host.mapped")


def test_other_threads_lose_nothing_at_the_change(record):
    gives = " ".join(f"give {n} {{ repeat 200 {{ {WORK} }} }}" for n in range(3))
    step = steps(f"map 1 {MIB} rw private unmap 1 0 {MIB} map 2 {PAGE} rw private churn 500")
    script = f"workers 3 {gives} repeat 4000 {{ {step} }} join 0 join 1 join 2"
    run = record(ACTOR, script, options=LIMIT)

    assert run.warning_codes == {"size_limit"}
    assert levels(run.main, "host.mapped") == [
        (n * PAGE, n * PAGE + MIB, (n + 1) * PAGE) for n in range(4000)
    ]


def test_a_hosts_processes_share_the_limit(record):
    child = f"child fork {{ repeat 6 {{ {STEP} }} }} reap"
    run = record(ACTOR, f"repeat 20 {{ {child} }}", options=LIMIT)

    assert trace_bytes(run.folder) < 1.3 * MIB
    children = run.report["processes"][1:]
    assert [levels(child, "host.mapped") for child in children] == [PLANTED[:6]] * 20
    assert (children[0]["summary"], children[-1]["summary"]["cause"]) == (None, "size_limit")
    assert run.stderr.count("carries on as a summary") == 1


def test_a_process_that_passes_the_limit_with_its_last_write_says_so(record):
    # Too few events to fill a buffer, so each child writes only as it exits.
    run = record(ACTOR, "repeat 50 { child fork { scatter 4400 } reap }", options=LIMIT)

    assert run.report["processes"][-1]["summary"]["cause"] == "size_limit"
    assert run.stderr.count("carries on as a summary") == 1


def test_the_cuda_series_carry_on_to_the_byte(record):
    first = f"{ACTOR} 'repeat 400 {{ {WORK} }}'; exec \"$@\""
    command = scenario(MAIN_ROUTES[0], "random", 1)
    run = record("sh", "-c", first, "sh", *command, env=MACHINE, options=LIMIT)

    assert run.main["summary"]["cause"] == "size_limit"
    assert_agrees_with_ledger(run)


@pytest.mark.parametrize("options", [[], ["--max-size", "none"], ["--max-size", "1.5 gb"]])
def test_within_the_limit_the_recording_is_full(record, options):
    run = record(ACTOR, f"repeat 400 {{ {STEP} }}", options=options)
    assert trace_bytes(run.folder) > 1.5 * MIB
    assert (run.main["summary"], run.report["warnings"], run.stderr) == (None, [], "")


@pytest.mark.parametrize("value", ["", "0", "500", "-1g", "1,5g", "1 parsec", "1.2.3g", "9" * 30])
def test_a_limit_that_is_no_size_is_refused(tmp_path, value):
    result = truepeak("run", "-o", tmp_path / "run", "--max-size", value, "--", "true")
    assert (result.returncode, (tmp_path / "run").exists()) == (2, False)
    assert f"'{value}' is neither none nor a size of at least 1MiB" in result.stderr


@pytest.mark.parametrize("name", ["TRUEPEAK_MAX_SIZE", "TRUEPEAK_SUMMARY"])
def test_without_the_wrapper_a_bad_value_gets_a_warning(tmp_path, name):
    execute(ACTOR, "", env=bare_preload(tmp_path) | {name: "lots"})
    (warning,) = report_of(tmp_path)["warnings"]
    assert (warning["code"], warning["message"].split()[0]) == ("bad_option", name)


@pytest.fixture
def disk(tmp_path):
    """The variables of a disk that is as full as the test says, and the function to say it."""
    gauge = tmp_path / "free"
    gauge.touch()
    variables = {"LD_PRELOAD": PROGRAMS / "filling_disk.so", "FILLING_DISK": gauge}
    return variables, lambda free_bytes: os.truncate(gauge, free_bytes)


def test_as_the_disk_fills_the_run_becomes_a_summary_and_then_stops(tmp_path, disk):
    variables, leave_free = disk
    leave_free(2000 * MIB)
    script = f"repeat 2 {{ repeat 200 {{ {STEP} }} pause }} repeat 20000 {{ {steps('')} }} say done"
    with Job("run", tmp_path / "run", script, env=variables) as job:
        job.wait_for_pause()
        assert warning_codes(report_of(tmp_path / "run")) == {"still_running"}
        leave_free(900 * MIB)
        job.resume()
        job.wait_for_pause()
        report = report_of(tmp_path / "run")
        assert warning_codes(report) == {"still_running", "little_disk_space"}
        assert levels(report["processes"][0], "host.mapped") == PLANTED
        leave_free(60 * MIB)
        job.resume()
        result = job.finish()

    assert (result.returncode, result.stdout) == (0, "done\n")
    carried_on, stopped = result.stderr.splitlines()
    assert "little disk space is left" in carried_on
    assert "No space left on device" in stopped
    assert truepeak("check", tmp_path / "run", "--max", "host.heap=1GiB").returncode == 3


def test_nothing_is_written_to_a_disk_that_is_nearly_full(tmp_path, disk):
    variables, leave_free = disk
    leave_free(60 * MIB)
    result = truepeak("run", "-o", tmp_path / "run", "--", ACTOR, "say done", env=variables)
    assert (result.returncode, result.stdout) == (0, "done\n")
    assert "No space left on device" in result.stderr
    assert trace_bytes(tmp_path / "run") == 0


def test_a_process_that_found_no_room_makes_the_run_incomplete(tmp_path, disk):
    variables, leave_free = disk
    variables |= bare_preload(tmp_path / "run")
    variables["LD_PRELOAD"] = f"{LIBRARY}:{PROGRAMS / 'filling_disk.so'}"
    for free_mib, block_mib in [(60, 90), (60, 90), (2000, 1)]:
        leave_free(free_mib * MIB)
        assert execute(ACTOR, steps(f"malloc 0 {block_mib * MIB}"), env=variables).returncode == 0

    (warning,) = report_of(tmp_path / "run")["warnings"]
    assert "-unrecorded.trace" in warning["message"]
    assert truepeak("check", tmp_path / "run", "--max", "host.heap=50MiB").returncode == 3


@pytest.mark.parametrize(("free_inodes", "trace_count"), [(10_000, 4), (9_999, 1)])
def test_the_last_inodes_are_left_to_the_job(record, disk, free_inodes, trace_count):
    variables, leave_free = disk
    leave_free(2000 * MIB)
    script = "repeat 3 { child fork { malloc 0 1 } reap }"
    run = record(ACTOR, script, env=variables | {"FREE_INODES": free_inodes})

    assert len(list(run.folder.glob("*.trace"))) == trace_count
    assert ("No space left on device" in run.stderr) == (trace_count == 1)
