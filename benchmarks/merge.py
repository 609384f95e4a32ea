"""Times `report` and `check` on the summaries of many ranks. docs/performance.md has the method.

Run it with the tests' interpreter, after scripts/build and the setup that the page names.
"""

import argparse
import importlib
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from measuring import Command, Usage, run_with_memory

HERE = Path(__file__).resolve().parent
sys.path[:0] = [str(HERE.parent / "tests" / name) for name in ("", "e2e", "frameworks")]
# By name, since the tests' helpers have no type annotations to check.
harness, cluster_support, framework_support = map(
    importlib.import_module, ["harness", "cluster_support", "framework_support"]
)


def record(folder: Path, steps: int) -> Path:
    """The trace of one rank. A recording that is there already is used again."""
    if not folder.exists():
        training = [harness.CUDASIM, framework_support.PYTHON, HERE / "small_training.py", steps]
        command = [harness.TRUEPEAK, "run", "-q", "--summary", "-o", folder, "--", *training]
        environment = harness.environment(framework_support.ONE_DEVICE)
        subprocess.run(list(map(str, command)), env=environment, check=True)
    processes = harness.report_of(folder, "--no-steps")["processes"]
    (trainer,) = [process for process in processes if process["step_count"] == steps]
    return folder / f"{trainer['id']}.trace"


def measure(arguments: Command, expected: str) -> tuple[Usage, float]:
    usage, memory_mib = run_with_memory([harness.TRUEPEAK, *arguments])
    if expected not in usage.output:
        sys.exit(f"truepeak {arguments[0]} went wrong:\n{usage.output}")
    return usage, memory_mib


def print_row(steps: int, size_bytes: int, name: str, costs: list[tuple[Usage, float]]) -> None:
    walls = [usage.wall_seconds for usage, _ in costs]
    cpu = statistics.median(usage.cpu_seconds for usage, _ in costs)
    memory = max(memory_mib for _, memory_mib in costs)
    print(
        f"| {steps:,} | {size_bytes / 1e9:.2f} GB | `{name}` | {statistics.median(walls):.1f} s "
        f"({min(walls):.1f} to {max(walls):.1f}) | {cpu:.1f} s | {memory:.0f} MiB |",
        flush=True,
    )


def benchmark(recordings: Path, ranks: int, steps: int, repeats: int) -> None:
    recording = recordings / f"{steps}-steps"
    trace = record(recording, steps)
    with tempfile.TemporaryDirectory() as scratch:
        job = cluster_support.clone_ranks(trace, Path(scratch) / "job", ranks)
        for node in job.iterdir():
            for symbols in recording.glob("*.symbols"):
                shutil.copy(symbols, node)
        baseline = Path(scratch) / "memory.json"
        harness.truepeak("baseline", job, "-o", baseline, check=True)
        os.sync()
        commands: list[tuple[Command, str]] = [
            (["report", job], f"over {ranks} ranks"),
            (["check", job, "--baseline", baseline], "checks passed"),
        ]
        for arguments, expected in commands:
            costs = [measure(arguments, expected) for _ in range(repeats)]
            print_row(steps, ranks * trace.stat().st_size, str(arguments[0]), costs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ranks", type=int, default=1024)
    parser.add_argument("--steps", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--recordings", type=Path, help="keep them here, for the next time")
    options = parser.parse_args()

    print("| Steps a rank | Traces | Command | Wall time | CPU time | Peak RSS |")
    print("|--:|--:|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch:
        for steps in options.steps:
            benchmark(options.recordings or Path(scratch), options.ranks, steps, options.repeats)
    print(f"load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")


if __name__ == "__main__":
    main()
