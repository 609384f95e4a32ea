"""Serves two PyTorch models from one GPU, each in a scope."""

import argparse

import http_front
import torch

import truepeak

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--port", type=int, default=8000)
options = parser.parse_args()

models, loaded_bytes = {}, {}
for name, width in [("ranker", 1024), ("encoder", 2048)]:
    before = torch.cuda.memory_allocated()
    with truepeak.scope(name), torch.device("cuda"):
        models[name] = torch.nn.Sequential(
            torch.nn.Linear(16, width),
            torch.nn.ReLU(),
            torch.nn.Linear(width, width),
            torch.nn.ReLU(),
            torch.nn.Linear(width, 1),
        )
    loaded_bytes[name] = torch.cuda.memory_allocated() - before


def predict(name: str, batch: int) -> float:
    with truepeak.scope(name), torch.inference_mode():
        return float(models[name](torch.ones(batch, 16, device="cuda")).mean())


def memory() -> object:
    return {
        "current": torch.cuda.memory_allocated(),
        "peak": torch.cuda.max_memory_allocated(),
        "pool": torch.cuda.memory_reserved(),
        "loaded": loaded_bytes,
    }


http_front.serve(options.port, models, predict, memory)
