"""What the recorder costs a process whatever it does: time to start and exit, and memory."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from measuring import Bench, Command, Figure, added, in_turn


def start(bench: Bench) -> Iterator[Figure]:
    runs = in_turn(
        30 * bench.rounds,
        {
            "recorder": partial(bench.measure, ["/bin/true"], bench.preloading()),
            "plain": partial(bench.measure, ["/bin/true"]),
            "wrapper": partial(bench.measure, [*bench.under_truepeak(), "/bin/true"]),
        },
    )
    cpu = {name: [1e3 * usage.cpu_seconds for usage in runs[name]] for name in runs}
    wall = {name: [1e3 * usage.wall_seconds for usage in runs[name]] for name in runs}
    yield Figure("CPU added to a process", "ms", added(cpu["recorder"], cpu["plain"]), limit=2)
    yield Figure("wall time added", "ms", added(wall["recorder"], wall["plain"]), limit=2)
    yield Figure("CPU added by truepeak run -q", "ms", added(cpu["wrapper"], cpu["plain"]))


def _resident_mib(bench: Bench, launcher: Command, threads: int) -> float:
    program = bench.build / "benchmarks" / "live_threads"
    return int(bench.measure([*launcher, program, str(threads)]).output) / 1024


def memory(bench: Bench) -> Iterator[Figure]:
    for options in [], ["--summary"]:
        for threads in 1, 16, 256:
            sizes = in_turn(
                bench.rounds,
                {
                    "ours": partial(_resident_mib, bench, bench.under_truepeak(*options), threads),
                    "plain": partial(_resident_mib, bench, [], threads),
                },
            )
            name = " ".join([f"RSS added, {threads} thread{'s' * (threads > 1)}", *options])
            yield Figure(name, "MiB", added(sizes["ours"], sizes["plain"]), limit=16 + threads / 4)
