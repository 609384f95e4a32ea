"""Starts the checks in their order, several at a time, and puts each one's result in the table."""

import threading
import time
import traceback
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from pathlib import Path

from checks.check import Check, Failed, Skipped
from checks.condense import condense
from checks.machine import Machine
from checks.runner import Runner
from checks.table import Table

_CONDENSING_SECONDS = 20


@dataclass(frozen=True)
class Schedule:
    machine: Machine
    # Each check gets a folder in this one.
    folder: Path
    table: Table
    jobs: int
    deadline: float
    stop: threading.Event

    @property
    def is_over(self) -> bool:
        return self.stop.is_set() or time.monotonic() >= self.deadline

    def run(self, checks: Iterable[Check]) -> None:
        with ThreadPoolExecutor(self.jobs) as workers:
            started: list[Future[None]] = []
            for check in checks:
                if check.alone:
                    wait(started)
                started.append(workers.submit(self._add_row, check))
                if check.alone:
                    wait(started)

    def _add_row(self, check: Check) -> None:
        try:
            result, detail = self._judge(check)
        except Exception as error:
            # Time on a GPU is scarce, so a surprise in one check must not cost the others.
            place = traceback.extract_tb(error.__traceback__)[-1]
            where = f"{Path(place.filename).name}:{place.lineno}"
            result, detail = "FAIL", f"the check itself broke at {where}: {error!r}"
        self.table.add(check.name, result, detail)
        # Every other check waits for one that runs alone, which is worth it only after a failure.
        if result == "FAIL" or not check.alone:
            deadline = min(self.deadline, time.monotonic() + _CONDENSING_SECONDS)
            condense(self.folder / check.folder_name, self.machine.truepeak, deadline, self.stop)

    def _judge(self, check: Check) -> tuple[str, str]:
        if self.is_over:
            cause = "a signal came" if self.stop.is_set() else "the time limit was reached"
            return "FAIL", f"not run: {cause}"
        seconds = min(check.limit_seconds, self.deadline - time.monotonic())
        runner = Runner(self.machine, self.folder / check.folder_name, seconds, self.stop)
        try:
            detail = check.run(runner)
        except Skipped as reason:
            return "SKIP", str(reason)
        except Failed as reason:
            return "FAIL", str(reason)
        if check.needs_gpu and self.machine.simulated:
            return "SKIP", f"only a GPU can settle this. On the simulator: {detail}"
        return ("FACT" if check.measures else "PASS"), detail
