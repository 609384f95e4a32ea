"""The baseline file: as it is written, and as people edit and save it."""

import json

import pytest
import xxhash
from gate_support import SPIKE, SPIKE_FAILURE, at, figure, job, refusal
from trace_files import Trace

from harness import MIB, ROOT, TRUEPEAK, execute, truepeak

STORED = ROOT / "tests" / "data" / "baseline-1.json"


def test_it_has_the_highest_of_each_figure_and_the_spread(gate):
    gate.learn(job(), job(extra={2: MIB}), job(leak=4096))

    baseline = gate.read()
    assert figure(baseline, "train", "peak") == {
        "phase": "train",
        "series": "host.heap",
        "kind": "peak",
        "bytes": 281 * MIB,
        "noise": MIB,
        "holders": [
            {"file": "train.py", "line": line, "name": "main", "bytes": size_mib * MIB}
            for line, size_mib in [(1, 100), (2, 180), (3, 1)]
        ],
    }
    assert figure(baseline, "train", "growth")["bytes"] == 4096
    assert {key: value for key, value in baseline.items() if key != "figures"} == {
        "truepeak_baseline": 1,
        "runs": 3,
        "steps": {"train": 6},
        "warmup_steps": 1,
        "stacks": "large",
        "absent": ["cuda.used", "host.tensors"],
    }


def test_a_line_that_holds_more_at_another_moment_has_its_highest(gate):
    trace = Trace().begin()
    trace.allocate(0x10, 3 * MIB, at(trace, 1)).reallocate(0x10, 0x20, 7 * MIB, at(trace, 1))
    trace.reallocate(0x20, 0x30, 2 * MIB, at(trace, 1)).spike(4 * MIB, at(trace, 2))
    gate.learn(trace.spike(9 * MIB, at(trace, 3)).end().spike(8 * MIB, at(trace, 2)).finish())

    holders = figure(gate.read(), "train", "warmup")["holders"]

    assert [(h["line"], h["bytes"], h.get("highest")) for h in holders] == [
        (1, 2 * MIB, 7 * MIB),
        (2, 0, 4 * MIB),
        (3, 9 * MIB, None),
    ]


def test_it_holds_nothing_of_the_machine_and_does_not_grow_with_the_run(gate):
    gate.learn(job())
    first = gate.file.read_text()
    gate.learn(job(steps=500, pid=7, host="other", start_ns=5000))

    assert gate.file.read_text() == first.replace('"train": 6', '"train": 500')


def test_a_lines_hash_is_that_of_its_text_without_spaces(gate):
    source = gate.folder / "train.py"
    source.write_text("  kept = load( path )\n")
    trace = Trace()
    gate.learn(trace.spike(MIB, at(trace, 1, source)).finish())

    (holder,) = figure(gate.read(), None, "run")["holders"]
    assert holder["hash"] == xxhash.xxh32_hexdigest(b"kept=load(path)")


def test_version_1_is_still_read(gate):
    gate.file = STORED

    assert gate.failures(job()) == []
    assert gate.failures(job(extra=SPIKE)) == [SPIKE_FAILURE]


def test_it_may_come_from_a_pipe(gate):
    script = '"$0" check "$1" --baseline <("$0" baseline "$1" -o /dev/stdout)'

    assert execute("bash", "-c", script, TRUEPEAK, gate.run(job())).returncode == 0


def test_figures_and_tolerances_may_be_edited(gate):
    gate.learn(job())
    baseline = gate.read()
    figure(baseline, "train", "peak")["bytes"] = "0.5 GiB"
    figure(baseline, None, "run")["tolerance"] = "50%"
    baseline["figures"].remove(figure(baseline, "startup", "peak"))
    baseline["figures"].reverse()
    gate.write(baseline)

    assert gate.failures(job(extra=SPIKE, load=99 * MIB), "--tolerance=0") == []
    assert gate.failures(job(extra={3: 171 * MIB}))[0].startswith("run host.heap 300 -> 451 MiB")


def test_it_may_be_written_by_hand(gate):
    peak = {"phase": "train", "series": "host.heap", "kind": "peak", "bytes": "200MiB"}
    gate.write({"truepeak_baseline": 1, "figures": [peak]})

    assert gate.failures(job()) == [
        "train host.heap 200 -> 280 MiB (step 1): the largest part is 180 MiB at train.py:2,"
        " 100 MiB at train.py:1"
    ]
    gate.write({"truepeak_baseline": 1, "figures": [peak | {"phase": "trian"}]})
    assert "no phase 'trian'; it has train" in gate.refusal(job())
    gate.write({"truepeak_baseline": 1, "figures": [peak | {"series": "cuda.used"}]})
    assert gate.obstacles(job()) == ["cuda.used was not measured in this run"]


def test_a_file_that_is_not_utf_8_says_how_to_save_it(gate):
    gate.learn(job())
    gate.file.write_text(gate.file.read_text(), encoding="utf-16")

    assert gate.refusal(job()).startswith(f"truepeak: {gate.file}: it is not UTF-8 text; save it")


def test_a_missing_one_says_how_to_make_it(gate):
    for path in (gate.file, gate.folder):
        assert "truepeak baseline RUN" in gate.refusal(job(), "--baseline", path)


def test_making_it_again_keeps_what_was_chosen(gate):
    gate.learn(job(), options=["--series", "host.heap,host.resident", "--warmup-steps", 2])
    baseline = gate.read() | {"comment": "für A100 🚀"}
    figure(baseline, "train", "peak").update(tolerance="5 %", comment="padding varies")
    gate.file.write_text(json.dumps(baseline, ensure_ascii=False), encoding="utf-8-sig")

    gate.learn(job(extra=SPIKE))

    baseline = gate.read()
    assert (baseline["comment"], baseline["warmup_steps"]) == ("für A100 🚀", 2)
    assert {f["series"] for f in baseline["figures"]} == {"host.heap", "host.resident"}
    peak = figure(baseline, "train", "peak")
    assert (peak["bytes"], peak["tolerance"], peak["comment"]) == (
        421 * MIB,
        "5 %",
        "padding varies",
    )


def test_no_other_file_is_replaced(gate):
    gate.file.write_text('{"lr": 0.1}')
    run = gate.run(job())
    (trace,) = run.iterdir()

    assert "it was not replaced" in refusal(gate.try_to_learn(run))
    assert "a run's file" in refusal(truepeak("baseline", run, "-o", trace))
    assert gate.read() == {"lr": 0.1}


@pytest.mark.parametrize(
    ("runs", "options", "message"),
    [
        ([{}, {"validation": MIB}], [], "only one of them has the phase 'validation'"),
        ([{}, {"asynchronous": True}], [], "only one of them has asynchronous steps"),
        ([{"rank": 0}, {"rank": 1}], [], "name the folder that holds them all"),
        ([{}, {"finish": False}], [], "cannot be a baseline: python train.py (pid 100) did not"),
        ([{}], ["--series", "host.haep"], "there are host.heap"),
        ([{}], ["--series", "host.heap,cuda.used"], "cuda.used was not measured"),
    ],
)
def test_runs_that_would_mislead_are_refused_and_the_old_file_stays(gate, runs, options, message):
    gate.learn(job(extra=SPIKE))
    before = gate.file.read_text()

    assert message in refusal(gate.try_to_learn(*(job(**run) for run in runs), options=options))
    assert gate.file.read_text() == before


def test_one_run_given_twice_is_not_two(gate):
    run = gate.run(job())

    assert "given twice" in refusal(gate.try_to_learn(run, f"{run}/"))
