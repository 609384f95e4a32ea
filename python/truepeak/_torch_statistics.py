"""Samples the figures that PyTorch's CUDA allocator keeps but sends no event for."""

from __future__ import annotations

import atexit
import contextlib
import sys
import time
from types import ModuleType

from truepeak import _recorder

_INTERVAL_SECONDS = 0.1
_next_due = 0.0


def sample_if_due() -> None:
    global _next_due
    if time.monotonic() >= _next_due and sample():
        _next_due = time.monotonic() + _INTERVAL_SECONDS


@atexit.register
def sample() -> bool:
    """Returns whether there was anything to read. It never starts CUDA, and resets nothing."""
    cuda = sys.modules.get("torch.cuda")
    with contextlib.suppress(Exception):
        if cuda and cuda.is_initialized() and _recorder.is_recording():
            return _sample_devices(cuda)
    return False


def _sample_devices(cuda: ModuleType) -> bool:
    # Only the native allocator keeps these figures. The other backends answer 0.
    if cuda.get_allocator_backend() != "native":
        return False
    found = False
    for ordinal in range(cuda.device_count()):
        figures = cuda.memory_stats_as_nested_dict(ordinal)
        reserved = figures["reserved_bytes"]["all"]
        if reserved["peak"] or reserved["allocated"]:
            found = True
            _recorder.torch_sample(
                ordinal,
                active_bytes=figures["active_bytes"]["all"]["current"],
                inactive_bytes=figures["inactive_split_bytes"]["all"]["current"],
                retries=figures["num_alloc_retries"],
            )
    return found
