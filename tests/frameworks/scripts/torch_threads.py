"""Allocates on PyTorch's inter-op and intra-op threads, and fails in a backward pass."""

import contextlib

import torch
from torch.jit._async import fork, wait
from torch.jit._script import script

import truepeak


def block(mib: int):
    return torch.empty([mib << 18])


def forked(mib: int):
    return wait(fork(block, mib))


def fail(gradient):
    raise ValueError


torch.set_num_threads(2)
kept = []
for name, mib in [("first fork", 8), ("second fork", 16)]:
    with truepeak.scope(name):
        kept.append(script(forked)(mib))

rows = torch.zeros(2, 4 << 20, dtype=torch.uint8)
with truepeak.scope("loop"):
    # Each thread copies its row, with indexes, to 64 MiB of the heap.
    rows.topk(1)

with truepeak.scope("forward"):
    result = torch.ones(1, requires_grad=True) * 2
result.register_hook(fail)
with contextlib.suppress(ValueError):
    result.backward()
kept.append(block(32))
