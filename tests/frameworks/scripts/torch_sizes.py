"""Makes tensors of known sizes, and prints the allocator's own figures where it keeps any."""

import sys
import time

import counters
import torch

MIB = 1 << 20


def take(size_mib, device):
    return torch.empty(size_mib * MIB, dtype=torch.uint8, device=device)


def spikes(device):
    kept = take(4, device)
    for size_mib in (32, 100):
        with counters.step("spike"):
            take(size_mib, device), take(2, device)
    del kept


def outside_the_pool(device):
    kept = take(4, device)
    take(200, device)
    with counters.step("outside"), counters.memory_from_the_driver(48 * MIB):
        take(32, device)
    del kept


def fragments(device):
    kept = take(4, device)
    for size_mib in (2, 6):
        with counters.step("fragments"):
            held = take(size_mib, device)
            time.sleep(0.11)
        figures = torch.cuda.memory_stats()
        ends = {
            "cuda0.active": figures["active_bytes.all.current"],
            "cuda0.inactive": figures["inactive_split_bytes.all.current"],
        }
        counters.report("fragments", {}, ends)
    del kept, held


def profiled(device):
    take(1, device)
    with torch.profiler.profile(profile_memory=True) as profile:
        for place in ("cpu", device):
            (take(3, place) + 1).float()
    for event in profile.events():
        print(event.name, event.cpu_memory_usage, event.device_memory_usage)
    print(torch.cuda.memory_stats())


def untouched(device):
    optimizer = torch.optim.SGD([torch.ones(1, requires_grad=True)])
    for _ in range(2):
        optimizer.step()
    print(torch.cuda.is_initialized())


globals()[sys.argv[1]](sys.argv[2])
