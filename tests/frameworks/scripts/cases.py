"""Runs each case of a script in forked processes, so that the framework is imported only once.

The script's arguments are a folder for the results, another that it shares with its twin, and
perhaps the names of the cases to run. The twin is the same script, started at the same time
without truepeak. Each rank of a case leaves CASE.RANK.json, and its output in CASE.RANK.txt.
"""

import json
import multiprocessing
import os
import signal
import sys
from pathlib import Path

import torch

IS_RECORDED = "TRUEPEAK_OUTPUT" in os.environ
_cases = {}


def case(recorded=(0,), twin=(), ranks=1):
    """`recorded` and `twin` are the ranks that each of the two runs."""

    def register(function):
        _cases[function.__name__] = function, recorded, twin, ranks
        return function

    return register


def on_two_ranks(function):
    """Makes two cases of it: `two_ranks`, and `one_rank_unrecorded`."""
    _cases["two_ranks"] = function, [0, 1], [], 2
    _cases["one_rank_unrecorded"] = function, [0], [1], 2
    return function


def rank():
    return int(os.environ.get("RANK", 0))


def spike(mib, device="cpu"):
    """A negative size also raises, as running out of memory does."""
    torch.empty(abs(int(mib)) << 20, dtype=torch.uint8, device=device)
    if mib < 0:
        raise RuntimeError("CUDA out of memory.")


def foreign_modules():
    return sorted(name for name in sys.modules if not name.startswith("truepeak"))


def run():
    results, shared, *chosen = sys.argv[1:]
    context = multiprocessing.get_context("fork")
    # Those of the twin come first, so that it does not wait long for a rank of ours.
    for name in chosen or sorted(_cases, key=lambda name: not _cases[name][2]):
        _, recorded, twin, _ = _cases[name]
        processes = [
            context.Process(target=_run_rank, args=(name, each, results, shared))
            for each in (recorded if IS_RECORDED else twin)
        ]
        for process in processes:
            process.start()
        for process in processes:
            process.join()


def _run_rank(name, own_rank, results, shared):
    function, _, _, ranks = _cases[name]
    stem = Path(results, f"{name}.{own_rank}")
    stem.mkdir(parents=True)
    os.chdir(stem)
    with open(f"{stem}.txt", "w") as output:
        os.dup2(output.fileno(), 1)
        os.dup2(output.fileno(), 2)
    # This turns a deadlock or an endless loop into a failure.
    signal.alarm(300)
    torch.set_num_threads(1)
    torch.manual_seed(0)
    if ranks > 1:
        _join(own_rank, ranks, Path(shared, name))
    result = {"pid": os.getpid()}
    try:
        result["value"] = function()
    finally:
        Path(f"{stem}.json").write_text(json.dumps(result))


def _join(own_rank, ranks, meeting_place):
    variables = {"RANK": own_rank, "LOCAL_RANK": own_rank, "NODE_RANK": 0}
    variables |= {"WORLD_SIZE": ranks, "LOCAL_WORLD_SIZE": ranks, "GLOO_SOCKET_IFNAME": "lo"}
    # The trainers insist on an address, but find the group already made.
    variables |= {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": 0}
    os.environ.update({name: str(value) for name, value in variables.items()})
    torch.distributed.init_process_group(
        "gloo", f"file://{meeting_place}", world_size=ranks, rank=own_rank
    )
