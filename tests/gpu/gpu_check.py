"""The program behind scripts/gpu-check, which has the help."""

import argparse
import os
import resource
import signal
import sys
import tempfile
import threading
import time
from pathlib import Path

from checks.archive import LIMIT_BYTES, write_archive
from checks.call_logs import is_logged, logged
from checks.check import Check, Failed, Skipped, matching
from checks.identification import identify
from checks.machine import Machine
from checks.order import CHECKS
from checks.pack import pack
from checks.runner import Runner
from checks.schedule import Schedule
from checks.table import Table

EXIT_FAILED = 1
EXIT_CANNOT_CHECK = 2

_IDENTIFICATION = "identification"
_IDENTIFICATION_SECONDS = 60
# The most that a check takes of the card, unless it runs alone.
_JOB_BYTES = 4 << 30


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("gpu-check", usage="see scripts/gpu-check --help")
    parser.add_argument("--build", type=Path, required=True)
    parser.add_argument("--python", default="python3")
    parser.add_argument("--only", action="append", default=[])
    parser.add_argument("--archive", type=Path, default=Path("gpu-check.zip"))
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--time-limit", type=int, default=480)
    parser.add_argument("--pack", type=Path)
    arguments = parser.parse_args()
    if min(arguments.time_limit, arguments.jobs) <= 0:
        parser.error("--time-limit and --jobs must be at least 1")
    for word in arguments.only:
        if not matching(CHECKS, word):
            names = ", ".join(f"'{check.name}'" for check in CHECKS)
            parser.error(f"no check has '{word}' in its name; the checks are {names}")
    return arguments


class Stop(threading.Event):
    """Set by a signal, after which the checks end and the archive is still written."""

    def __init__(self) -> None:
        super().__init__()
        self.signal_number = 0
        for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
            if signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, self._handle)

    def _handle(self, number: int, _frame: object) -> None:
        if not self.signal_number:
            self.signal_number = number
            self.set()


def run_checks(schedule: Schedule, checks: list[Check]) -> None:
    """A check that fails runs again with a call log, and that run is added to `checks`."""
    schedule.run(checks)
    failed = [c for c in checks if c.name in schedule.table.failed and not is_logged(c)]
    again = [check for check in map(logged, failed) if check.name not in schedule.table.results]
    if not schedule.is_over:
        checks += again
        schedule.run(again)
    schedule.table.finish(schedule.machine.simulated)


def check_and_archive(arguments: argparse.Namespace, folder: Path) -> int:
    stop, deadline = Stop(), time.monotonic() + arguments.time_limit
    chosen = [check for word in arguments.only for check in matching(CHECKS, word)] or CHECKS
    checks = [check for check in CHECKS if check in chosen]
    table = None
    try:
        seconds = min(_IDENTIFICATION_SECONDS, arguments.time_limit)
        unknown = Machine(arguments.build, arguments.python)
        machine = identify(Runner(unknown, folder / _IDENTIFICATION, seconds, stop))
        table = Table(machine.description, folder / "table.txt")
        jobs = max(1, min(arguments.jobs, machine.card_bytes // _JOB_BYTES))
        run_checks(Schedule(machine, folder, table, jobs, deadline, stop), checks)
    finally:
        names = [_IDENTIFICATION, *(check.folder_name for check in checks)]
        failed = [check.folder_name for check in checks if table and check.name in table.failed]
        words = write_archive(folder, names, failed, arguments.archive, LIMIT_BYTES)
        print(words, file=sys.stdout if table else sys.stderr)
    if stop.is_set():
        return 128 + stop.signal_number
    return EXIT_FAILED if table.failed else 0


def main() -> int:
    arguments = parse_arguments()
    try:
        if arguments.pack:
            print(pack(arguments.build, arguments.pack))
            return 0
        # A path that cannot be written should show before the checks, and not after them.
        arguments.archive.open("ab").close()
        # A process that hangs is aborted, and its core would take minutes to write.
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        with tempfile.TemporaryDirectory(prefix="gpu-check-", ignore_cleanup_errors=True) as folder:
            return check_and_archive(arguments, Path(folder))
    except (Failed, Skipped, OSError) as error:
        print(f"gpu-check: {error}", file=sys.stderr)
        return EXIT_CANNOT_CHECK


if __name__ == "__main__":
    sys.exit(main())
