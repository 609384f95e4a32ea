"""Trains a compiled model on the CPU, for which Inductor runs a C++ compiler."""

import torch
from torch import nn


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.up = nn.Linear(256, 1024)
        self.down = nn.Linear(1024, 256)

    def forward(self, x):
        return x + self.down(torch.nn.functional.gelu(self.up(x)))


model = nn.Sequential(Block(), Block())
opt = torch.optim.AdamW(model.parameters())
model = torch.compile(model)
for _ in range(6):
    loss = model(torch.randn(2048, 256)).square().mean()
    loss.backward()
    opt.step()
    opt.zero_grad()
