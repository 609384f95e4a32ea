"""Series are named for the ordinals that a process sees; the report says which cards those are."""

import pytest
from cuda_support import MACHINE, MAIN_ROUTES, assert_agrees_with_ledger, scenario

pytestmark = pytest.mark.parametrize("route", MAIN_ROUTES)


def uuid(card):
    return f"GPU-c0da5130-0123-4567-89ab-cdef{card:08x}"


def devices(run):
    return [(device["ordinal"], device["uuid"]) for device in run.main["devices"]]


@pytest.mark.parametrize("name", ["every_kind", "pool_places", "mappings"])
def test_devices_are_listed_with_their_uuids(record, name, route):
    run = record(*scenario(route, name), env=MACHINE)

    assert devices(run) == [(0, uuid(0)), (1, uuid(1))]


def test_a_device_that_was_never_used_has_no_series(record, route):
    run = record(*scenario(route, "pool_lifecycle"), env=MACHINE)

    assert devices(run) == [(0, uuid(0))]
    assert not [series for series in run.report["series"] if series.startswith("cuda1")]


@pytest.mark.parametrize("selection", ["2,0", f"{uuid(2)},0"])
def test_series_follow_the_visible_ordinals_and_uuids_follow_the_cards(record, selection, route):
    env = MACHINE | {"CUDASIM_DEVICE_COUNT": 3, "CUDA_VISIBLE_DEVICES": selection}

    run = record(*scenario(route, "random", 100), env=env)

    assert_agrees_with_ledger(run)
    assert devices(run) == [(0, uuid(2)), (1, uuid(0))]
