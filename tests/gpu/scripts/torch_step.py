"""usage: torch_step.py STEPS

Trains a transformer of 75 million parameters, and prints the mean time of a step after a warm-up.
"""

import json
import sys
import time

import torch

steps = int(sys.argv[1])
with torch.device("cuda"):
    layers = [torch.nn.TransformerEncoderLayer(1024, 16, 4096, batch_first=True) for _ in range(6)]
    batch = torch.randn(16, 256, 1024)
model = torch.nn.Sequential(*layers)
optimizer = torch.optim.AdamW(model.parameters())


def seconds_to_train(count: int) -> float:
    start = time.perf_counter()
    for _ in range(count):
        with torch.autocast("cuda"):
            loss = model(batch).square().mean()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    torch.cuda.synchronize()
    return time.perf_counter() - start


seconds_to_train(1 + steps // 10)
print(json.dumps({"step_seconds": seconds_to_train(steps) / steps}))
