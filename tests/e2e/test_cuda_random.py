"""Seeded sequences of 4,800 choices over the driver's families, against the driver's own ledger.

Set CUDA_RANDOM_SEEDS to a number to try that many seeds over all families.
"""

import itertools
import os

import pytest
from cuda_support import (
    MACHINE,
    MAIN_ROUTES,
    ROUTES,
    approximate,
    approximate_when_live,
    assert_agrees_with_ledger,
    assert_exact,
    figures,
    ledger_steps,
    scenario,
)

from explain_support import explain

SEEDS = range(int(os.environ.get("CUDA_RANDOM_SEEDS", 2 * len(ROUTES))))
DEVICES = ("cuda0", "cuda1")


def assert_spikes(run, series):
    """Or else agreement could come from figures that never move within a step."""
    shapes = (figures(step, series) for step in ledger_steps(run))
    assert any(peak > max(start, end) for start, peak, end in shapes), f"{series}: no spike"


@pytest.mark.parametrize(("seed", "route"), list(zip(SEEDS, itertools.cycle(ROUTES))))
def test_all_families_together_agree_with_the_ledger(record, seed, route):
    run = record(*scenario(route, "random", seed), env=MACHINE)

    assert_agrees_with_ledger(run)
    for series in ("cuda0.used", "cuda1.used", "cuda0.allocated", "cuda0.managed", "host.pinned"):
        assert_spikes(run, series)
    assert "cuda_overcount" not in run.warning_codes
    # Only because of the arrays.
    assert approximate(run) == {f"{on}.{name}" for on in DEVICES for name in ("driver", "used")}
    assert approximate_when_live(run) == approximate(run)


@pytest.mark.parametrize(("seed", "route"), list(enumerate(MAIN_ROUTES)))
@pytest.mark.parametrize(
    "families",
    [
        "blocks",
        "pools",
        "graphs",
        "mappings",
        "imports",
        "waits",
        "blocks,pools,graphs,mappings,imports,waits",
    ],
)
def test_families_other_than_arrays_are_exact(record, families, seed, route):
    run = record(*scenario(route, "random", f"{seed}:{families}"), env=MACHINE)

    assert_exact(run)
    for device in DEVICES:
        assert_spikes(run, f"{device}.used")


@pytest.mark.parametrize("seed", range(2))
def test_holders_add_up_to_the_ledgers_peak_in_every_series(record, seed):
    run = record(*scenario(MAIN_ROUTES[0], "random", seed), env=MACHINE)

    for step, truth in list(zip(run.main["steps"], ledger_steps(run), strict=True))[seed::9]:
        for series in truth["memory"]:
            name = f"{step['phase']}:{step['index']}"
            answer = explain(run.folder, "--step", name, "--series", series)
            assert answer["bytes"] == figures(truth, series)[1]
            assert "small blocks" not in [holder["label"] for holder in answer["holders"]]
