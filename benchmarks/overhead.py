"""The CPU time and disk space that truepeak, memray and heaptrack add to each event of churn.c.

docs/performance.md has the method.
"""

from __future__ import annotations

import argparse
import resource
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

PLAIN, TRUEPEAK, MEMRAY, HEAPTRACK = TOOLS = ("no tool", "truepeak", "memray", "heaptrack")


@dataclass(frozen=True)
class Cost:
    cpu_ns: float
    disk_bytes: float


def launcher(tool: str, options: argparse.Namespace, output: Path) -> list[str | Path]:
    """What runs a Python script under the tool."""
    ours, memrays = (["--stacks", "all"], ["--native"]) if options.native else ([], [])
    if options.summary:
        ours, memrays = ["--summary"], ["--aggregate"]
    launchers: dict[str, list[str | Path]] = {
        PLAIN: [sys.executable],
        TRUEPEAK: [
            options.build / "bin" / "truepeak",
            "run",
            "-q",
            *ours,
            "-o",
            output,
            "--",
            sys.executable,
        ],
        MEMRAY: [sys.executable, "-m", "memray", "run", "-q", *memrays, "-o", output],
        HEAPTRACK: ["heaptrack", "-o", output, sys.executable],
    }
    return launchers[tool]


def children_cpu_ns() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return 1e9 * (usage.ru_utime + usage.ru_stime)


def run(tool: str, options: argparse.Namespace, pairs: int) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        command = [
            *launcher(tool, options, Path(folder, "output")),
            Path(__file__).with_name("call_churn.py"),
            options.build / "benchmarks" / "libchurn_benchmark.so",
            str(options.threads),
            str(pairs),
        ]
        before = children_cpu_ns()
        result = subprocess.run(command, capture_output=True, text=True)
        cpu_ns = children_cpu_ns() - before
        if result.returncode != 0:
            sys.exit(f"{tool} exited with {result.returncode}:\n{result.stdout}{result.stderr}")
        return Cost(cpu_ns, sum(f.stat().st_size for f in Path(folder).rglob("*") if f.is_file()))


def cost_per_event(tool: str, options: argparse.Namespace) -> Cost:
    """Less the cost of a run with no events, which is the interpreter's and the tool's start."""
    empty, full = run(tool, options, 0), run(tool, options, options.pairs)
    events = 2 * options.threads * options.pairs
    cost = Cost(
        (full.cpu_ns - empty.cpu_ns) / events, (full.disk_bytes - empty.disk_bytes) / events
    )
    # The sizes are random, so no record of them can be this small.
    if tool != PLAIN and not options.summary and cost.disk_bytes < 0.1:
        sys.exit(f"{tool} wrote {cost.disk_bytes:.3f} bytes an event, so it missed the events")
    return cost


def print_table(costs: dict[str, list[Cost]]) -> None:
    plain_ns = statistics.median(cost.cpu_ns for cost in costs[PLAIN])
    added = {tool: [cost.cpu_ns - plain_ns for cost in costs[tool]] for tool in TOOLS[1:]}
    ours_ns = statistics.median(added[TRUEPEAK])
    print(f"With no tool an event takes {plain_ns:.1f} ns.\n")
    print("tool       added ns/event     min     max  bytes/event  truepeak/tool")
    for tool, times in added.items():
        median_ns = statistics.median(times)
        size = statistics.median(cost.disk_bytes for cost in costs[tool])
        print(
            f"{tool:<10} {median_ns:14.1f} {min(times):7.1f} {max(times):7.1f}"
            f" {size:12.2f} {ours_ns / median_ns:14.3f}"
        )


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be 1 or more")
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("--rounds", type=positive, default=7)
    parser.add_argument("--threads", type=positive, default=1)
    parser.add_argument("--pairs", type=positive, default=5_000_000, help="for each thread")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--native", action="store_true", help="--stacks all, and memray --native")
    mode.add_argument("--summary", action="store_true", help="--summary, and memray --aggregate")
    options = parser.parse_args()

    costs: dict[str, list[Cost]] = {tool: [] for tool in TOOLS}
    # The tools take turns, so that a busy moment of the machine falls on all of them.
    for _ in range(options.rounds):
        for tool in TOOLS:
            costs[tool].append(cost_per_event(tool, options))
    events = 2 * options.threads * options.pairs
    print(f"churn.c: {events:,} events on {options.threads} thread(s), {options.rounds} rounds")
    print_table(costs)


if __name__ == "__main__":
    main()
