"""Four iterations of each way to drive optimizers. Iteration N makes a spike of 32(N+1) MiB."""

import sys
import warnings

import torch
from torch import nn


class CallsSuper(torch.optim.SGD):
    def step(self, closure=None):
        return super().step(closure)


def train(model, optimizers, forwards=1):
    for iteration in range(4):
        for _ in range(forwards):
            model(torch.ones(2, 4)).sum().backward()
        torch.empty(32 * (iteration + 1) << 20, dtype=torch.uint8)
        for optimizer in optimizers:
            optimizer.step()


def subclass(model):
    torch.optim.SGD(model.parameters())  # has the base class's step run hooks too
    train(model, [CallsSuper(model.parameters())])


def two_optimizers(model):
    train(model, [torch.optim.SGD([model.weight]), torch.optim.Adam([model.bias])])


def accumulation(model):
    train(model, [torch.optim.SGD(model.parameters())], forwards=3)


def spike_before_the_first_forward(model):
    optimizer = torch.optim.SGD(model.parameters())
    torch.empty(512 << 20, dtype=torch.uint8)
    train(model, [optimizer])


def compiled(model):
    graphs = []

    def backend(graph, inputs):
        graphs.append(graph)
        return graph.forward

    optimizer = torch.optim.SGD(model.parameters())
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        train(torch.compile(model, backend=backend, fullgraph=True), [optimizer])
    print(len(graphs), "graphs;", sorted(str(warning.message) for warning in caught))


globals()[sys.argv[1]](nn.Linear(4, 4))
