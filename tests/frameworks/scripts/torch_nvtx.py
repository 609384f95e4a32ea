"""Trains on a GPU with an NVTX range around each iteration, and prints a line of JSON for each.

The line has PyTorch's own peak, and what NVML says to a client other than truepeak.
"""

import ctypes
import json
import os

import torch

ITERATIONS = 4


class ProcessInfo(ctypes.Structure):
    _fields_ = [
        ("pid", ctypes.c_uint),
        ("used_bytes", ctypes.c_uint64),
        ("gpu_instance", ctypes.c_uint),
        ("compute_instance", ctypes.c_uint),
    ]


def nvidia_smi() -> dict[str, int]:
    nvml, card = ctypes.CDLL("libnvidia-ml.so.1"), ctypes.c_void_p()
    processes, count = (ProcessInfo * 8)(), ctypes.c_uint(8)
    total_free_used = (ctypes.c_uint64 * 3)()
    assert nvml.nvmlInit_v2() == 0
    assert nvml.nvmlDeviceGetHandleByIndex_v2(0, ctypes.byref(card)) == 0
    assert nvml.nvmlDeviceGetComputeRunningProcesses_v3(card, ctypes.byref(count), processes) == 0
    assert nvml.nvmlDeviceGetMemoryInfo(card, total_free_used) == 0
    # truepeak's own use of NVML must outlast this.
    assert nvml.nvmlShutdown() == 0
    (own,) = [process for process in processes if process.pid == os.getpid()]
    return {"process": own.used_bytes, "free": total_free_used[1]}


model = torch.nn.Linear(512, 512).cuda()
optimizer = torch.optim.SGD(model.parameters())
for iteration in range(ITERATIONS):
    torch.cuda.reset_peak_memory_stats()
    with torch.cuda.nvtx.range("iteration"):
        # Two optimizer steps, which must not be taken for the program's steps.
        for _ in range(2):
            with torch.cuda.nvtx.range("forward"):
                loss = model(torch.randn(4096 * (iteration + 1), 512, device="cuda")).sum()
            loss.backward()
            optimizer.step()
        if iteration == 2:
            torch.cuda.empty_cache()
    print(json.dumps({"allocated": torch.cuda.max_memory_allocated()} | nvidia_smi()))
    # Between steps, and larger than anything in them.
    torch.empty(1 << 30, dtype=torch.uint8, device="cuda")
