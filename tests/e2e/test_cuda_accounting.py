"""The CUDA series against planted sizes and against the simulated driver's own ledger."""

import pytest
from cuda_support import (
    CUDASIM,
    MACHINE,
    MAIN_ROUTES,
    PROGRAMS,
    ROUTES,
    assert_agrees_with_ledger,
    by_phase,
    figures,
    ledger_steps,
    run_unrecorded,
    scenario,
)

from harness import TRUEPEAK, report_of


@pytest.mark.parametrize("route", ROUTES)
def test_each_kind_of_allocation_is_counted_once(record, route):
    run = record(*scenario(route, "every_kind"), env=MACHINE)

    assert_agrees_with_ledger(run)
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
def test_devices_are_listed_with_their_uuids(record, route):
    run = record(*scenario(route, "every_kind"), env=MACHINE)

    assert run.main["devices"] == [
        {"ordinal": 0, "uuid": "GPU-c0da5130-0123-4567-89ab-cdef00000000"},
        {"ordinal": 1, "uuid": "GPU-c0da5130-0123-4567-89ab-cdef00000001"},
    ]


@pytest.mark.parametrize("selection", ["2,0", "GPU-c0da5130-0123-4567-89ab-cdef00000002,0"])
def test_series_follow_the_visible_ordinals_and_uuids_follow_the_cards(record, selection):
    env = MACHINE | {"CUDASIM_DEVICE_COUNT": 3, "CUDA_VISIBLE_DEVICES": selection}

    run = record(*scenario("loaded/dlsym", "every_kind"), env=env)

    assert_agrees_with_ledger(run)
    assert run.main["devices"] == [
        {"ordinal": 0, "uuid": "GPU-c0da5130-0123-4567-89ab-cdef00000002"},
        {"ordinal": 1, "uuid": "GPU-c0da5130-0123-4567-89ab-cdef00000000"},
    ]


@pytest.mark.parametrize(("seed", "route"), list(enumerate(2 * ROUTES)))
def test_random_calls_agree_with_the_ledger(record, seed, route):
    run = record(*scenario(route, "random", f"{seed}:blocks"), env=MACHINE)

    assert_agrees_with_ledger(run)
    steps = ledger_steps(run)
    for series in ("cuda0.driver", "cuda1.driver", "cuda0.managed", "host.pinned"):
        shapes = (figures(step, series) for step in steps)
        assert any(peak > max(start, end) for start, peak, end in shapes), f"{series}: no spike"


@pytest.mark.parametrize(("seed", "route"), list(enumerate(MAIN_ROUTES)))
def test_threads_that_race_for_addresses_agree_with_the_ledger(record, seed, route):
    run = record(*scenario(route, "concurrent", seed), env=MACHINE)

    assert_agrees_with_ledger(run)
    # Two threads on each device; each has a share of 100,000 bytes and ends step N holding N + 1.
    assert [figures(step, "cuda1.driver") for step in run.main["steps"]] == [
        (0, 200_000, 2),
        (2, 200_000, 4),
        (4, 200_000, 6),
    ]


@pytest.mark.parametrize("route", MAIN_ROUTES)
def test_failed_calls_change_nothing(record, route):
    run = record(*scenario(route, "failing_calls"), env=MACHINE)

    assert_agrees_with_ledger(run)
    for series, size in {
        "cuda0.driver": 1_000,
        "cuda0.managed": 2_000,
        "host.pinned": 3_000,
    }.items():
        steps = by_phase(run, series)
        assert steps.pop("real_frees") == (size, size, 0)
        assert set(steps.values()) == {(size, size, size)}


@pytest.mark.parametrize("route", MAIN_ROUTES)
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


def test_a_context_handle_may_come_back_on_another_device(record):
    run = record(*scenario("loaded/dlsym", "reused_context_handle"), env=MACHINE)

    assert by_phase(run, "cuda0.driver") == {"reuse": (0, 1_000, 0)}
    assert by_phase(run, "cuda1.driver") == {"reuse": (0, 20, 20)}


@pytest.mark.parametrize("route", MAIN_ROUTES)
def test_a_plain_block_may_be_freed_in_stream_order(record, route):
    run = record(*scenario(route, "freed_in_stream_order"), env=MACHINE)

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
