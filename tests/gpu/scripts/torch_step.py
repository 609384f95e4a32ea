"""usage: torch_step.py STEPS

Trains two transformers, and prints the mean time of a step of each after a warm-up. The large one,
of 75 million parameters, keeps the GPU busy. The small one waits for the host, where the recorder
works, and so is the worse case.
"""

import json
import sys
import time

import torch


def step_seconds(width: int, length: int, steps: int) -> float:
    with torch.device("cuda"):
        layers = [
            torch.nn.TransformerEncoderLayer(width, width // 64, 4 * width, batch_first=True)
            for _ in range(6)
        ]
        batch = torch.randn(16, length, width)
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
    return seconds_to_train(steps) / steps


steps = int(sys.argv[1])
print(json.dumps({"large": step_seconds(1024, 512, steps), "small": step_seconds(128, 16, steps)}))
