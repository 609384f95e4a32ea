"""Trains a compiled model, and prints what the compiler did."""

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
print(json.dumps({name: counters[name] for name in ("frames", "stats", "graph_break")}))
