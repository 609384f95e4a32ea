"""A graph's allocations are live from each launch to their free, and never from their capture."""

import pytest
from cuda_support import MACHINE, MAIN_ROUTES, approximate, assert_exact, by_phase, scenario

from harness import MIB

pytestmark = pytest.mark.parametrize("route", MAIN_ROUTES)


def test_a_captured_allocation_counts_at_each_launch(record, route):
    run = record(*scenario(route, "captured_graphs"), env=MACHINE)

    assert_exact(run)
    peak = 40 * MIB + 1_000
    assert by_phase(run, "cuda0.used") == {
        "capture": (0, 0, 0),
        "launch": (0, peak, 1_000),
        "refused_relaunch": (1_000, 1_000, 1_000),
        "relaunch_of_destroyed_graph": (1_000, peak, 1_000),
        "destroy": (1_000, 1_000, 1_000),
        "trim": (1_000, 1_000, 1_000),
        "free_and_trim": (1_000, 1_000, 0),
        "per_thread_capture": (0, 0, 0),
        "real_allocations_during_capture": (0, 78, 78),
        "invalidated_capture": (78, 80, 80),
    }
    assert by_phase(run, "cuda0.reserved")["trim"] == (64 * MIB, 64 * MIB, 32 * MIB)


def test_a_built_graph_runs_in_the_order_of_its_edges(record, route):
    run = record(*scenario(route, "built_graphs"), env=MACHINE)

    assert_exact(run)
    assert by_phase(run, "cuda1.used") == {
        "upload": (0, 0, 0),
        "launch": (0, 320, 20),
        "auto_free": (20, 320, 20),
        "freed_by_another_graph": (20, 20, 0),
        "changed_after_instantiation": (0, 320, 20),
        "uploaded_at_instantiation": (20, 20, 20),
    }
    reserved = by_phase(run, "cuda1.reserved")
    assert reserved["upload"] == (0, 32 * MIB, 32 * MIB)
    assert reserved["uploaded_at_instantiation"] == (32 * MIB, 64 * MIB, 64 * MIB)


def test_a_launch_frees_what_an_earlier_instantiation_left(record, route):
    run = record(*scenario(route, "instantiated_again"), env=MACHINE)

    assert_exact(run)
    assert set(by_phase(run, "cuda0.used").values()) == {(40_000, 40_000, 40_000)}


def test_child_graphs_run_between_their_neighbours(record, route):
    run = record(*scenario(route, "child_graphs"), env=MACHINE)

    assert_exact(run)
    assert by_phase(run, "cuda0.used") == {"launch": (0, 5_070, 8)}


def test_branches_count_side_by_side_and_make_the_peak_approximate(record, route):
    run = record(*scenario(route, "parallel_branches"), env=MACHINE)

    # The simulated driver happens to run one branch after the other, for a peak of 300.
    assert by_phase(run, "cuda0.used") == {"launch": (0, 320, 0)}
    assert "cuda_graph_order" in run.warning_codes
    assert approximate(run) == {"cuda0.used", "cuda0.allocated"}
