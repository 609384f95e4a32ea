"""What ends with a context, and what outlives it."""

import pytest
from cuda_support import MACHINE, MAIN_ROUTES, assert_agrees_with_ledger, by_phase, scenario

from harness import MIB

pytestmark = pytest.mark.parametrize("route", MAIN_ROUTES)


@pytest.mark.parametrize("suffix", ["", "_v2"])
@pytest.mark.parametrize(
    "call", ["cuCtxDestroy", "cuDevicePrimaryCtxReset", "cuDevicePrimaryCtxRelease"]
)
def test_a_contexts_memory_ends_with_it(record, call, suffix, route):
    run = record(*scenario(route, "teardown", call + suffix), env=MACHINE)

    assert_agrees_with_ledger(run)
    assert by_phase(run, "cuda1.driver") == {
        "not_the_last_release": (1_010, 1_010, 1_010),
        "teardown": (1_010, 1_010, 10),
        "afterwards": (10, 110, 110),
    }
    assert by_phase(run, "host.pinned")["teardown"] == (7_033, 7_033, 33)


def test_a_context_handle_may_come_back_on_another_device(record, route):
    run = record(*scenario(route, "reused_context_handle"), env=MACHINE)

    assert_agrees_with_ledger(run)
    assert by_phase(run, "cuda0.driver") == {"reuse": (0, 1_000, 0)}
    assert by_phase(run, "cuda1.driver") == {"reuse": (0, 20, 20)}


@pytest.mark.parametrize("ending", ["destroy", "reset", "release"])
def test_pools_graphs_and_created_memory_outlive_the_context(record, ending, route):
    run = record(*scenario(route, "survivors", ending), env=MACHINE)

    assert_agrees_with_ledger(run)
    survivors = 300 + 4_000 + 2 * MIB
    # A plain block, an array, and a mipmapped array of two levels.
    before = survivors + 1 + 20 + (20 + 10)
    assert by_phase(run, "cuda1.used") == {
        "teardown": (before, before, survivors),
        "freed_from_another_context": (survivors, survivors, 0),
    }
