"""Builds models in many ways, and prints the path that PyTorch gives each layer that allocates."""

import copy
import gc
import itertools
import json
import pickle
import sys

import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

DEVICE = sys.argv[1]
# Under 1 MiB, where PyTorch's pool rounds only to 512 bytes.
sizes = itertools.count(1 << 18, 1 << 10)
kept, expected = [], {}


def keep():
    kept.append(torch.empty(next(sizes), dtype=torch.uint8, device=DEVICE))
    return kept[-1].numel()


class Keeps(torch.autograd.Function):
    @staticmethod
    def forward(context, x, path):
        context.path = path
        return x.clone()

    @staticmethod
    def backward(context, gradient):
        if context.path == "fails":
            raise ValueError
        expected[keep()] = [context.path, "backward"]
        return gradient, None


class Leaf(nn.Module):
    path = "Leaf"

    def forward(self, x):
        expected[keep()] = [self.path, "backward" if recomputing else "forward"]
        return Keeps.apply(x, self.path).sin()


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        block = nn.Sequential(Leaf(), nn.Sequential(Leaf()))
        self.blocks = nn.ModuleList(copy.deepcopy(block) for _ in range(3))
        self.heads = nn.ModuleDict({"größe": Leaf()})
        self.again = self.blocks[0]

    def forward(self, x):
        for block in self.blocks[:2]:
            x = block(x)
        return self.heads["größe"](self.again(x))


def run(model, call=None):
    global recomputing
    for path, module in model.named_modules():
        module.path = path or "Leaf"
    recomputing = False
    loss = (call or model)(torch.ones(4, device=DEVICE, requires_grad=True)).sum()
    recomputing = True
    loss.backward()


run(Net())
if hasattr(torch.jit, "script"):
    nn.Sequential(torch.jit.script(nn.Sequential(nn.Linear(1, 1))))
run(pickle.loads(pickle.dumps(Net())))
run(nn.Sequential(nn.Identity(), Net()))

edited = Net()
edited.blocks.insert(1, Leaf())
del edited.blocks[1]
edited.blocks[1].insert(0, Leaf())
edited.heads["größe"] = nn.Sequential(edited.heads["größe"])
run(edited)
run(edited, lambda x: checkpoint(edited, x, use_reentrant=False))

swapped = nn.Sequential(Leaf(), nn.Sequential(Leaf()))
swapped[0], swapped[1] = swapped[1], swapped[0]
run(swapped)

base, transferred = Net(), Net()
transferred.blocks[1] = nn.Sequential(*list(base.blocks.children())[1:])
run(transferred)

# These take the addresses of layers that had paths.
edited = None
gc.collect()
for lone in [Leaf() for _ in range(20)]:
    run(lone)


class Hungry(torch.optim.Optimizer):
    def step(self, closure):
        closure()
        expected[keep()] = [None, "optimizer"]


def compute_loss():
    run(lone)
    expected[keep()] = [None, None]
    return 0.0


# As Lightning does, these run the model inside the optimizer's step.
weights = [torch.zeros(1, requires_grad=True)]
Hungry(weights, {}).step(compute_loss)
torch.optim.SGD(weights, lr=0.1).step(compute_loss)
torch.optim.LBFGS(weights).step(compute_loss)

try:
    Keeps.apply(torch.ones(1, device=DEVICE, requires_grad=True), "fails").backward()
except ValueError:
    expected[keep()] = [None, None]

torch.empty(500 << 20, dtype=torch.uint8, device=DEVICE)
json.dump(expected, sys.stdout)
