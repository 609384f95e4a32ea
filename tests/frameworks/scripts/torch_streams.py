"""Frees tensors after record_stream, while that stream is held up, as a prefetcher's may be.

PyTorch's `active_bytes` is what cuda0.used must be.
"""

import contextlib
import ctypes

import counters
import torch

MIB = 1 << 20


def take(size_mib):
    return torch.empty(size_mib * MIB, dtype=torch.uint8, device="cuda")


@contextlib.contextmanager
def step(phase):
    torch.cuda.reset_peak_memory_stats()
    with counters.step(phase):
        yield
    own = torch.cuda.memory_stats()
    peaks, ends = (
        {
            "cuda0.used": own[f"active_bytes.all.{which}"],
            "cuda0.allocated": own[f"allocated_bytes.all.{which}"],
        }
        for which in ("peak", "current")
    )
    counters.report(phase, peaks, ends)


@contextlib.contextmanager
def held_up(stream):
    """The stream waits for a word of pinned memory, which is written when the block ends."""
    word = torch.zeros(1, dtype=torch.int32).pin_memory()
    wait = ctypes.CDLL("libcuda.so.1").cuStreamWaitValue32_v2
    assert wait(ctypes.c_void_p(stream.cuda_stream), ctypes.c_uint64(word.data_ptr()), 1, 0) == 0
    try:
        yield
    finally:
        word.fill_(1)
        stream.synchronize()


side = torch.cuda.Stream()
# Fills the cache, since a request to the driver might wait for the stream that is held up.
take(64), take(64), take(64)
with step("plain"):
    for _ in range(3):
        take(64)
with held_up(side), step("held_up"):
    for _ in range(3):
        take(64).record_stream(side)
# The pool looks at its events only when it is asked for a block.
take(16)
with held_up(side), step("one_held_up"):
    take(64).record_stream(side)
    take(64)
take(16)
with step("caught_up"):
    take(16).record_stream(side)
    side.synchronize()
    take(16)
