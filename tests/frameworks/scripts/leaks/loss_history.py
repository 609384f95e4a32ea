"""A running total of losses keeps every step's autograd graph, which is made of small blocks."""

import ctypes
import sys

import torch


class Mallinfo(ctypes.Structure):
    _fields_ = [
        (name, ctypes.c_size_t)
        for name in ["arena", "a", "b", "c", "mapped", "d", "e", "used", "free", "f"]
    ]


libc = ctypes.CDLL(None)
libc.mallinfo2.restype = Mallinfo


def levels():
    info = libc.mallinfo2()
    with open("/proc/self/statm") as statm:
        return info.used + info.mapped, int(statm.read().split()[1]) * 4096


STEPS = 2000
layers = [module for _ in range(4) for module in (torch.nn.Linear(32, 32), torch.nn.ReLU())]
model = torch.nn.Sequential(*layers)
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
inputs = torch.randn(16, 32)
total = 0
for step in range(STEPS):
    optimizer.zero_grad()
    loss = model(inputs).square().mean()
    loss.backward()
    optimizer.step()
    if "fixed" in sys.argv:
        loss = loss.item()
    total += loss  # culprit
    if step == STEPS // 2:
        before = levels()
heap, rss = (
    (now - then) / (STEPS - 1 - STEPS // 2) / 1024
    for now, then in zip(levels(), before, strict=True)
)
print(f"truth: malloc grows {heap:.1f} KiB a step, RSS {rss:.1f} KiB a step")
