"""What recording adds to PyTorch's training loops."""

from __future__ import annotations

import sys
import sysconfig
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from measuring import Bench, Command, Figure, added, in_turn, run

HERE = Path(__file__).resolve().parent


def training(bench: Bench) -> Iterator[Figure]:
    python = bench.frameworks_python
    script: Command = [HERE.parent / "tests/workloads/torch_loop.py", "--steps=20", "--workers=0"]
    with_memray = {"PYTHONPATH": sysconfig.get_path("purelib")}
    # A few per cent is less than the noise, so these take three times the rounds.
    runs = in_turn(
        3 * bench.rounds,
        {
            "preloaded": partial(bench.measure, [python, *script], bench.preloading()),
            "plain": partial(bench.measure, [python, *script]),
            "wrapped": partial(bench.measure, [*bench.under_truepeak(), python, *script]),
        },
    )
    peers = in_turn(
        (bench.rounds + 1) // 2,
        {
            "memray": partial(
                bench.measure, [python, *bench.memray_options(), *script], with_memray
            ),
            "plain": partial(bench.measure, [python, *script]),
            "heaptrack": partial(bench.measure, [*bench.under_heaptrack(), python, *script]),
        },
    )
    for name, group, key, limit in [
        ("CPU, recorder alone", runs, "preloaded", 1.03),
        ("CPU, truepeak run -q", runs, "wrapped", 1.03),
        ("CPU of memray", peers, "memray", None),
        ("CPU of heaptrack", peers, "heaptrack", None),
    ]:
        cpu, plain = ([usage.cpu_seconds for usage in group[one]] for one in (key, "plain"))
        yield Figure(name, "s", cpu, "no tool", plain, limit)
    ours, memrays = (
        [usage.disk_bytes / 2**20 for usage in usages]
        for usages in (runs["wrapped"], peers["memray"])
    )
    yield Figure("disk", "MiB", ours, "memray", memrays, 1.25)


def _microseconds_a_step(bench: Bench, variables: dict[str, str], *options: str) -> float:
    simulator = HERE.parent / "scripts" / "cudasim"
    command: Command = [simulator, bench.frameworks_python, HERE / "launch_bound.py", *options]
    device = {"TRUEPEAK_BUILD_DIR": str(bench.build), "CUDA_VISIBLE_DEVICES": "0"}
    return float(bench.measure(command, variables | device).output.split()[-1])


def launch_bound(bench: Bench) -> Iterator[Figure]:
    _microseconds_a_step(bench, bench.preloading())
    causes = run([bench.truepeak, "explain", bench.output, "--by=stack", "--top=1000"]).output
    if "launch_bound.py:" not in causes or "layer " not in causes:
        sys.exit(f"the recording lacks stacks or layers:\n{causes}")
    times = in_turn(
        bench.rounds,
        {
            "truepeak": partial(_microseconds_a_step, bench, bench.preloading()),
            "plain": partial(_microseconds_a_step, bench, {}),
            "history": partial(_microseconds_a_step, bench, {}, "--record-history"),
        },
    )
    ours, theirs = (added(times[name], times["plain"]) for name in ("truepeak", "history"))
    yield Figure("CPU added a step", "µs", ours, "_record_memory_history", theirs, 1 / 2)
    yield Figure("CPU a step", "µs", times["truepeak"], "no tool", times["plain"])
