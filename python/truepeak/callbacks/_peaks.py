"""The peaks that the callbacks log, and the ends of their names."""

from __future__ import annotations

from truepeak.callbacks._meter import Reading, advise
from truepeak.live import Figures

CUDA, TPU, HOST = NAMES = ("cuda_memory", "tpu_memory_sampled", "host_memory")
GIB = 1 << 30


def peaks_of(reading: Reading) -> dict[str, int]:
    """In bytes. Of several devices, the fullest counts."""
    peaks: dict[str, int] = {}
    for device, used in reading.devices("used").items():
        # It is what max_memory_allocated reads. With caching turned off, it stays at 0.
        allocated = reading.devices("allocated").get(device)
        figures = allocated if allocated and allocated.peak else used
        name = TPU if device.startswith("tpu") else CUDA
        advise_if_approximate(device, figures)
        peaks[name] = max(figures.peak, peaks.get(name, 0))
    if reading.host is not None:
        peaks[HOST] = reading.host.peak
    return peaks


def advise_if_approximate(device: str, figures: Figures) -> None:
    """A metric's name cannot say so, since dashboards depend on it."""
    if device.startswith("cuda") and figures.accuracy == "approximate":
        advise(
            f"MemoryMonitor's figures for {device} are approximate. The warnings of "
            "`truepeak report` say why."
        )
