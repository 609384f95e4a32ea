"""Trains two models at once, each in a scope, and prints what each should hold of cuda0.allocated.

No tensor that is kept exceeds 1 MiB, so the allocator gives each a block of its very size.
"""

import json
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import torch
from torch.nn.parallel import parallel_apply

import truepeak

KIB = 1 << 10
WIDTHS = {"small": 128, "large": 512}
both = threading.Barrier(len(WIDTHS))


def train(name):
    kept = []

    # Accumulation has no forward call, and runs on the device's autograd thread.
    def keep_a_block(gradient):
        assert threading.get_ident() != caller
        kept.append(torch.empty(WIDTHS[name] * KIB, dtype=torch.uint8, device="cuda"))

    caller = threading.get_ident()
    with truepeak.scope(name):
        model = torch.nn.Linear(256, WIDTHS[name], device="cuda")
        model.weight.register_hook(keep_a_block)
        for _ in range(5):
            both.wait()
            model(torch.ones(64, 256, device="cuda")).sum().backward()
        # As DataParallel does, on threads of its own.
        kept += parallel_apply([torch.neg, torch.neg], [model.bias.detach()] * 2)
    return [*kept, *model.parameters(), *(weight.grad for weight in model.parameters())]


with ThreadPoolExecutor(len(WIDTHS)) as pool:
    tensors = dict(zip(WIDTHS, pool.map(train, WIDTHS), strict=True))
expected = {name: sum(tensor.nbytes for tensor in its) for name, its in tensors.items()}
# Nothing else is left but cuBLAS's workspaces.
expected["(shared)"] = torch.cuda.memory_allocated() - sum(expected.values())
print(json.dumps(expected), flush=True)
os._exit(0)
