"""The driver ends up in the same state with the hooks as without them."""

import pytest
from cuda_support import MACHINE, MAIN_ROUTES, assert_exact, ledger_steps, run_unrecorded, scenario

from harness import MIB

pytestmark = pytest.mark.parametrize("route", MAIN_ROUTES)


def test_hooks_leave_a_capture_valid(record, route):
    # The program fails unless its capture, which forbids unsafe calls in every thread, ends well.
    run = record(*scenario(route, "calls_beside_a_capture"), env=MACHINE)

    assert_exact(run)
    assert [step["waits"] for step in ledger_steps(run)] == [0, 0]


def test_hooks_never_wait_for_the_device_or_change_what_it_holds(record, route):
    command = scenario(route, "random", 200)

    plain = ledger_steps(run_unrecorded(*command))

    assert plain[-1]["waits"] > 0, "the driver does not count the program's own waits"
    assert [step | {"live": None} for step in ledger_steps(record(*command, env=MACHINE))] == plain


def test_high_water_marks_are_left_to_the_program(record, route):
    run = record(*scenario(route, "own_high_water_marks"), env=MACHINE)

    assert_exact(run)
    # The first step's block, the chunks that held it, and those of a graph with twice as much.
    assert [int(mark) for mark in run.stderr.split()] == [70 * MIB, 96 * MIB, 160 * MIB]
