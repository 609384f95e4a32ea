"""A replayed CUDA graph uses what its capture did, though it never calls PyTorch's allocator."""

import pytest
from framework_support import (
    OLD_TORCH_PYTHON,
    ONE_DEVICE,
    PYTHON,
    SCRIPTS,
    assert_equals_its_own_counters,
    printed_counters,
)

from explain_support import holders
from harness import CUDASIM, KIB, MIB, figures
from summary_support import SUMMARY

GRAPHS = SCRIPTS / "torch_graphs.py"


@pytest.mark.parametrize(
    ("python", "options"),
    [(PYTHON, []), (PYTHON, SUMMARY), (OLD_TORCH_PYTHON, [])],
    ids=["full", "summary", "old"],
)
def test_a_replay_peaks_as_its_capture_did_give_or_take_the_outputs(record, python, options):
    run = record(CUDASIM, python, GRAPHS, env=ONE_DEVICE, options=options)

    # This also holds the live figures to the report, and allows no warning.
    assert_equals_its_own_counters(run)
    peaks = {}
    for step, own in zip(run.main["steps"], printed_counters(run)[0], strict=True):
        case, _, stage = step["phase"].partition("_")
        if stage == "capture":
            captured = own["peaks"]["cuda0.allocated"]
            outputs = own["ends"]["cuda0.allocated"] - step["memory"]["cuda0.allocated"]["start"]
            continue
        peaks[case] = step["memory"]["cuda0.used"]["peak"]
        # What PyTorch holds around a capture, outside it: its random generators' state, and in
        # make_graphed_callables the warm-up's output.
        around = 16 * KIB + (16 * MIB if case == "callable" else 0)
        assert captured - around <= peaks[case] <= captured + outputs, case
        assert peaks[case] > 2 * own["peaks"]["cuda0.allocated"], case
    assert peaks.keys() == {"one", "shared", "training", "callable"}
    assert peaks["one"] // MIB == 4 + 512 + 256 + 4
    largest = holders(run.folder)[0]
    assert largest["bytes"] == (512 + 256) * MIB


def test_each_replay_of_a_captured_optimizer_step_is_a_step(record):
    run = record(CUDASIM, PYTHON, GRAPHS, "steps", env=ONE_DEVICE)

    _warm_up, capture, *replays = figures(run.main, "cuda0.used")
    assert len(replays) == 5
    assert all(capture["peak"] <= replay["peak"] < 1.02 * capture["peak"] for replay in replays)
    assert run.warning_codes == set()
    largest = holders(run.folder, "--step", "train:4")[0]
    assert "model(batch)" in largest["source"]


def test_the_replays_of_graph_trees_peak_as_their_uncaptured_first_step(record):
    run = record(CUDASIM, PYTHON, GRAPHS, "trees", env=ONE_DEVICE)

    allocated = figures(run.main, "cuda0.allocated")
    assert allocated[-1]["peak"] < allocated[0]["peak"] / 4, "the last step was not a replay"
    for replay in figures(run.main, "cuda0.used")[3:]:
        assert replay["peak"] == pytest.approx(allocated[0]["peak"], abs=MIB)
    assert run.warning_codes == set()
