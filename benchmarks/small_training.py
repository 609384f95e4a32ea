"""A PyTorch loop that is small enough for many steps. Its batches vary, and so do its peaks."""

import random
import sys

import torch

WIDTH = 256


def main() -> None:
    random.seed(0)
    torch.set_num_threads(1)
    layers = [torch.nn.Linear(WIDTH, WIDTH), torch.nn.ReLU(), torch.nn.Linear(WIDTH, 1)]
    model = torch.nn.Sequential(*layers).cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
    for _ in range(int(sys.argv[1])):
        batch = torch.zeros(random.randrange(64, 512), WIDTH).cuda()
        optimizer.zero_grad()
        model(batch).mean().backward()
        optimizer.step()


if __name__ == "__main__":
    main()
