"""What recording adds to PyTorch's training loops."""

from __future__ import annotations

import json
import os
import subprocess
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
        ("all CPU, truepeak run -q", runs, "wrapped", 1.02),
        ("CPU of memray", peers, "memray", None),
        ("CPU of heaptrack", peers, "heaptrack", None),
    ]:
        cpu, plain = ([usage.cpu_seconds for usage in group[one]] for one in (key, "plain"))
        yield Figure(name, "s", cpu, "no tool", plain, limit)
    ours, memrays = (
        [usage.disk_bytes / 2**20 for usage in usages]
        for usages in (runs["wrapped"], peers["memray"])
    )
    yield Figure("disk", "MiB", ours, "memray", memrays, 0.7)


def _start_laps(bench: Bench, wrapper: Command, *options: str) -> subprocess.Popen[str]:
    simulator = HERE.parent / "scripts" / "cudasim"
    return subprocess.Popen(
        [simulator, *wrapper, bench.frameworks_python, HERE / "launch_bound.py", *options],
        env=os.environ | {"TRUEPEAK_BUILD_DIR": str(bench.build), "CUDA_VISIBLE_DEVICES": "0"},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )


def _run_a_lap(job: subprocess.Popen[str]) -> list[float]:
    assert job.stdin and job.stdout
    print(file=job.stdin, flush=True)
    return [float(word) for word in job.stdout.readline().split()]


def launch_bound(bench: Bench) -> Iterator[Figure]:
    """The machine's speed changes within a second, so three jobs stay alive and take turns."""
    bench.output.parent.mkdir()
    with (
        _start_laps(bench, bench.under_truepeak()) as recorded,
        _start_laps(bench, []) as plain,
        _start_laps(bench, [], "--record-history") as history,
    ):
        jobs = {"recorded": recorded, "plain": plain, "history": history}
        trials = {name: partial(_run_a_lap, job) for name, job in jobs.items()}
        laps = in_turn(30 * bench.rounds, trials)
    saved = bench.output.with_name("report.json")
    run([bench.truepeak, "report", bench.output, "--no-steps", "--format=json", "-o", saved])
    report = json.loads(saved.read_bytes())
    if not report["complete"] or any(process["summary"] for process in report["processes"]):
        sys.exit(f"the job was not recorded whole: {report['warnings']}")
    causes = run([bench.truepeak, "explain", bench.output, "--by=stack", "--top=1000"]).output
    if "launch_bound.py:" not in causes or "layer " not in causes:
        sys.exit(f"the recording lacks stacks or layers:\n{causes}")
    times = {name: [own for own, _ in laps[name]] for name in laps}
    _, wrappers = laps["recorded"][-1]
    theirs = added(times["history"], times["plain"])
    for name, ours, most, most_of_history in [
        ("the job's threads", times["recorded"], 1.08, 1 / 4),
        ("all CPU", [own + wrappers for own in times["recorded"]], None, None),
    ]:
        yield Figure(f"{name}, a step", "µs", ours, "no tool", times["plain"], most)
        more = added(ours, times["plain"])
        yield Figure(f"{name}, added", "µs", more, "PyTorch's history", theirs, most_of_history)
