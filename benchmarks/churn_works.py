"""What an event of churn.c costs to record, and to read."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from measuring import Bench, Command, Figure, added, in_turn

EVENTS = 10_000_000


class Cost(NamedTuple):
    """Of one event."""

    all_ns: float
    job_ns: float
    disk_bytes: float


@dataclass(frozen=True)
class EventCosts:
    """The times are those that a tool adds: to all processes, and to the job's own threads."""

    all_ns: dict[str, list[float]]
    job_ns: dict[str, list[float]]
    disk_bytes: dict[str, list[float]]

    def figure(self, name: str, ours: str, peer: str, limit: float | None = None) -> Figure:
        return Figure(name, "ns", self.all_ns[ours], peer, self.all_ns[peer], limit)


def _cost_of_an_event(bench: Bench, launcher: Command, threads: int) -> Cost:
    """Less a run with no events, which is the interpreter's and the tool's start."""
    library = bench.build / "benchmarks" / "libchurn_benchmark.so"
    command = [*launcher, Path(__file__).with_name("call_churn.py"), library, str(threads)]
    empty, full = (bench.measure([*command, str(n // 2 // threads)]) for n in (0, EVENTS))
    return Cost(
        1e9 * (full.cpu_seconds - empty.cpu_seconds) / EVENTS,
        1e9 * (full.printed("job seconds") - empty.printed("job seconds")) / EVENTS,
        (full.disk_bytes - empty.disk_bytes) / EVENTS,
    )


def _event_costs(bench: Bench, *runs: tuple[Mapping[str, Command], int]) -> EventCosts:
    """Each run is some launchers of a script by name, and a number of threads."""
    trials = {}
    for launchers, threads in runs:
        plain: Command = [sys.executable]
        for name, launcher in {f"plain on {threads}": plain, **launchers}.items():
            trials[name] = partial(_cost_of_an_event, bench, launcher, threads)
    results = in_turn(bench.rounds, trials)

    def beyond_plain(part: Callable[[Cost], float]) -> dict[str, list[float]]:
        values = {name: list(map(part, costs)) for name, costs in results.items()}
        return {
            name: added(values[name], values[f"plain on {threads}"])
            for launchers, threads in runs
            for name in launchers
        }

    return EventCosts(*(beyond_plain(attrgetter(field)) for field in Cost._fields))


def _launchers(bench: Bench, ours: list[str], memrays: list[str]) -> dict[str, Command]:
    return {
        "truepeak": [*bench.under_truepeak(*ours), sys.executable],
        " ".join(["memray", *memrays]): [sys.executable, *bench.memray_options(*memrays)],
        "heaptrack": [*bench.under_heaptrack(), sys.executable],
    }


def _require_records(costs: EventCosts) -> None:
    # The sizes are random, so no record of them can be this small.
    for name in costs.disk_bytes:
        if min(costs.disk_bytes[name]) < 0.1:
            sys.exit(f"{name} wrote too little to have seen the events")


def churn(bench: Bench) -> Iterator[Figure]:
    one = _launchers(bench, [], [])
    two = {"two threads": one["truepeak"], "memray, two threads": one["memray"]}
    many = {"16 threads": one["truepeak"]}
    variables = (f"{name}={value}" for name, value in bench.preloading().items())
    one["no wrapper"] = ["env", *variables, sys.executable]
    costs = _event_costs(bench, (one, 1), (two, 2), (many, 16))
    _require_records(costs)
    job, sizes = costs.job_ns, costs.disk_bytes
    yield Figure("the job's threads, an event", "ns", job["truepeak"], "memray", job["memray"], 0.1)
    yield costs.figure("all CPU, an event", "truepeak", "memray", 0.15)
    yield costs.figure("all CPU, an event", "truepeak", "heaptrack")
    yield costs.figure("all CPU, without truepeak run", "no wrapper", "memray")
    yield costs.figure("all CPU, on two threads", "two threads", "memray, two threads", 0.1)
    yield costs.figure("all CPU, on 16 threads", "16 threads", "two threads")
    yield Figure("disk an event", "B", sizes["truepeak"], "memray", sizes["memray"])


def stacks(bench: Bench) -> Iterator[Figure]:
    costs = _event_costs(bench, (_launchers(bench, ["--stacks", "all"], ["--native"]), 1))
    _require_records(costs)
    yield costs.figure("all CPU, an event", "truepeak", "memray --native", 1 / 2)
    yield costs.figure("all CPU, an event", "truepeak", "heaptrack", 1 / 3)


def summary(bench: Bench) -> Iterator[Figure]:
    launchers = _launchers(bench, ["--summary"], ["--aggregate"])
    del launchers["heaptrack"]
    costs = _event_costs(bench, (launchers, 1))
    yield costs.figure("all CPU, an event", "truepeak", "memray --aggregate")
