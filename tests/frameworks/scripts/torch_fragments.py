"""Runs out of memory with enough cached, and prints PyTorch's own view of that moment."""

import json

import torch

MIB = 1 << 20


def take(size_mib):
    return torch.empty(size_mib * MIB, dtype=torch.uint8, device="cuda")


take(900)
kept = [take(100 if index % 2 else 50) for index in range(12)][::2]
try:
    take(400)
finally:
    blocks = [block for segment in torch.cuda.memory_snapshot() for block in segment["blocks"]]
    cached = [block["size"] for block in blocks if block["state"] == "inactive"]
    print(json.dumps([torch.cuda.memory_allocated(), sum(cached), max(cached)]))
