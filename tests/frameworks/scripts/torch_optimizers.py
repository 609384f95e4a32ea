"""usage: torch_optimizers.py CASE...

Four iterations of each way to drive optimizers. Iteration N makes a spike of 32(N+1) MiB.
"""

import sys
import types
import warnings

import forks
import torch
from torch import nn


class CallsSuper(torch.optim.SGD):
    def step(self, closure=None):
        return super().step(closure)


class Homemade(torch.optim.Optimizer):
    """Unlike PyTorch's own, its step can be compiled with no graph break."""

    def __init__(self, parameters):
        super().__init__(parameters, {})

    def step(self):
        for parameter in self.param_groups[0]["params"]:
            parameter.data.sub_(parameter.grad)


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


def compiled_around_a_module(model):
    optimizer = torch.optim.SGD(model.parameters())
    whole = torch.compile(lambda inputs: model(inputs), backend="eager", fullgraph=True)
    train(whole, [optimizer])


def compiled_sequence(model):
    model = nn.Sequential(model, nn.ReLU(), nn.Linear(4, 4))
    optimizer = torch.optim.SGD(model.parameters())
    train(torch.compile(model, backend="eager", fullgraph=True), [optimizer])


def exported(model):
    optimizer = torch.optim.SGD(model.parameters())
    torch.export.export(nn.Sequential(model), (torch.ones(2, 4),), strict=True)
    train(model, [optimizer])


def compiled_step(model, kind=torch.optim.Adam, fullgraph=False):
    optimizer = kind(model.parameters())
    step = torch.compile(lambda: optimizer.step(), backend="eager", fullgraph=fullgraph)
    train(model, [types.SimpleNamespace(step=step)])


def step_in_a_full_graph(model):
    compiled_step(model, Homemade, fullgraph=True)


if len(sys.argv) == 2:
    globals()[sys.argv[1]](nn.Linear(4, 4))
else:
    # Or else each case would import it, with its first optimizer.
    import torch._dynamo

    forks.run_each(sys.argv[1:], lambda case: globals()[case](nn.Linear(4, 4)))
