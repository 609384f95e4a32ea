"""Stream-ordered allocation. The simulated driver's pools grow by chunks of 32 MiB."""

import pytest
from cuda_support import MACHINE, MAIN_ROUTES, assert_exact, by_phase, scenario

from harness import MIB

pytestmark = pytest.mark.parametrize("route", MAIN_ROUTES)

CHUNK = 32 * MIB


def test_a_free_lowers_used_and_only_a_later_call_lowers_reserved(record, route):
    run = record(*scenario(route, "pool_lifecycle"), env=MACHINE)

    assert_exact(run)
    assert by_phase(run, "cuda0.used")["freed"] == (1_000, 1_000 + 40 * MIB, 1_000)
    assert by_phase(run, "cuda0.allocated")["freed"] == (0, 40 * MIB, 0)
    assert by_phase(run, "cuda0.driver")["freed"] == (1_000, 1_000 + 2 * CHUNK, 1_000 + 2 * CHUNK)
    assert by_phase(run, "cuda0.reserved") == {
        "freed": (0, 2 * CHUNK, 2 * CHUNK),
        "stream_synchronize": (2 * CHUNK, 2 * CHUNK, 0),
        "event_synchronize": (0, 2 * CHUNK, 0),
        "context_synchronize": (0, 2 * CHUNK, 0),
        "context_synchronize_v2": (0, 2 * CHUNK, 0),
        "per_thread": (0, 2 * CHUNK, 0),
        "threshold": (0, 2 * CHUNK, CHUNK),
        "plain_free": (CHUNK, CHUNK, CHUNK),
        "trim": (CHUNK, CHUNK, 0),
        "trim_after_a_refused_destroy": (0, 2 * CHUNK, 0),
        "destroyed_while_in_use": (CHUNK, CHUNK, CHUNK),
        "last_block_of_destroyed_pool": (CHUNK, CHUNK, 0),
        "destroyed_while_empty": (0, CHUNK, 0),
    }


def test_a_block_counts_where_its_pool_is_whatever_context_is_current(record, route):
    run = record(*scenario(route, "pool_places"), env=MACHINE)

    assert_exact(run)
    on_device_1 = by_phase(run, "cuda1.used")
    assert on_device_1["stream_of_another_device"] == (0, 1_000, 1_000)
    assert on_device_1["pool_of_another_device"] == (1_000, 1_200, 1_200)
    assert on_device_1["no_context"] == (1_200, 1_200 + 40 * MIB, 1_200)
    assert run.main["peaks"]["cuda0.used"] == 30
    pinned = by_phase(run, "host.pinned")
    assert pinned["created_on_the_host"] == (0, 2 * CHUNK, 0)
    assert pinned["default_of_the_host"] == (0, CHUNK, CHUNK)


def test_a_pool_of_managed_memory_counts_only_as_managed(record, route):
    run = record(*scenario(route, "managed_pool"), env=MACHINE)

    assert_exact(run)
    assert by_phase(run, "cuda1.managed") == {"managed_pool": (0, 2 * CHUNK, CHUNK)}
    assert run.main["peaks"]["cuda1.driver"] == run.main["peaks"]["cuda1.used"] == 0
