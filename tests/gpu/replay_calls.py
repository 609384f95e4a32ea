#!/usr/bin/env python3
"""usage: scripts/cudasim --driver-only tests/gpu/replay_calls.py FILE...

Makes the calls of a log again, on the simulator, and lists where its answers differ. A FILE is one
process's log, or an archive of scripts/gpu-check. Exits with 1 if anything differs, and with 2 if
a file cannot be replayed.
"""

import multiprocessing
import sys
import zipfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path

from replay.calls import Outcome, replay

EXIT_DIFFERS = 1
EXIT_CANNOT_REPLAY = 2


def logs_in(file: Path) -> Iterator[tuple[str, str]]:
    if not zipfile.is_zipfile(file):
        yield str(file), file.read_text()
        return
    with zipfile.ZipFile(file) as archive:
        names = [name for name in archive.namelist() if name.endswith(".jsonl")]
        if not names:
            raise ValueError("it holds no call log")
        for name in names:
            yield name, archive.read(name).decode()


def replay_in_a_new_process(log: str) -> Outcome:
    """The simulator keeps its state for as long as the process lives."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as child:
        return child.submit(replay, log).result()


def show(name: str, outcome: Outcome) -> None:
    differing = sum(map(len, outcome.differences.values()))
    print(f"{name}: {outcome.replayed} lines replayed, {differing} differences")
    for words, lines in [*outcome.differences.items(), *outcome.skipped.items()]:
        more = f" and {len(lines) - 1} more" if lines[1:] else ""
        print(f"  line {lines[0]}{more}: {words}")


def main() -> int:
    if len(sys.argv) < 2 or sys.argv[1].startswith("-"):
        print(__doc__, end="", file=sys.stderr)
        return EXIT_CANNOT_REPLAY
    code = 0
    for file in map(Path, sys.argv[1:]):
        try:
            for name, log in logs_in(file):
                outcome = replay_in_a_new_process(log)
                show(name, outcome)
                code = max(code, EXIT_DIFFERS if outcome.differences else 0)
        except (OSError, ValueError, KeyError, BrokenProcessPool) as error:
            print(f"{file} cannot be replayed: {type(error).__name__}: {error}", file=sys.stderr)
            code = EXIT_CANNOT_REPLAY
    return code


if __name__ == "__main__":
    sys.exit(main())
