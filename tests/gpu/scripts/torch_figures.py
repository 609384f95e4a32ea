"""Prints PyTorch's counters of the first device, as tests/frameworks/scripts/counters.py does."""

import contextlib
import gc
import json

import counters
import torch

# A collection could free a tensor between a step's end and the reading of the counters.
gc.disable()


def begin() -> None:
    torch.cuda.reset_peak_memory_stats()


def report(phase: str) -> None:
    peaks = {
        "cuda0.allocated": torch.cuda.max_memory_allocated(),
        "cuda0.reserved": torch.cuda.max_memory_reserved(),
    }
    ends = {
        "cuda0.allocated": torch.cuda.memory_allocated(),
        "cuda0.reserved": torch.cuda.memory_reserved(),
    }
    counters.report(phase, peaks, ends)


@contextlib.contextmanager
def step(phase: str):
    begin()
    with counters.step(phase):
        yield
        torch.cuda.synchronize()
    report(phase)


def tell(**facts: object) -> None:
    """Prints a line that is no step."""
    print(json.dumps(facts), flush=True)
