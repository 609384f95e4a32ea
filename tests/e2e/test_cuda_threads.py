"""Threads that share the driver replay in order, and the hooks make none of them hang."""

import pytest
from cuda_support import MACHINE, MAIN_ROUTES, PROGRAMS, assert_exact, figures, scenario, simulated

from harness import MIB


def held(size):
    """Two threads on a device, each with a plain and a pooled block of this size, and a granule."""
    return 2 * (2 * size + 2 * MIB)


@pytest.mark.parametrize(("seed", "route"), list(enumerate(MAIN_ROUTES)))
def test_threads_that_race_for_addresses_agree_with_the_ledger(record, seed, route):
    run = record(*scenario(route, "concurrent", seed), env=MACHINE)

    assert_exact(run)
    assert [figures(step, "cuda1.used") for step in run.main["steps"]] == [
        (0, held(100_000), held(1)),
        (held(1), held(100_000), held(2)),
        (held(2), held(100_000), held(3)),
    ]


@pytest.mark.parametrize("hazard", ["fork", "constructor"])
def test_the_loaders_locks_cause_no_hang(record, hazard):
    run = record(*simulated("hazards", hazard, PROGRAMS / "libhazards_plugin.so"), env=MACHINE)

    assert run.stdout == "done\n"
