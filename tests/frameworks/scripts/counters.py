"""What the *_counters.py scripts share. Each prints its framework's own figures, a line a step."""

import contextlib
import ctypes
import json

try:
    from truepeak import last_step, step
except ImportError:

    def last_step():
        return None

    def step(phase):
        return contextlib.nullcontext()


__all__ = ["memory_from_the_driver", "report", "step"]


def report(phase, peaks, ends):
    line = {"phase": phase, "peaks": peaks, "ends": ends}
    if told := last_step():
        line["live"] = {series: vars(figures) for series, figures in told.memory.items()}
    print(json.dumps(line), flush=True)


@contextlib.contextmanager
def memory_from_the_driver(size_bytes):
    """A block outside any pool, as NCCL takes, in the calling thread's current context."""
    driver, block = ctypes.CDLL("libcuda.so.1"), ctypes.c_uint64()
    assert driver.cuMemAlloc_v2(ctypes.byref(block), ctypes.c_size_t(size_bytes)) == 0
    yield
    assert driver.cuMemFree_v2(block) == 0
