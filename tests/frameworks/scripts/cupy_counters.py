"""Takes CuPy's default pool down its paths, on up to two devices. It compiles no kernel."""

import concurrent.futures
import contextlib
import ctypes
import gc
import threading

import counters

EARLY_THREAD = concurrent.futures.ThreadPoolExecutor(1)
EARLY_THREAD.submit(int).result()

import cupy  # noqa: E402 - that thread is older than the import.

MIB = 1 << 20
POOL = cupy.get_default_memory_pool()
DEVICES = range(min(cupy.cuda.runtime.getDeviceCount(), 2))
LIBC = ctypes.CDLL(None)
peaks = {}


def levels():
    found = {}
    for device in DEVICES:
        with cupy.cuda.Device(device):
            found[f"cuda{device}.allocated"] = POOL.used_bytes()
            found[f"cuda{device}.reserved"] = POOL.total_bytes()
    return found


def take(size_bytes):
    """CuPy keeps no peaks, so its counters are read after each block."""
    array = cupy.zeros(size_bytes, "uint8")
    peaks.update({series: max(peaks[series], size) for series, size in levels().items()})
    return array


@contextlib.contextmanager
def step(phase):
    peaks.update(levels())
    with counters.step(phase):
        yield
    counters.report(phase, peaks, levels())


def on_a_native_thread(function, argument=None):
    """Python does not know of such a thread until it asks for the GIL."""
    thread = ctypes.c_ulong()
    assert LIBC.pthread_create(ctypes.byref(thread), None, function, argument) == 0
    assert LIBC.pthread_join(thread, None) == 0


def exported(array):
    """Takes the array over as a consumer of DLPack does. Returns its deleter and the argument."""
    capsule, python = ctypes.py_object(array.__dlpack__()), ctypes.PyDLL(None)
    python.PyCapsule_GetPointer.restype = ctypes.c_void_p
    tensor = python.PyCapsule_GetPointer(capsule, b"dltensor")
    python.PyCapsule_SetName(capsule, b"used_dltensor")
    # A DLManagedTensor has 48 bytes of DLTensor and a pointer before its deleter.
    return ctypes.c_void_p.from_address(tensor + 56), ctypes.c_void_p(tensor)


class Budget(cupy.cuda.MemoryHook):
    """A hook of the program's own."""

    name = "budget"

    def alloc_preprocess(self, device_id, mem_size):
        if mem_size > 100 * MIB:
            raise ValueError("over budget")


kept = []
with step("weights"):
    for device in DEVICES:
        with cupy.cuda.Device(device):
            kept.append(take((8 + device) * MIB + 1))

for batch in (3, 1, 2):
    with step("train"):
        for device in DEVICES:
            with cupy.cuda.Device(device):
                layers = [take(batch * size) for size in (16 * MIB, 1000, 0, 5 * MIB + 7)]
                del layers

with step("another_stream"), cupy.cuda.Stream():
    take(7 * MIB)

with step("early_thread"):
    kept.append(EARLY_THREAD.submit(take, 11 * MIB).result())
    EARLY_THREAD.submit(kept.pop, 0).result()
    EARLY_THREAD.submit(kept.clear).result()

with step("late_thread"):
    thread = threading.Thread(target=lambda: kept.append(take(13 * MIB)))
    thread.start()
    thread.join()

with step("native_thread"):
    on_a_native_thread(ctypes.CFUNCTYPE(None)(lambda: kept.append(take(17 * MIB))))
    on_a_native_thread(*exported(kept.pop(0)))

with step("cycle"):
    cycle = [take(19 * MIB)]
    cycle.append(cycle)
    del cycle
    EARLY_THREAD.submit(gc.collect).result()

with step("own_hook"), Budget():
    with contextlib.suppress(ValueError):
        take(101 * MIB)
    take(99 * MIB)

with step("free_all_blocks"):
    POOL.free_all_blocks()
    kept.append(take(MIB))

with step("limit"):
    POOL.set_limit(size=512 * MIB)
    with contextlib.suppress(cupy.cuda.memory.OutOfMemoryError):
        take(600 * MIB)
    POOL.set_limit(size=0)

with step("out_of_memory"), contextlib.suppress(cupy.cuda.memory.OutOfMemoryError):
    take(1 << 40)
