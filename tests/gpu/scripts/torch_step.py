"""usage: torch_step.py STEPS

Trains transformers, and prints the mean time of a step of each after a warm-up. The large one, of
75 million parameters, keeps the GPU busy. The small one waits for the host, where the recorder
works, and so is the worse case. The replayed one is the small one as a CUDA graph.
"""

import json
import sys
import time
from collections.abc import Callable

import torch


def training_step(width: int, length: int, capturable: bool = False) -> Callable[[], None]:
    with torch.device("cuda"):
        layers = [
            torch.nn.TransformerEncoderLayer(width, width // 64, 4 * width, batch_first=True)
            for _ in range(6)
        ]
        batch = torch.randn(16, length, width)
    model = torch.nn.Sequential(*layers)
    optimizer = torch.optim.AdamW(model.parameters(), capturable=capturable)

    def step() -> None:
        with torch.autocast("cuda", cache_enabled=not capturable):
            loss = model(batch).square().mean()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()

    return step


def as_a_graph(step: Callable[[], None]) -> Callable[[], None]:
    torch.cuda.synchronize()
    # PyTorch asks for a warm-up on a side stream.
    with torch.cuda.stream(torch.cuda.Stream()):
        step()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step()
    return graph.replay


def mean_seconds(step: Callable[[], None], count: int) -> float:
    for repeats in (1 + count // 10, count):
        start = time.perf_counter()
        for _ in range(repeats):
            step()
        torch.cuda.synchronize()
    return (time.perf_counter() - start) / count


steps = int(sys.argv[1])
seconds = {
    "large": mean_seconds(training_step(1024, 512), steps),
    "small": mean_seconds(training_step(128, 16), steps),
}
# The graph works on this step's tensors, which must stay alive.
captured = training_step(128, 16, capturable=True)
seconds["replayed"] = mean_seconds(as_a_graph(captured), steps)
print(json.dumps(seconds))
