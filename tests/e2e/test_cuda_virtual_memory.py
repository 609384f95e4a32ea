"""A block of cuMemCreate counts once, until its last reference and its last mapping are gone."""

import pytest
from cuda_support import MACHINE, MAIN_ROUTES, approximate, assert_exact, by_phase, scenario

from harness import MIB

pytestmark = pytest.mark.parametrize("route", MAIN_ROUTES)


def in_mib(steps):
    return {phase: tuple(size / MIB for size in sizes) for phase, sizes in steps.items()}


def test_references_and_mappings_keep_a_block(record, route):
    run = record(*scenario(route, "mappings"), env=MACHINE)

    assert_exact(run)
    assert in_mib(by_phase(run, "cuda0.used")) == {
        "reserve": (0, 0, 0),
        "never_mapped": (0, 2, 0),
        "mapped_twice": (4, 4, 4),
        "nccl_before_the_last_release": (4, 4, 4),
        "nccl_last_release": (4, 4, 0),
        "released_while_mapped": (0, 18, 18),
        "refused": (18, 18, 18),
        "one_unmap_frees_two": (18, 18, 6),
        "retained_after_the_last_release": (6, 6, 6),
        "released_again": (6, 6, 0),
        "elsewhere": (0, 0, 0),
    }
    assert in_mib(by_phase(run, "cuda1.driver"))["elsewhere"] == (0, 10, 2)
    assert in_mib(by_phase(run, "host.pinned"))["elsewhere"] == (0, 20, 4)


def test_a_tile_pool_is_counted_with_a_warning(record, route):
    run = record(*scenario(route, "tile_pool"), env=MACHINE)

    assert in_mib(by_phase(run, "cuda0.driver")) == {"tile_pool": (0, 2, 2)}
    assert "cuda_uncounted" in run.warning_codes
    assert {"cuda0.driver", "cuda0.used"} <= approximate(run)
