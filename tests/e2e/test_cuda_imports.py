"""Shared memory counts in the process that made it, and nowhere else."""

import pytest
from cuda_support import MACHINE, MAIN_ROUTES, assert_exact, by_phase, scenario

from harness import MIB


@pytest.mark.parametrize("route", MAIN_ROUTES)
def test_opening_and_closing_an_import_changes_nothing(record, route):
    run = record(*scenario(route, "imports"), env=MACHINE)

    assert_exact(run)
    exported = (1_000 + 2 * MIB + 200,) * 3
    assert by_phase(run, "cuda0.used") == {"ipc": exported, "handle": exported, "pool": exported}
