"""Prints how long NVML's calls take, and how long they hold up another thread's driver calls."""

import json
import statistics
import threading
import time
from collections.abc import Callable
from ctypes import c_size_t
from functools import partial

from bindings import Card, Device, call, unsupported

SECONDS_EACH = 0.3


def latency(work: Callable[[], object]) -> dict[str, object]:
    times_us, end = [], time.perf_counter() + SECONDS_EACH
    while (start := time.perf_counter()) < end:
        try:
            work()
        except OSError as error:
            return {"error": str(error)}
        times_us.append(1e6 * (time.perf_counter() - start))
    return {
        "count": len(times_us),
        "first_us": times_us[0],
        "median_us": statistics.median(times_us),
        "p99_us": sorted(times_us)[len(times_us) * 99 // 100],
        "max_us": max(times_us),
    }


def beside(other_work: Callable[[], object], work: Callable[[], object]) -> dict[str, object]:
    done = threading.Event()

    def repeat() -> None:
        # The pause leaves Python's own lock free, so that only the driver's can be in the way.
        while not done.wait(0.005):
            other_work()

    other = threading.Thread(target=repeat)
    other.start()
    try:
        return latency(work)
    finally:
        done.set()
        other.join()


device = Device()
device.make_current()
block = device.allocate(1 << 20)
opening = time.perf_counter()
try:
    card = Card(device)
except OSError as error:
    unsupported(f"NVML cannot be used: {error}")
start_us = 1e6 * (time.perf_counter() - opening)

nvml_calls = {"MemoryInfo": card.used_bytes} | {
    f"{kind}RunningProcesses": partial(card.bytes_by_pid, kind)
    for kind in ("Compute", "MPSCompute", "Graphics")
    if hasattr(card.nvml, f"nvmlDeviceGet{kind}RunningProcesses_v3")
}
driver_calls = {
    "launch": lambda: call(device.cuda, "cuMemsetD8Async", block, 0, c_size_t(1), None),
    "allocation": lambda: call(device.cuda, "cuMemFree_v2", device.allocate(4 << 20)),
}
nvml = {name: latency(work) for name, work in nvml_calls.items()}
driver = {
    name: {"alone": latency(work), "beside_nvml": beside(card.bytes_by_pid, work)}
    for name, work in driver_calls.items()
}
print(json.dumps({"start_us": start_us, "nvml": nvml, "driver": driver}))
