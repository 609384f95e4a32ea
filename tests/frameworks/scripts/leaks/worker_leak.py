"""Each of two workers keeps 1 MiB a sample, which is 2 MiB a step in all. LEAK=0 stops that."""

import os

import numpy as np
import torch


class Data(torch.utils.data.Dataset):
    def __init__(self):
        self.cache = {}

    def __len__(self):
        return 2 * 120

    def __getitem__(self, i):
        image = np.ones((512, 512), np.float32)  # culprit
        if os.environ.get("LEAK", "1") == "1":
            self.cache[i] = image
        return torch.from_numpy(image[0].copy())


model = torch.nn.Linear(512, 8)
opt = torch.optim.SGD(model.parameters(), 0.1)
# How far the workers run ahead depends on the machine's load. Here it is at most 2 steps of 120.
for x in torch.utils.data.DataLoader(Data(), batch_size=2, num_workers=2, prefetch_factor=1):
    model(x).sum().backward()
    opt.step()
    opt.zero_grad()
