"""NVIDIA's real libcudart ends up holding truepeak's wrappers; cudart_slots.cc has the method."""

from collections import defaultdict

import pytest
from cuda_support import MACHINE, assert_agrees_with_ledger, by_phase, run_unrecorded, simulated

pytestmark = pytest.mark.parametrize("program", ["cudart_static", "cudart_shared"])

# What libcudart calls to take or give up the memory that truepeak counts or warns about.
MUST_BE_WRAPPED = [
    "cuMemAlloc_v2",
    "cuMemAllocPitch_v2",
    "cuMemAllocManaged",
    "cuMemFree_v2",
    "cuMemHostAlloc",
    "cuMemFreeHost",
    "cuMemHostRegister_v2",
    "cuMemHostUnregister",
    "cuMemAllocAsync",
    "cuMemAllocAsync_ptsz",
    "cuDevicePrimaryCtxRelease",
    "cuDevicePrimaryCtxReset",
    "cuGetProcAddress",
    "cuGetProcAddress_v2",
]


def targets(run):
    """Offset of a slot -> "FILE:SYMBOL"."""
    return dict(line.split() for line in run.stdout.splitlines())


def slots_without_truepeak(program):
    """Export -> offsets of the slots in which libcudart keeps the driver's own function."""
    slots = defaultdict(list)
    for offset, target in targets(run_unrecorded(*simulated(program, "find"))).items():
        slots[target.removeprefix("libcuda.so.1:")].append(offset)
    return dict(slots)


def test_libcudart_stores_our_wrappers_in_place_of_the_drivers_functions(record, program):
    slots = slots_without_truepeak(program)
    every_offset = [offset for offsets in slots.values() for offset in offsets]

    held = targets(record(*simulated(program, "read", *every_offset), env=MACHINE))

    for export in MUST_BE_WRAPPED:
        for offset in slots[export]:
            assert held[offset].startswith("libtruepeak.so"), export
    assert {held[offset] for offset in slots["cuGetExportTable"]} == {
        "libcuda.so.1:cuGetExportTable"
    }


def test_a_call_through_libcudarts_pointer_is_recorded_once(record, program):
    slots = slots_without_truepeak(program)

    for allocate, free in zip(slots["cuMemAlloc_v2"], slots["cuMemFree_v2"], strict=True):
        run = record(*simulated(program, "call", allocate, free), env=MACHINE)

        assert by_phase(run, "cuda0.driver") == {"through_cudart": (0, 21_000, 1_000)}
        assert_agrees_with_ledger(run)
