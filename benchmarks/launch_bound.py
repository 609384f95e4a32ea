"""A PyTorch loop of many tiny layers, whose time goes into launching kernels.

It prints the microseconds of CPU that a step took, on all threads.
"""

import argparse
import time

import torch

WIDTH, BLOCKS = 64, 16
WARMUP_STEPS, STEPS = 50, 1500


def block() -> torch.nn.Module:
    layers = [torch.nn.Linear(WIDTH, WIDTH), torch.nn.LayerNorm(WIDTH), torch.nn.GELU()]
    return torch.nn.Sequential(*layers)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--record-history", action="store_true")
    options = parser.parse_args()

    torch.set_num_threads(1)
    model = torch.nn.Sequential(*(block() for _ in range(BLOCKS))).cuda()
    optimizer = torch.optim.Adam(model.parameters())
    batch = torch.zeros(8, WIDTH, device="cuda")
    if options.record_history:
        torch.cuda.memory._record_memory_history(stacks="python")
    for step in range(WARMUP_STEPS + STEPS):
        if step == WARMUP_STEPS:
            start = time.process_time()
        optimizer.zero_grad()
        model(batch).mean().backward()
        optimizer.step()
    print(1e6 * (time.process_time() - start) / STEPS)


if __name__ == "__main__":
    main()
