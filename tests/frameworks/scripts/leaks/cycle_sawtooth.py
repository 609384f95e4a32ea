"""A reference cycle keeps each step's 2 MiB tensor until Python's collector runs."""

import itertools

import torch


class Record:
    def __init__(self, features):
        self.features = features
        self.describe = self.summary  # the cycle

    def summary(self):
        return self.features.shape


model = torch.nn.Linear(256, 256).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
levels = []
try:
    for _ in range(1000):
        batch = torch.ones(2048, 256, device="cuda")
        optimizer.zero_grad()
        output = model(batch)
        output.mean().backward()
        optimizer.step()
        Record(output.detach().clone())  # culprit
        levels.append(torch.cuda.memory_allocated() >> 20)
finally:
    drops = [(i, a, b) for i, (a, b) in enumerate(itertools.pairwise(levels)) if b < a]
    print(
        "truth: steps",
        len(levels),
        "peak",
        torch.cuda.max_memory_allocated() / 2**20,
        "drops",
        drops,
    )
