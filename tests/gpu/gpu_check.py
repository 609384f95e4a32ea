"""The program behind scripts/gpu-check, which has the help."""

import argparse
import contextlib
import os
import signal
import sys
import tempfile
import time
from pathlib import Path

from checks import driver, frameworks, hardware, monitors, overhead
from checks.check import Check, Failed, Skipped
from checks.machine import Machine
from checks.pack import pack
from checks.table import Table

EXIT_FAILED = 1
EXIT_CANNOT_CHECK = 2

# The quick and basic ones first, in case time runs out.
CHECKS = [
    *driver.CHECKS,
    *hardware.CHECKS,
    *monitors.CHECKS,
    *frameworks.MAIN_CHECKS,
    *overhead.CHECKS,
    *frameworks.FURTHER_CHECKS,
]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("gpu-check", usage="see scripts/gpu-check --help")
    parser.add_argument("--build", type=Path, required=True)
    parser.add_argument("--python", default="python3")
    parser.add_argument("--only", action="append", default=[])
    parser.add_argument("--log", type=Path, default=os.devnull)
    parser.add_argument("--time-limit", type=int, default=450)
    parser.add_argument("--pack", type=Path)
    arguments = parser.parse_args()
    if arguments.time_limit <= 0:
        parser.error("--time-limit must be at least 1")
    for word in arguments.only:
        if not any(check.has_word(word) for check in CHECKS):
            names = ", ".join(f"'{check.name}'" for check in CHECKS)
            parser.error(f"no check has '{word}' in its name; the checks are {names}")
    return arguments


def judge(check: Check, machine: Machine) -> tuple[str, str]:
    try:
        detail = check.run(machine)
    except Skipped as reason:
        return "SKIP", str(reason)
    except Failed as reason:
        return "FAIL", str(reason)
    except Exception as error:
        # Time on a GPU is scarce, so a surprise in one check must not cost the others.
        return "FAIL", f"the check itself broke: {error!r}"
    if check.needs_gpu and machine.simulated:
        return "SKIP", f"only a GPU can settle this. On the simulator: {detail}"
    return ("FACT" if check.measures else "PASS"), detail


def run_checks(machine: Machine, words: list[str], limit_seconds: int) -> int:
    deadline = time.monotonic() + limit_seconds
    machine.allow(min(60, limit_seconds))
    table = Table(machine.identify())
    for check in CHECKS:
        if words and not any(map(check.has_word, words)):
            continue
        machine.allow(min(check.limit_seconds, deadline - time.monotonic()))
        table.add(check.name, *judge(check, machine))
    table.finish(machine.simulated)
    return EXIT_FAILED if table.counts["FAIL"] else 0


def main() -> int:
    arguments = parse_arguments()
    # So that the check in progress is stopped too.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        if arguments.pack:
            print(pack(arguments.build, arguments.pack))
            return 0
        with contextlib.ExitStack() as stack:
            log = stack.enter_context(arguments.log.open("w", buffering=1))
            scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="gpu-check-")))
            machine = Machine(arguments.build, arguments.python, scratch, log)
            return run_checks(machine, arguments.only, arguments.time_limit)
    except (Failed, Skipped, OSError) as error:
        print(f"gpu-check: {error}", file=sys.stderr)
        return EXIT_CANNOT_CHECK
    except KeyboardInterrupt:
        return 128 + signal.SIGINT


if __name__ == "__main__":
    sys.exit(main())
