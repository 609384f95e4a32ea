"""Trains on batches from DataLoader workers that are forked after CUDA has started."""

import os

import torch
import torch_figures

WORKERS = 2
EPOCHS = 2
BATCH_SIZE = 64
WIDTH = 16384


class Samples(torch.utils.data.Dataset):
    def __len__(self):
        return 2 * WORKERS * BATCH_SIZE

    def __getitem__(self, index):
        return torch.full((WIDTH,), float(index)), os.getpid()


model = torch.nn.Linear(WIDTH, 64, device="cuda")
optimizer = torch.optim.SGD(model.parameters(), lr=0)
loader = torch.utils.data.DataLoader(
    Samples(), BATCH_SIZE, num_workers=WORKERS, pin_memory=True, multiprocessing_context="fork"
)
worker_pids = set()
# Each epoch forks new workers, the later ones from a process that has run kernels.
for _ in range(EPOCHS):
    for batch, pids in loader:
        worker_pids.update(pids.tolist())
        with torch_figures.step("train"):
            optimizer.zero_grad()
            model(batch.cuda(non_blocking=True)).sum().backward()
            optimizer.step()
assert len(worker_pids) == WORKERS * EPOCHS
torch_figures.tell(worker_pids=sorted(worker_pids), batch_bytes=batch.nbytes)
