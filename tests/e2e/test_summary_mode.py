"""`--summary`, against planted figures, the simulated driver's ledger and full recordings."""

import json
import os
import random
import signal
import time
from pathlib import Path

import pytest
from cuda_support import MACHINE, MAIN_ROUTES, assert_agrees_with_ledger, scenario
from test_random_programs import RandomProgram

from explain_support import explain, holders
from harness import KIB, MIB, PROGRAMS, main_process, python, report_of, truepeak, warning_codes
from programs.actor import ACTOR, PAGE, Job, levels, steps
from summary_support import SUMMARY, assert_same_run, trace_bytes

AS_SUMMARY = {"TRUEPEAK_SUMMARY": 1}
NOT_KEPT = "holders that the summary has not kept"


def spike(size_bytes):
    return f"map 0 {size_bytes} rw private unmap 0 0 {size_bytes}"


def resident_bytes(pid):
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * PAGE


@pytest.mark.parametrize("seed", range(6))
def test_a_random_host_program_has_the_figures_of_the_model(record, tmp_path, seed):
    (tmp_path / "mapped").touch()
    program = RandomProgram(seed, tmp_path / "mapped")
    clock = {"TRUEPEAK_CLOCK": "monotonic"} if seed % 2 else {}

    run = record(ACTOR, *program.lines, env=clock, options=SUMMARY)

    for step, truth in zip(run.main["steps"], program.model.steps, strict=True):
        for series in ("host.mapped", "host.shared"):
            assert step["memory"][series] == truth["memory"][series]
    assert_same_run(run, record(ACTOR, *program.lines))
    assert run.report["warnings"] == []
    assert run.main["summary"]["cause"] == "requested"
    assert run.report["series"]["host.heap"]["accuracy"] == "approximate"
    assert run.report["series"]["host.mapped"]["accuracy"] == "exact"


@pytest.mark.parametrize(("seed", "route"), list(enumerate(MAIN_ROUTES * 2)))
def test_every_cuda_family_agrees_with_the_drivers_ledger(record, seed, route):
    run = record(*scenario(route, "random", seed), env=MACHINE, options=SUMMARY)

    assert_agrees_with_ledger(run)
    assert run.warning_codes == record(*scenario(route, "random", seed), env=MACHINE).warning_codes
    assert run.report["series"]["cuda0.used"]["accuracy"] == "approximate", "it has arrays"


@pytest.mark.parametrize("seed", range(3))
def test_threads_that_share_the_driver_agree_with_its_ledger(record, seed):
    command = scenario(MAIN_ROUTES[0], "concurrent", seed)
    assert_agrees_with_ledger(record(*command, env=MACHINE, options=SUMMARY))


@pytest.mark.parametrize("actor", ["actor", "actor_jemalloc", "actor_tcmalloc"])
def test_the_heap_is_within_its_bound_for_blocks_of_all_sizes(record, actor):
    script = steps(
        "repeat 400000 { malloc 0 129 }",
        f"malloc 1 {200 * MIB} realloc 1 {300 * MIB} realloc 1 9 free 1",
        f"repeat 600 {{ malloc 2 {63 * KIB} }} repeat 600 {{ malloc 2 {64 * KIB} }}",
    )
    summary = record(PROGRAMS / actor, script, options=SUMMARY)
    assert_same_run(summary, record(PROGRAMS / actor, script))


SPIKES = """
import mmap, truepeak

def usual(): return mmap.mmap(-1, 1 << 20, flags=mmap.MAP_PRIVATE)
def unusual(mib): return mmap.mmap(-1, mib << 20, flags=mmap.MAP_PRIVATE)
def leak(): return bytearray(100_000)

leaked = []
for index in range(3000):
    with truepeak.step("train"):
        leaked.append(leak())
        usual().close()
        if index in (100, 1001, 1500, 2001):
            unusual(index // 10).close()
"""


def test_the_highest_peaks_have_their_holders_and_the_others_say_that_they_have_none(record):
    run = record(*python(SPIKES), options=SUMMARY)

    def largest(*options):
        holder = holders(run.folder, "--series", "host.mapped", *options)[0]
        return holder["label"].split("  ")[-1], holder["bytes"]

    assert largest() == ("unusual", 200 * MIB)
    assert largest("--step", "train:1500") == ("unusual", 150 * MIB)
    assert largest("--step", "train:1001") == ("unusual", 100 * MIB)
    assert largest("--step", "train:100") == (NOT_KEPT, levels(run.main, "host.mapped")[100][1])
    assert (
        "a summary has the holders of" in truepeak("explain", run.folder, "--step=train:99").stdout
    )
    for index in (0, 7, 1024):
        assert largest("--step", f"train:{index}")[0] != NOT_KEPT

    grower = explain(run.folder, "--growth", "--series", "host.heap")["holders"][0]
    assert (grower["function"], grower["bytes"]) == ("leak", 100_001)
    verdict = truepeak("check", run.folder, "--max-growth", "host.heap=64KiB")
    assert (verdict.returncode, "<string>:6" in verdict.stdout) == (1, True)


def test_a_refused_request_has_its_account(record):
    command = scenario(MAIN_ROUTES[0], "out_of_memory")
    summary, full = (record(*command, env=MACHINE, options=flags) for flags in (SUMMARY, []))

    def requests(run):
        return [(r["series"], r["bytes"], r["phase"]) for r in run.main["failed_allocations"]]

    assert requests(summary) == requests(full) != []
    told, truth = (explain(run.folder, "--oom") for run in (summary, full))
    for key in ("bytes", "holders", "cached_bytes", "largest_cached_bytes", "fragmented"):
        assert told[key] == truth[key], key


def test_a_million_steps_take_flat_memory_and_little_disk(tmp_path):
    step = f"begin train malloc 1 {MIB} free 1"
    script = f"repeat 100000 {{ {step} }} pause repeat 900000 {{ {step} }} pause"
    with Job("run", tmp_path / "run", script, env=AS_SUMMARY) as job:
        early_bytes = resident_bytes(job.wait_for_pause())
        job.resume()
        late_bytes = resident_bytes(job.wait_for_pause())
        job.resume()
        assert job.finish().returncode == 0

    assert late_bytes - early_bytes < MIB // 2
    assert trace_bytes(tmp_path / "run") < 100 * 1_000_000
    assert MIB <= explain(tmp_path / "run", "--step", "train:999999")["bytes"] < 2 * MIB


@pytest.mark.parametrize("launcher", ["run", "preload"])
def test_a_kill_leaves_the_last_allocation_and_who_held_it(tmp_path, launcher):
    script = f"repeat 5000 {{ {steps(spike(MIB))} }} begin train malloc 0 {300 * MIB} pause"
    with Job(launcher, tmp_path / "run", script, env=AS_SUMMARY) as job:
        pid = job.wait_for_pause()
        assert main_process(report_of(tmp_path / "run"))["end"]["kind"] == "running"
        os.kill(pid, signal.SIGKILL)
        job.finish()

    report = report_of(tmp_path / "run")
    assert (report["complete"], report["warnings"]) == (True, [])
    assert levels(main_process(report), "host.mapped") == [(0, MIB, 0)] * 5000 + [(0, 0, 0)]
    holder = holders(tmp_path / "run", "--oom")[0]
    assert (holder["bytes"], holder["count"]) == (300 * MIB, 1)
    assert holder["function"] == "Malloc"


@pytest.mark.parametrize("seed", range(12))
def test_a_kill_or_a_reader_at_any_moment_finds_every_step_whole(tmp_path, seed):
    script = f"pause forever {{ begin train {spike(MIB)} map 1 {PAGE} rw private end }}"
    launcher = ["run", "preload"][seed % 2]
    with Job(launcher, tmp_path / "run", script, env=AS_SUMMARY) as job:
        pid = job.wait_for_pause()
        job.resume()
        time.sleep(random.Random(seed).uniform(0.02, 0.1))
        reports = [report_of(tmp_path / "run")] if seed < 3 else []
        os.kill(pid, signal.SIGKILL)
        job.finish()

    for report in [*reports, report_of(tmp_path / "run")]:
        assert warning_codes(report) <= {"still_running"}
        whole = levels(main_process(report), "host.mapped")[:-1]
        assert whole == [(n * PAGE, n * PAGE + MIB, (n + 1) * PAGE) for n in range(len(whole))]


@pytest.mark.parametrize("count", range(6, 14))
def test_a_kill_leaves_the_last_blocks_of_threads_that_raced(record, count):
    take = f"await 0 repeat 40 {{ malloc 0 {MIB} }}"
    gives = " ".join(f"give {n} {{ {take} }}" for n in range(count))
    joins = " ".join(f"join {n}" for n in range(count))
    script = f"workers {count} {gives} repeat {count} {{ post 0 }} {joins} raise 9"
    run = record(ACTOR, script, options=SUMMARY, check=False)

    assert holders(run.folder, "--oom")[0]["count"] == 40 * count


def test_children_and_new_programs_have_summaries_of_their_own(record):
    work = [steps(spike(n * MIB)) for n in (1, 2, 3)]
    script = f"{work[0]} child fork {{ {work[1]} }} reap exec execv {{ {work[2]} }}"
    run = record(ACTOR, script, options=SUMMARY)

    assert [levels(process, "host.mapped") for process in run.report["processes"]] == [
        [(0, n * MIB, 0)] for n in (1, 2, 3)
    ]
    assert run.report["warnings"] == []
    assert run.report["job"]["accuracy"]["host.mapped"] == "approximate"


def test_scopes_have_their_current_and_peak_bytes(record):
    program = """
        import mmap, truepeak
        def take(mib): return mmap.mmap(-1, mib << 20, flags=mmap.MAP_SHARED)
        with truepeak.scope("a"):
            kept = take(3)
            take(40).close()
        for _ in range(5000):
            with truepeak.scope("b"):
                take(1).close()
        import os; os._exit(0)
    """
    scopes = {
        s["name"]: s["memory"] for s in record(*python(program), options=SUMMARY).main["scopes"]
    }
    assert scopes["a"]["host.shared"] == {"current": 3 * MIB, "peak": 43 * MIB}
    assert scopes["b"]["host.shared"] == {"current": 0, "peak": MIB}


def test_every_command_reads_a_summary(record, tmp_path):
    run = record(ACTOR, f"repeat 20 {{ {steps(f'malloc 0 {9 * MIB} free 0')} }}", options=SUMMARY)
    for arguments in (
        ["report", "-o", tmp_path / "report.html"],
        ["baseline", "-o", tmp_path / "baseline.json"],
        ["check", "--baseline", tmp_path / "baseline.json"],
        *(
            ["export", "--to", to, "-o", tmp_path / to]
            for to in ("perfetto", "pprof", "tensorboard")
        ),
    ):
        result = truepeak(arguments[0], run.folder, *arguments[1:])
        assert result.returncode == 0, result.stdout + result.stderr

    lines = [json.loads(line) for line in truepeak("dump", run.folder).stdout.splitlines()]
    held = {"kind": "HOLD", "series": "host.heap", "bytes": str(9 * MIB), "count": "1"}
    assert held in [line.get("summary") for line in lines]
    assert not any("heap" in line for line in lines)


def test_a_summary_that_lost_a_chunk_is_incomplete(record):
    run = record(ACTOR, f"repeat 5000 {{ {steps(spike(MIB))} }}", options=SUMMARY)
    (trace,) = run.folder.glob("*.trace")
    damaged = bytearray(trace.read_bytes())
    damaged[len(damaged) // 2] ^= 1
    trace.write_bytes(damaged)

    assert (run.report["complete"], run.warning_codes) == (False, {"corrupt_trace"})


@pytest.mark.parametrize("option", [["--cupti"], ["--stacks", "all"]])
def test_an_option_that_needs_a_full_recording_gets_a_warning(record, option):
    assert record(ACTOR, "", options=SUMMARY + option).warning_codes == {"bad_option"}
