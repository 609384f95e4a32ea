"""Targets that come from DataLoader workers are kept, and with them their files in /dev/shm."""

import os

import torch
from torch.utils.data import DataLoader, Dataset


class Masks(Dataset):
    def __len__(self):
        return 8 * 120

    def __getitem__(self, index):
        return torch.ones(16), torch.ones(256, 256)


def shm():
    stat = os.statvfs("/dev/shm")
    return (stat.f_blocks - stat.f_bfree) * stat.f_frsize / 2**20


model = torch.nn.Linear(16, 1)
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
targets = []
start = shm()
for features, masks in DataLoader(Masks(), batch_size=8, num_workers=2):
    optimizer.zero_grad()
    model(features).mean().backward()
    optimizer.step()
    targets.append(masks)  # culprit
print(f"truth: /dev/shm grew {shm() - start:.0f} MiB")
