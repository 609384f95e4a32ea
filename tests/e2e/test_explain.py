"""The peak, on planted traces."""

import random

import pytest
from trace_files import (
    BACKWARD_LABEL,
    Trace,
    layer_label,
    operation_label,
    python_frame,
    scope_label,
    write_run,
)

from explain_support import explain, holders, sizes_by_label
from harness import MIB, report_of, truepeak

MAIN = python_frame("/app/train.py", 10, "main")
FORWARD = python_frame("/app/model.py", 88, "Attention.forward")
LINEAR = python_frame("/venv/site-packages/torch/nn/linear.py", 5, "Linear.forward")
OPTIMIZER = python_frame("/venv/site-packages/torch/optim/optimizer.py", 7, "step.<locals>.wrapper")


def line(trace, number):
    return trace.stack(python_frame("/app/train.py", number, "main"))


@pytest.fixture
def model_run(tmp_path):
    trace = Trace()
    attention = [scope_label("gpt"), MAIN, layer_label("blocks.11"), FORWARD]
    trace.allocate(0x10, 100).allocate(0x20, 23).begin()
    trace.allocate(0x100, 40 * MIB, trace.stack(*attention, layer_label("blocks.11.qkv"), LINEAR))
    trace.allocate(0x200, 10 * MIB, trace.stack(*attention))
    trace.allocate(0x300, 20 * MIB, trace.stack(*attention))
    trace.allocate(0x400, 8 * MIB, trace.stack(*attention, BACKWARD_LABEL))
    trace.allocate(0x500, 4 * MIB, trace.stack(MAIN, OPTIMIZER))
    trace.allocate(0x600, 2 * MIB, trace.stack(operation_label("conv/Relu")))
    return write_run(tmp_path, trace.free(0x100).end().finish())


def test_by_layer_and_by_scope(model_run):
    assert sizes_by_label(model_run, "--by", "layer")["blocks.11  forward"] == 30 * MIB
    assert sizes_by_label(model_run, "--by", "scope")["gpt"] == 78 * MIB


def test_library_frames_fold_away_unless_asked_for(model_run):
    folded = holders(model_run, "--by", "stack")[0]["label"]
    unfolded = holders(model_run, "--by", "stack", "--library-frames")[0]["label"]

    assert folded == (
        "scope gpt > train.py:10 main > layer blocks.11 > model.py:88 Attention.forward"
        " > layer blocks.11.qkv"
    )
    assert unfolded == folded + " > linear.py:5 Linear.forward"
    assert holders(model_run, "--library-frames")[0]["label"].startswith("linear.py:5")


def test_the_text_lists_the_top_holders_and_sums_the_rest(model_run):
    assert truepeak("explain", model_run, "--top", "2").stdout.splitlines() == [
        "truepeak: 84.0 MiB of host.heap was live at the peak (train step 0)",
        "",
        "    live  share  blocks  held by",
        "40.0 MiB  47.6%       1  model.py:88  Attention.forward  blocks.11.qkv  forward",
        "30.0 MiB  35.7%       2  model.py:88  Attention.forward  blocks.11  forward",
        "14.0 MiB  16.7%       5  4 more holders",
    ]


def test_json_has_the_parts_of_a_holder(model_run):
    holder = holders(model_run)[1]

    assert (holder["file"], holder["layer"], holder["count"]) == ("/app/model.py", "blocks.11", 2)


@pytest.fixture
def two_ranks(tmp_path):
    def rank(number, scale):
        trace = Trace(pid=100 + number, rank=number).spike(scale)
        trace.spike(2 * scale, line(trace, 1))
        trace.step(7 * scale, stack=line(trace, 2)).spike(3 * scale, line(trace, 3))
        trace.step(9 * scale, stack=line(trace, 4))
        trace.step(5 * scale, "a:b", stack=line(trace, 5))
        return trace.spike(4 * scale, line(trace, 6)).finish()

    return write_run(tmp_path, rank(0, 10), rank(1, 1000))


@pytest.mark.parametrize(
    ("options", "line_number", "size_bytes"),
    [
        ([], 4, 9000),
        (["--step", "startup"], 1, 2000),
        (["--step", "between"], 3, 3000),
        (["--step", "shutdown"], 6, 4000),
        (["--rank", "0"], 4, 90),
        (["--pid", "100", "--step", "train:00"], 2, 70),
    ],
)
def test_what_is_not_chosen_is_the_highest(two_ranks, options, line_number, size_bytes):
    assert sizes_by_label(two_ranks, *options) == {f"train.py:{line_number}  main": size_bytes}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--step", "train:2"], "no step 'train:2'; it has a:b:0, between, shutdown, startup, "),
        (["--step", ""], "empty"),
        (["--series", "host.resident"], "is sampled"),
        (["--rank", "2"], "no rank '2'; it has 0, 1"),
        (["--rank", "0", "--pid", "101"], "no pid '101'; it has 100"),
        (["--by", "file"], "line,layer,stack,scope"),
        (["--growth", "--oom"], "excludes"),
        (["--oom"], "no request failed and no process was killed"),
        (["--growth"], "needs 4 whole ones of a phase; this run has 2"),
    ],
)
def test_a_wrong_choice_is_an_error_that_names_the_cause(two_ranks, options, message):
    result = truepeak("explain", two_ranks, *options)

    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr


def test_a_step_that_only_frees_is_explained_by_what_it_began_with(tmp_path):
    trace = Trace()
    trace.allocate(0x10, 500, line(trace, 1)).begin().free(0x10).spike(400, line(trace, 2)).end()

    assert sizes_by_label(write_run(tmp_path, trace.finish()), "--step", "train:0") == {
        "train.py:1  main": 500
    }


def test_a_realloc_moves_the_block_to_its_caller(tmp_path):
    trace = Trace()
    trace.allocate(0x10, 500, line(trace, 1)).reallocate(0x10, 0x20, 900, line(trace, 2))

    assert sizes_by_label(write_run(tmp_path, trace.finish())) == {"train.py:2  main": 900}


def test_a_mapping_with_a_hole_is_still_one_block(tmp_path):
    trace = Trace()
    mapping = {"address": 0, "size_bytes": 9 * MIB, "protection": 3, "backing": "PRIVATE_ANONYMOUS"}
    trace.event(line(trace, 1), map=mapping).event(unmap={"address": MIB, "size_bytes": 2 * MIB})
    run = write_run(tmp_path, trace.begin().end().finish())

    (holder,) = holders(run, "--series", "host.mapped", "--step", "train:0")
    assert (holder["line"], holder["bytes"], holder["count"]) == (1, 7 * MIB, 1)


def test_a_slab_belongs_to_the_line_that_made_the_pool_grow(tmp_path):
    trace = Trace()
    trace.event(line(trace, 1), cuda_allocate={"address": MIB, "size_bytes": 20 * MIB})
    tensor = {"pool": 1, "address": MIB, "size_bytes": 512, "place": "ON_DEVICE"}
    run = write_run(tmp_path, trace.event(line(trace, 2), pool_allocate=tensor).finish())

    assert sizes_by_label(run) == {"train.py:2  main": 512}
    assert sizes_by_label(run, "--series", "cuda.reserved") == {"train.py:1  main": 20 * MIB}


def test_holders_are_those_of_a_model_of_the_heap_at_each_steps_peak(tmp_path):
    trace, rng, live, expected = Trace(), random.Random(7), {}, []
    for _ in range(12):
        trace.begin()
        states = [dict(live)]
        for _ in range(60):
            address, number = 16 * rng.randrange(1, 20), rng.randrange(1, 6)
            trace.on_stream(rng.randrange(3))
            if live.pop(address, None):
                trace.free(address)
            else:
                live[address] = (number, rng.randrange(1, MIB))
                trace.allocate(address, live[address][1], line(trace, number))
            states.append(dict(live))
        trace.end().flush()
        peak = max(states, key=lambda state: sum(size for _, size in state.values())).values()
        expected.append({n: sum(size for m, size in peak if m == n) for n, _ in peak})
    run = write_run(tmp_path, trace.finish())

    found = [holders(run, "--step", f"train:{index}") for index in range(12)]
    assert [{h["line"]: h["bytes"] for h in step} for step in found] == expected


def test_a_run_without_stacks_says_how_to_get_them(tmp_path):
    run = write_run(tmp_path, Trace().step(MIB).finish())

    assert sizes_by_label(run) == {"blocks without a stack": MIB}
    assert "record it without --stacks none" in truepeak("explain", run).stdout


def test_lost_events_are_never_passed_over(tmp_path):
    trace = Trace()
    run = write_run(tmp_path, trace.step(MIB, stack=line(trace, 1)).finish(loss="the disk is full"))

    answer, text = explain(run), truepeak("explain", run)
    assert (answer["complete"], answer["accuracy"]) == (False, "approximate")
    assert answer["warnings"] == report_of(run)["warnings"]
    assert "INCOMPLETE" in text.stdout and "the disk is full" in text.stderr


@pytest.mark.parametrize("grouping", ["line", "layer", "stack", "scope"])
def test_the_programs_text_cannot_drive_the_terminal(tmp_path, grouping):
    text = b"\x1b[2J\xc2\x9b\r\n\xff"
    trace = Trace()
    stack = trace.stack(scope_label(text), python_frame(text, 1, text), layer_label(text))
    run = write_run(tmp_path, trace.step(MIB, "\x1b]0;\x07", stack).finish())

    shown = truepeak("explain", run, "--by", grouping).stdout
    assert "?[2J????" in shown and shown.replace("\n", "").isprintable()
    assert "\x1b[2J\x9b\r\n\ufffd" in holders(run, "--by", grouping)[0]["label"]
