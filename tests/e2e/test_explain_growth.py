import itertools
import re

import pytest
from trace_files import Trace, python_frame, write_run

from explain_support import explain, sizes_by_label
from harness import KIB, MIB, python, report_of, truepeak

addresses = itertools.count(0x10000, 16)


def run_with(folder, steps, *sizes_by_step, phase="train"):
    """Line N keeps `sizes_by_step[N - 1](step)` bytes more in each step, beside a large spike."""
    trace = Trace()
    for step in range(steps):
        trace.begin(phase).spike(500 * MIB, trace.stack(python_frame("/a.py", 99, "f")))
        for number, size_of in enumerate(sizes_by_step, 1):
            stack = trace.stack(python_frame("/a.py", number, "f"))
            if size_of(step):
                trace.allocate(next(addresses), size_of(step), stack)
        trace.end()
    return write_run(folder, trace.finish())


@pytest.mark.parametrize("steps", [5, 6, 30, 1000])
def test_a_leak_is_named_with_its_rate_and_warm_up_is_not(tmp_path, steps):
    run = run_with(
        tmp_path,
        steps,
        lambda step: MIB,
        lambda step: 300 * MIB * (step == 0),
        lambda step: 200 * MIB * (step == 2),
        lambda step: 100 * MIB * (step == steps - 1),
    )

    answer = explain(run, "--growth")
    (holder,) = answer["holders"]
    assert (answer["series"], holder["label"], holder["bytes"]) == ("host.heap", "a.py:1  f", MIB)
    assert (holder["final_bytes"], holder["count"]) == (steps * MIB, steps)


def test_a_leak_in_every_tenth_step_has_its_average_rate(tmp_path):
    run = run_with(tmp_path, 500, lambda step: 10 * MIB * (step % 10 == 0))

    assert sizes_by_label(run, "--growth") == {"a.py:1  f": pytest.approx(MIB, rel=0.05)}


def test_a_leak_that_begins_late_has_its_present_rate(tmp_path):
    run = run_with(tmp_path, 100, lambda step: 8 * MIB * (step > 55))

    assert sizes_by_label(run, "--growth") == {"a.py:1  f": 8 * MIB}


def test_a_leak_in_the_last_tenth_is_found(tmp_path):
    run = run_with(tmp_path, 100, lambda step: 8 * MIB * (step > 89))

    assert sizes_by_label(run, "--growth") == {"a.py:1  f": 8 * MIB}
    assert "host.heap went from 0 B to 80.0 MiB" in truepeak("explain", run, "--growth").stdout


def test_a_leak_once_an_epoch_is_found_in_three_epochs(tmp_path):
    run = run_with(tmp_path, 150, lambda step: 50 * MIB * (step in (50, 100)))

    assert sizes_by_label(run, "--growth") == {"a.py:1  f": MIB}
    assert "+1.0 MiB (!)" in truepeak("report", run).stdout


def line(trace, number):
    return trace.stack(python_frame("/a.py", number, "f"))


def test_a_ring_buffer_is_not_blamed_for_a_leak_beside_it(tmp_path):
    trace = Trace()
    slots = [next(addresses) for _ in range(30)]
    for slot in slots:
        trace.allocate(slot, 5 * MIB, line(trace, 1))
    for slot in slots:
        trace.begin().free(slot).allocate(slot, 5 * MIB, line(trace, 2))
        trace.allocate(next(addresses), MIB, line(trace, 3)).end()

    assert sizes_by_label(write_run(tmp_path, trace.finish()), "--growth") == {"a.py:3  f": MIB}


def test_the_phase_that_leaks_is_named_and_not_the_longest(tmp_path):
    trace = Trace()
    for _ in range(4):
        for _ in range(20):
            trace.step(MIB)
        for _ in range(3):
            trace.begin("validation").allocate(next(addresses), 2 * MIB, line(trace, 1)).end()

    answer = explain(write_run(tmp_path, trace.finish()), "--growth")
    assert (answer["first_step"]["phase"], answer["bytes"]) == ("validation", 2 * MIB)


def test_rss_that_grows_alone_is_the_answer(tmp_path):
    trace = Trace(resident=100 * MIB)
    for step in range(20):
        trace.begin().sample((100 + 5 * step) * MIB).end()
    run = write_run(tmp_path, trace.finish())

    answer = explain(run, "--growth")
    assert (answer["series"], answer["bytes"]) == ("host.resident", 5 * MIB)
    assert "no holder keeps" not in truepeak("explain", run, "--growth").stdout
    assert "+5.0 MiB (!)" in truepeak("report", run).stdout


def test_workers_are_measured_by_their_parents_steps_though_they_load_ahead(tmp_path):
    main = Trace()
    workers = [Trace(pid, parent_pid=100, start_ns=1005) for pid in (101, 102)]
    for step in range(30):
        main.at(10_000 * (step + 1)).begin().at(10_000 * (step + 1) + 9000).end()
        if step < 26:
            worker = workers[step % 2].at(10_000 * (step + 1) + 1000)
            worker.allocate(next(addresses), 8 * MIB, line(worker, 7))
    run = write_run(tmp_path, *(one.at(400_000).finish() for one in [main, *workers]))

    answer = explain(run, "--growth")
    assert answer["series"] == "job.host.heap"
    assert sizes_by_label(run, "--growth") == {"a.py:7  f": 8 * MIB}
    assert re.search(r"host.heap of workers +\+8.0 MiB", truepeak("report", run).stdout)
    assert report_of(run)["processes"][0]["growth"]["train"]["workers"] == {"host.heap": 8 * MIB}


SAWTOOTH = """
    import gc, truepeak
    gc.disable()
    for step in range(50):
        with truepeak.step():
            cycle = [bytes(2 << 20)]
            cycle.append(cycle)
            if step % 20 == 19:
                gc.collect()
"""


@pytest.mark.parametrize("options", [[], ["--summary"]], ids=["full", "summary"])
def test_a_sawtooth_is_named_with_its_line_in_the_exit_report_too(record, options):
    run = record(*python(SAWTOOTH), options=options, quiet=False)

    answer = explain(run.folder, "--growth")
    assert answer["bytes"] == pytest.approx(2 * MIB, rel=0.01)
    assert answer["sawtooth"]["steps"] == 20
    assert answer["holders"][0]["line"] == 6
    assert "+2.0 MiB (!) sawtooth" in run.stderr
    assert re.search(r"\+2.0 MiB  <string>:6.*\n.*garbage collector", run.stderr)


def test_ten_kibibytes_a_step_in_small_blocks_are_found(record):
    source = """
        import truepeak
        kept = []
        for _ in range(200):
            with truepeak.step():
                kept.append(bytes(10 << 10))
    """
    run = record(*python(source), quiet=False)

    assert sizes_by_label(run.folder, "--growth") == {"small blocks": pytest.approx(10 * KIB, 0.01)}
    assert "+10.0 KiB (!)" in run.stderr


def test_a_cache_that_fills_and_stops_is_no_leak(tmp_path):
    run = run_with(tmp_path, 100, lambda step: MIB * (step < 70))

    assert explain(run, "--growth")["holders"] == []
    assert "no holder keeps growing in host.heap" in truepeak("explain", run, "--growth").stdout


def test_the_text_lists_the_fastest_first(tmp_path):
    run = run_with(tmp_path, 10, lambda step: 100 * KIB, lambda step: 2 * MIB)

    assert truepeak("explain", run, "--growth").stdout.splitlines() == [
        "truepeak: what keeps growing adds 2.1 MiB of host.heap a step, over train steps 1 to 9",
        "          all of host.heap went from 4.2 MiB to 21.0 MiB",
        "",
        "growth/step  at the end  blocks  held by",
        "   +2.0 MiB    20.0 MiB      10  a.py:2  f",
        " +100.0 KiB  1000.0 KiB      10  a.py:1  f",
    ]


def test_a_leak_on_the_host_is_found_in_a_job_whose_headline_is_a_device(tmp_path):
    trace = Trace().event(cuda_allocate={"address": MIB, "size_bytes": 900 * MIB})
    for _ in range(6):
        trace.begin().allocate(
            next(addresses), MIB, trace.stack(python_frame("/a.py", 1, "f"))
        ).end()
    run = write_run(tmp_path, trace.finish())

    assert explain(run, "--growth")["bytes_per_step"] == {"host.heap": MIB, "cuda0.used": 0}
    assert explain(run, "--growth")["series"] == "host.heap"
    assert explain(run, "--growth", "--series", "cuda.used")["holders"] == []


def test_a_phase_can_be_chosen(tmp_path):
    run = run_with(tmp_path, 6, lambda step: MIB, phase="test")

    assert explain(run, "--growth", "--step", "test")["bytes"] == MIB
    refused = truepeak("explain", run, "--growth", "--step", "train")
    assert refused.returncode == 2 and "no phase 'train'; it has test" in refused.stderr


LEAKS_SMALL_BLOCKS = """
    import truepeak
    kept = []
    for _ in range(8):
        with truepeak.step():
            kept.append([bytes(1000) for _ in range(1024)])
"""


def test_a_leak_of_small_blocks_shows_and_with_all_stacks_has_a_line(record):
    default = record(*python(LEAKS_SMALL_BLOCKS))
    thorough = record(*python(LEAKS_SMALL_BLOCKS), options=["--stacks", "all"])

    assert sizes_by_label(default.folder, "--growth") == {"small blocks": pytest.approx(MIB, 0.05)}
    assert "--stacks all" in truepeak("explain", default.folder, "--growth").stdout
    first = explain(thorough.folder, "--growth")["holders"][0]
    assert (first["line"], first["bytes"]) == (6, pytest.approx(MIB, 0.05))
