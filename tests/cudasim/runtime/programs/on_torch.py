"""Trains three small models over two devices, and then tries the allocator's rarer paths."""

import ledger
import torch
from torch import nn


def report(moment: str, device: int = 0) -> None:
    allocated, reserved = torch.cuda.memory_allocated(device), torch.cuda.memory_reserved(device)
    ledger.report(moment, device, allocated=allocated, reserved=reserved)


def train(name: str, device: int, model: nn.Module, *shape: int) -> None:
    optimizer = torch.optim.Adam(model.cuda(device).parameters())
    for _ in range(2):
        optimizer.zero_grad()
        model(torch.randn(shape, device=device)).square().mean().backward()
        optimizer.step()
    report(name, device)


train("mlp", 0, nn.Sequential(nn.Linear(512, 4096), nn.ReLU(), nn.Linear(4096, 10)), 256, 512)
train("convnet", 1, nn.Sequential(nn.Conv2d(3, 16, 3), nn.BatchNorm2d(16)), 32, 3, 64, 64)
train("transformer", 0, nn.TransformerEncoderLayer(128, 4), 64, 8, 128)

torch.empty(1 << 30, dtype=torch.uint8, device=0)
report("cached")
torch.cuda.empty_cache()
report("emptied")

try:
    torch.empty(1 << 35, dtype=torch.uint8, device=0)
except RuntimeError as error:
    assert "out of memory" in str(error) or "exceed allowed memory" in str(error), error
    report("out_of_memory")

pinned = torch.arange(1 << 20, dtype=torch.int32).pin_memory()
assert pinned.is_pinned()
assert torch.equal(pinned.cuda(0, non_blocking=True).cuda(1).cpu(), pinned)
report("copied")
