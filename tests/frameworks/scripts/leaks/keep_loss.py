"""Each loss is kept with its autograd graph: 512 B on the GPU, and small blocks on the host."""

import torch

model = torch.nn.Sequential(*[torch.nn.Linear(64, 64) for _ in range(40)]).cuda()
opt = torch.optim.SGD(model.parameters(), 0.1)
losses = []
for _ in range(20):
    loss = model(torch.ones(8, 64, device="cuda")).sum()  # culprit
    loss.backward()
    opt.step()
    opt.zero_grad()
    losses.append(loss)
