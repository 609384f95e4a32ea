"""Prints what PyTorch has reserved next to the simulated driver's ledger, at several moments."""

import ctypes
import json

import torch
from torch import nn

KIND_DEVICE = 0


class Usage(ctypes.Structure):
    _fields_ = tuple((name, ctypes.c_uint64) for name in ("start", "peak", "current"))


usage = ctypes.CDLL("libcuda.so.1").cudasim_usage
usage.restype = Usage


def report(moment):
    own = [[torch.cuda.max_memory_reserved(d), torch.cuda.memory_reserved(d)] for d in (0, 1)]
    ledger = [[usage(d, KIND_DEVICE).peak, usage(d, KIND_DEVICE).current] for d in (0, 1)]
    print(json.dumps({"moment": moment, "own": own, "ledger": ledger}))


def train(device, model, *shape):
    optimizer = torch.optim.Adam(model.cuda(device).parameters())
    model(torch.randn(shape, device=device)).square().mean().backward()
    optimizer.step()


train(0, nn.TransformerEncoderLayer(128, 4), 64, 8, 128)
train(1, nn.Sequential(nn.Conv2d(3, 16, 3), nn.BatchNorm2d(16)), 32, 3, 64, 64)
report("trained")
torch.empty(1 << 30, dtype=torch.uint8, device=0)
report("cached")
torch.cuda.empty_cache()
report("emptied")
try:
    torch.empty(1 << 35, dtype=torch.uint8, device=0)
except torch.cuda.OutOfMemoryError:
    report("out_of_memory")
