"""A validation metric is never reset, so memory rises once an epoch."""

import torch


class Overlap:
    def __init__(self):
        self.seen = []

    def update(self, prediction):
        self.seen.append(prediction.sigmoid())  # culprit


model = torch.nn.Linear(64, 1024)
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
metric = Overlap()
for epoch in range(3):
    for _ in range(50):
        optimizer.zero_grad()
        model(torch.ones(32, 64)).mean().backward()
        optimizer.step()
    with torch.no_grad():
        for _ in range(8):
            metric.update(model(torch.ones(2048, 64)))
    print(f"truth: epoch {epoch}: the metric holds {sum(t.nbytes for t in metric.seen) >> 20} MiB")
