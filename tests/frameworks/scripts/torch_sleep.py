"""usage: torch_sleep.py LIBRARY

Puts a pool to sleep and wakes it, with tests/cuda_programs/sleeping_allocator.cc as LIBRARY.
PyTorch knows nothing of that, so the figures that this prints come from the tensors' sizes.
"""

import ctypes
import os
import sys

import counters
import torch

MIB = 1 << 20


def take(size_mib):
    return torch.empty(size_mib * MIB, dtype=torch.uint8, device="cuda")


def report(phase, used_mib, reserved_mib):
    ends = {"cuda0.used": used_mib * MIB, "cuda0.reserved": reserved_mib * MIB}
    counters.report(phase, {}, ends)


take(1)
torch.cuda.empty_cache()
library = ctypes.CDLL(sys.argv[1])
allocator = torch.cuda.memory.CUDAPluggableAllocator(sys.argv[1], "TakeSegment", "FreeSegment")
pool = torch.cuda.MemPool(allocator.allocator())
with counters.step("load"), torch.cuda.use_mem_pool(pool):
    weights = take(600)
    # Leaves a segment that is only cached.
    take(200)
report("load", 600, 800)
with counters.step("sleep"):
    library.FallAsleep()
report("sleep", 0, 0)
with counters.step("other_work"):
    take(100)
    torch.cuda.empty_cache()
report("other_work", 0, 0)
with counters.step("wake"):
    library.Wake()
report("wake", 600, 800)
with counters.step("unload"):
    del weights
report("unload", 0, 800)
# PyTorch can crash at exit while a pool outlives its allocator.
os._exit(0)
