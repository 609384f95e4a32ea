"""Takes RMM's pools down their paths on two devices, and prints RMM's own counters."""

import contextlib
import ctypes
import threading
from pathlib import Path

import counters
import cupy
import rmm
from rmm.allocators.cupy import rmm_cupy_allocator

MIB = 1 << 20
DEVICES = [0, 1]

rmm.reinitialize(pool_allocator=True, initial_pool_size=64 * MIB, devices=DEVICES)
pools = [rmm.mr.get_per_device_resource(device) for device in DEVICES]
statistics = [rmm.mr.StatisticsResourceAdaptor(pool) for pool in pools]
for device in DEVICES:
    rmm.mr.set_per_device_resource(device, statistics[device])


@contextlib.contextmanager
def step(phase):
    starts = [one.push_counters().current_bytes for one in statistics]
    with counters.step(phase):
        yield
    peaks, ends = {}, {}
    for device, start in enumerate(starts):
        change = statistics[device].pop_counters()
        peaks[f"cuda{device}.allocated"] = start + change.peak_bytes
        ends[f"cuda{device}.allocated"] = start + change.current_bytes
        # The pool never shrinks.
        reserved = f"cuda{device}.reserved"
        peaks[reserved] = ends[reserved] = pools[device].pool_size()
    counters.report(phase, peaks, ends)


def take(size_bytes):
    return rmm.DeviceBuffer(size=size_bytes)


with step("untouched"):
    pass

with step("weights"):
    kept = [take(8 * MIB + 1)]

for batch in (3, 1, 9):
    with step("train"):
        for device in DEVICES:
            with cupy.cuda.Device(device):
                layers = [take(batch * size) for size in (16 * MIB, 1000, 0, 5 * MIB + 7)]
                del layers

with step("thread"):
    thread = threading.Thread(target=lambda: kept.append(take(11 * MIB)) or kept.pop(0))
    thread.start()
    thread.join()

with step("cupy"), cupy.cuda.using_allocator(rmm_cupy_allocator):
    cupy.empty(13 * MIB, "uint8")
    kept.append(cupy.empty(MIB, "uint8"))

with step("pytorch"):
    # The C++ functions that PyTorch's pluggable allocator calls.
    library = ctypes.CDLL(Path(rmm.__file__).parent / "librmm" / "_torch_allocator.so")
    library.allocate.restype = ctypes.c_void_p
    size = ctypes.c_size_t(17 * MIB)
    library.deallocate(ctypes.c_void_p(library.allocate(size, 0, None)), size, 0, None)
    library.allocate(size, 0, None)

with step("out_of_memory"), cupy.cuda.Device(1), contextlib.suppress(MemoryError):
    take(1 << 40)
