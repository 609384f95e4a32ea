"""Plain, managed and pinned blocks, against planted sizes and the simulated driver's ledger."""

import pytest
from cuda_support import (
    MACHINE,
    MAIN_ROUTES,
    PROGRAMS,
    ROUTES,
    assert_exact,
    by_phase,
    run_unrecorded,
    scenario,
)

from harness import CUDASIM, TRUEPEAK, report_of


@pytest.mark.parametrize("route", ROUTES)
def test_each_kind_of_allocation_is_counted_once(record, route):
    run = record(*scenario(route, "every_kind"), env=MACHINE)

    assert_exact(run)
    driver = by_phase(run, "cuda0.driver")
    assert driver["spike"] == (1_000, 400_021_001, 20_001)
    assert driver["pitched"] == (20_001, 20_001 + 1_024 * 100, 20_001)
    assert driver["managed"] == driver["pinned"] == driver["other_device"] == (20_001,) * 3
    assert by_phase(run, "cuda0.managed")["managed"] == (0, 5_000_000_303, 303)
    assert by_phase(run, "host.pinned")["pinned"] == (0, 567_000, 60_000)
    assert by_phase(run, "cuda1.driver")["other_device"] == (0, 8_011, 11)
    assert by_phase(run, "cuda1.managed")["other_device"] == (0, 900, 0)


def test_plain_allocations_are_reported_as_exact(record):
    run = record(*scenario("loaded/dlsym", "every_kind"), env=MACHINE)

    for series in ("cuda0.driver", "cuda0.used", "cuda0.managed", "cuda1.driver", "host.pinned"):
        assert run.report["series"][series]["accuracy"] == "exact"
    assert run.main["peaks"]["cuda0.used"] == 400_021_001
    assert run.main["outside_steps"]["startup"]["cuda0.driver"]["peak"] == 1_000


@pytest.mark.parametrize("route", MAIN_ROUTES)
def test_failed_calls_change_nothing(record, route):
    run = record(*scenario(route, "failing_calls"), env=MACHINE)

    assert_exact(run)
    for series, size in {
        "cuda0.driver": 1_000,
        "cuda0.managed": 2_000,
        "host.pinned": 3_000,
    }.items():
        steps = by_phase(run, series)
        assert steps.pop("real_frees") == (size, size, 0)
        assert set(steps.values()) == {(size, size, size)}


@pytest.mark.parametrize("route", MAIN_ROUTES)
def test_a_plain_block_may_be_freed_in_stream_order(record, route):
    run = record(*scenario(route, "freed_in_stream_order"), env=MACHINE)

    assert_exact(run)
    assert by_phase(run, "cuda0.driver") == {"free_async": (0, 1_020, 0)}


def test_cuda_memory_stays_out_of_the_host_series(record):
    run = record(*scenario("loaded/dlsym", "beside_a_host_mapping"), env=MACHINE)

    assert by_phase(run, "cuda0.driver") == {"mapping": (0, 100 << 20, 100 << 20)}
    start, peak, _ = by_phase(run, "host.mapped")["mapping"]
    assert peak - start == 1 << 20
    assert run.main["peaks"]["host.heap"] < 1 << 20


def test_the_simulator_may_wrap_truepeak_itself(tmp_path):
    folder = tmp_path / "run"
    program = (PROGRAMS / "loaded", "dlsym", "every_kind")

    run_unrecorded(CUDASIM, TRUEPEAK, "run", "-q", "-o", folder, "--", *program)

    (process,) = report_of(folder)["processes"]
    assert process["peaks"]["cuda0.used"] == 400_021_001
