"""An array counts as its elements, and the report says that this is an estimate."""

import pytest
from cuda_support import (
    MACHINE,
    MAIN_ROUTES,
    approximate,
    assert_agrees_with_ledger,
    by_phase,
    scenario,
)


@pytest.mark.parametrize("route", MAIN_ROUTES)
def test_arrays_are_estimated_from_their_elements(record, route):
    run = record(*scenario(route, "arrays"), env=MACHINE)

    assert_agrees_with_ledger(run)
    sizes = {
        "line": 100 * 4 * 2,
        "volume": 10 * 20 * 30 * 2 * 4,
        "sparse": 0,
        "deferred": 0,
        "levels": 64 + 8 + 2,
        "too_many_levels": 64 + 8 + 2 + 1,
        "no_levels": 64,
        "layers": 4 * (16 + 4 + 2),
        "cubemap": 6 * (16 + 4) * 2,
    }
    assert by_phase(run, "cuda0.used") == {phase: (0, size, 0) for phase, size in sizes.items()}
    assert "cuda_array_estimate" in run.warning_codes
    assert approximate(run) == {"cuda0.driver", "cuda0.used"}
