"""Trains a compiled model, and prints what the compiler did."""

import copy
import json

import torch
from torch import nn
from torch._dynamo.utils import counters


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(64, 4096), nn.ReLU(), nn.Linear(4096, 4))

    def forward(self, x):
        return nn.Softmax(dim=1)(self.layers[2:](self.layers[:2](x)))


model = Net()
compiled = torch.compile(model, backend="aot_eager", fullgraph=True)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
torch._dynamo.config.error_on_recompile = True
for _ in range(4):
    compiled(torch.ones(4096, 64)).sum().backward()
    optimizer.step()
    # Another model comes and goes between calls.
    Net()
whole = {name: dict(counters[name]) for name in ("frames", "stats", "graph_break")}


@torch.compile(backend="eager")
def builds_models_between_graphs(x):
    layer = nn.TransformerEncoderLayer(64, 1, 8)
    return copy.deepcopy(model).layers(layer(x + 1))


torch._dynamo.config.error_on_recompile = False
builds_models_between_graphs(torch.ones(2, 64))
breaks = sum(counters["graph_break"].values())
print(json.dumps({**whole, "later": [counters["frames"], counters["stats"], breaks]}))
