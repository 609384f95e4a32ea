"""The counters of a TPU, where there is nothing to interpose.

Only a runtime that the program has already started is asked, and no counter is reset.
"""

from __future__ import annotations

import contextlib
import sys
from dataclasses import dataclass

from truepeak.live import Figures


@dataclass(frozen=True)
class Counters:
    """One device at one moment, in bytes. None is a counter that the runtime does not keep."""

    used: int
    lifetime_peak: int | None
    total: int | None


def read() -> dict[str, Counters]:
    """By device, such as `tpu0`. Empty if there is no TPU, or its runtime will not answer."""
    for source in (_of_jax, _of_torch_xla):
        with contextlib.suppress(Exception):
            if found := source():
                return found
    return {}


def between(before: dict[str, Counters], after: dict[str, Counters]) -> dict[str, Figures]:
    """The series `tpuN.used` and `tpuN.free` from one reading to the next."""
    memory = {}
    for device, last in after.items():
        # A runtime that started in between held nothing before.
        first = before.get(device, Counters(0, 0, last.total))
        peak = max(first.used, last.used)
        # The runtime's peak covers its whole life, so it counts only if it changed in between.
        if last.lifetime_peak is not None and last.lifetime_peak != first.lifetime_peak:
            peak = max(peak, last.lifetime_peak)
        memory[f"{device}.used"] = Figures(first.used, peak, last.used, "sampled")
        if last.total is not None:
            start, end = last.total - first.used, last.total - last.used
            memory[f"{device}.free"] = Figures(start, max(start, end), end, "sampled")
    return memory


def _of_jax() -> dict[str, Counters]:
    # Any public way to list the devices would start the backends.
    backend = getattr(sys.modules.get("jax._src.xla_bridge"), "_backends", {}).get("tpu")
    found = {}
    for ordinal, device in enumerate(backend.local_devices() if backend else []):
        if stats := device.memory_stats():
            found[f"tpu{ordinal}"] = _counters(
                stats["bytes_in_use"], stats.get("peak_bytes_in_use"), stats.get("bytes_limit")
            )
    return found


def _of_torch_xla() -> dict[str, Counters]:
    native = getattr(sys.modules.get("torch_xla"), "_XLAC", None)
    if native is None or not native._xla_runtime_is_initialized():
        return {}
    if sys.modules["torch_xla.runtime"].device_type() != "TPU":
        return {}
    device = native._xla_get_default_device()
    info = sys.modules["torch_xla.core.xla_model"].get_memory_info(device)
    counters = _counters(info["bytes_used"], info.get("peak_bytes_used"), info.get("bytes_limit"))
    return {f"tpu{device.rpartition(':')[2]}": counters}


def _counters(used: int, lifetime_peak: int | None, total: int | None) -> Counters:
    """A runtime answers 0 or -1 for a counter that it does not keep."""
    return Counters(
        used,
        lifetime_peak if lifetime_peak is not None and lifetime_peak >= used else None,
        total if total is not None and total > 0 else None,
    )
