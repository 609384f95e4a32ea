"""A request that the driver has no room for is reported with its size, and counts in no series."""

import pytest
from cuda_support import MACHINE, MAIN_ROUTES, assert_exact, scenario

GIB = 1 << 30


@pytest.mark.parametrize("route", MAIN_ROUTES)
def test_each_familys_failures_are_listed(record, route):
    run = record(*scenario(route, "out_of_memory"), env=MACHINE)

    assert_exact(run)
    failures = run.main["failed_allocations"]
    assert [(failure["phase"], failure["series"], failure["bytes"]) for failure in failures] == [
        (None, "cuda0.driver", GIB),
        ("plain", "cuda0.driver", GIB + 1),
        ("managed", "cuda0.managed", 2_000 * GIB),
        ("pinned", "host.pinned", 3_000 * GIB),
        ("pool", "cuda1.driver", GIB + 2),
        ("pool", "cuda0.driver", GIB + 3),
        ("physical", "cuda1.driver", 2 * GIB),
        ("physical", "host.pinned", 4_000 * GIB),
        ("array", "cuda0.driver", 4 * GIB),
        ("graph", "cuda0.driver", 3 * GIB),
        ("upload", "cuda1.driver", 5 * GIB),
    ]
    assert run.main["failed_allocation_count"] == len(failures)
    assert run.main["peaks"]["cuda0.driver"] == 1_000
