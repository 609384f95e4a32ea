"""usage: torch_counters.py [mlp|convnet|transformer]...

Trains the models, on every device in turn, then takes the allocator down its rarer paths.
That fills the card, unless COUNTERS_ROOM_BYTES says how much of it may be taken.
"""

import contextlib
import gc
import os
import sys

import counters
import torch
from torch import nn

DEVICES = range(min(torch.cuda.device_count(), 2))
MODELS = {
    "mlp": (lambda: nn.Sequential(nn.Linear(512, 4096), nn.ReLU(), nn.Linear(4096, 10)), (512,)),
    "convnet": (
        lambda: nn.Sequential(
            nn.Conv2d(3, 16, 3), nn.BatchNorm2d(16), nn.ReLU(), nn.MaxPool2d(2), nn.Conv2d(16, 8, 3)
        ),
        (3, 64, 64),
    ),
    "transformer": (lambda: nn.TransformerEncoderLayer(128, 4, batch_first=True), (64, 128)),
}


@contextlib.contextmanager
def step(phase):
    for device in DEVICES:
        torch.cuda.reset_peak_memory_stats(device)
    with counters.step(phase):
        yield
        # On a GPU the step's work, and with it the frees of the driver's pool, may still be queued.
        for device in DEVICES:
            torch.cuda.synchronize(device)
    peaks, ends = {}, {}
    for device in DEVICES:
        peaks[f"cuda{device}.allocated"] = torch.cuda.max_memory_allocated(device)
        peaks[f"cuda{device}.reserved"] = torch.cuda.max_memory_reserved(device)
        ends[f"cuda{device}.allocated"] = torch.cuda.memory_allocated(device)
        ends[f"cuda{device}.reserved"] = torch.cuda.memory_reserved(device)
    counters.report(phase, peaks, ends)


def train(name, device):
    make_model, shape = MODELS[name]
    model = make_model().cuda(device)
    optimizer = torch.optim.Adam(model.parameters())
    for batch_size in (32, 96, 17):
        with step(name):
            optimizer.zero_grad()
            model(torch.randn(batch_size, *shape, device=device)).square().mean().backward()
            optimizer.step()


def take(size_bytes):
    return torch.empty(size_bytes, dtype=torch.uint8, device=0)


def strain_the_allocator():
    free_bytes, total_bytes = torch.cuda.mem_get_info(0)
    if room_bytes := int(os.environ.get("COUNTERS_ROOM_BYTES", 0)):
        free_bytes = min(free_bytes, room_bytes)
        limit_bytes = torch.cuda.memory_reserved(0) + free_bytes
        torch.cuda.set_per_process_memory_fraction(limit_bytes / total_bytes, 0)
    kept = take(5 << 20)
    with step("cached"):
        take(300 << 20)
    with step("empty_cache"):
        torch.cuda.empty_cache()
    with step("retry"):
        take(free_bytes // 2)
        torch.cuda.synchronize(0)
        # Another stream cannot reuse the cached block, which must therefore be given back.
        with torch.cuda.stream(torch.cuda.Stream()):
            take(free_bytes * 2 // 3)
    with step("out_of_memory"):
        try:
            take(total_bytes)
        except torch.cuda.OutOfMemoryError:
            take(kept.numel())
        else:
            sys.exit("a request for the whole card did not fail")


def require_the_chosen_allocator():
    """A release that ignored the variable would pass every comparison in its default mode."""
    setting = os.environ.get("PYTORCH_CUDA_ALLOC_CONF", "")
    if "cudaMallocAsync" in setting:
        assert torch.cuda.get_allocator_backend() == "cudaMallocAsync", f"{setting} is ignored"
    elif "expandable_segments:True" in setting:
        segments = torch.cuda.memory_snapshot()
        assert any(segment["is_expandable"] for segment in segments), f"{setting} is ignored"


# A collection could free a tensor between a step's end and the reading of the counters.
gc.disable()
for device in DEVICES:
    torch.empty(1, device=device)
require_the_chosen_allocator()
for name in sys.argv[1:]:
    for device in DEVICES:
        train(name, device)
strain_the_allocator()
