"""usage: reduce_overhead.py inductor|cudagraphs

Trains a model that torch.compile runs as CUDA graphs. Both backends use the same graph trees, but
only the first needs Triton. It prints which steps captured a graph, and which only replayed.
"""

import collections
import sys

import torch
import torch_figures
from torch import nn

BATCH_SIZE = 16384
WIDTH = 4096
STEPS = 6

calls = collections.Counter()


def count_calls_of(name):
    original = getattr(torch.cuda.CUDAGraph, name)

    def counted(*args, **kwargs):
        calls[name] += 1
        return original(*args, **kwargs)

    setattr(torch.cuda.CUDAGraph, name, counted)


count_calls_of("capture_begin")
count_calls_of("replay")
with torch.device("cuda"):
    model = nn.Sequential(nn.Linear(64, WIDTH), nn.GELU(), nn.Linear(WIDTH, 16))
    batch = torch.randn(BATCH_SIZE, 64)
options = {"mode": "reduce-overhead"} if sys.argv[1] == "inductor" else {"backend": "cudagraphs"}
compiled = torch.compile(model, **options)
optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)

captures, replays = [], []
for index in range(STEPS):
    calls.clear()
    with torch_figures.step("train"):
        torch.compiler.cudagraph_mark_step_begin()
        compiled(batch).square().mean().backward()
        optimizer.step()
        optimizer.zero_grad()
    if calls["capture_begin"]:
        captures.append(index)
    elif calls["replay"]:
        replays.append(index)
torch_figures.tell(
    captures=captures,
    replays=replays,
    activation_bytes=4 * BATCH_SIZE * WIDTH,
)
