"""Trains until memory runs out and dumps PyTorch's snapshot, or reads snapshots with its tools.

usage: torch_snapshot.py train FILE
       torch_snapshot.py read FILE...    prints a line of JSON for each
"""

import json
import os
import pickle
import sys
from pathlib import Path

import torch
from torch.cuda import _memory_viz


def train(path):
    torch.cuda.memory._record_memory_history(stacks="python")
    model = torch.nn.Sequential(*(torch.nn.Linear(1024, 1024) for _ in range(3))).cuda()
    optimizer = torch.optim.Adam(model.parameters())
    for rows in (64, 8192, 256):
        loss = model(torch.ones(rows, 1024, device="cuda")).sum()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    try:
        torch.empty(1 << 40, dtype=torch.uint8, device="cuda")
    except torch.OutOfMemoryError:
        torch.cuda.memory._dump_snapshot(path)
    os._exit(1)


def own_line(frames):
    return next((frame["line"] for frame in frames if frame["filename"] == __file__), None)


def figures(snapshot):
    segments = sorted(snapshot["segments"], key=lambda segment: segment["address"])
    blocks = [block for segment in segments for block in segment["blocks"]]
    entries = snapshot["device_traces"][0]
    assert "torch_snapshot.py" in _memory_viz.memory(snapshot, format_flamegraph=str)
    assert "raise OutOfMemoryError" in _memory_viz.trace(snapshot)
    assert "snapshot.pickle" in _memory_viz.trace_plot(snapshot)
    keys = ("address", "total_size", "allocated_size", "active_size")
    return {
        "segments": [[segment[key] for key in keys] for segment in segments],
        "blocks": [[block["address"], block["size"], block["state"]] for block in blocks],
        "lines": [own_line(block["frames"]) for block in blocks if block["state"] != "inactive"],
        "actions": [
            [entry["action"], entry["addr"]]
            for entry in entries
            if entry["action"] in ("alloc", "free_requested", "free_completed")
        ],
        "refused": [entry["size"] for entry in entries if entry["action"] == "oom"],
        "totals": [
            line for line in _memory_viz.segsum(snapshot).splitlines() if "reserved" in line
        ],
    }


if sys.argv[1] == "train":
    train(sys.argv[2])
for name in sys.argv[2:]:
    print(json.dumps(figures(pickle.loads(Path(name).read_bytes()))))
