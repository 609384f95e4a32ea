"""Prints each row at once, so that a run which is cut short still tells something."""

import contextlib
import textwrap
import threading
import time
from collections import Counter
from pathlib import Path

_NAME_WIDTH = 36
_DETAIL_WIDTH = 72


class Table:
    def __init__(self, heading: str, file: Path) -> None:
        self.results: dict[str, str] = {}
        self._file = file
        self._lock = threading.Lock()
        self._start = time.monotonic()
        self._print(f"gpu-check: {heading}\n")
        self._print_row("check", "result", "detail")

    @property
    def failed(self) -> list[str]:
        return [name for name, result in self.results.items() if result == "FAIL"]

    def add(self, name: str, result: str, detail: str) -> None:
        with self._lock:
            self.results[name] = result
            self._print_row(name, result, detail)

    def finish(self, simulated: bool) -> None:
        counts = Counter(self.results.values())
        if self.failed:
            self._print("\n" + textwrap.fill(f"Failed: {'; '.join(self.failed)}", 100))
        self._print(
            f"\n{counts['PASS']} passed, {counts['FAIL']} failed, {counts['SKIP']} skipped, "
            f"{counts['FACT']} measured, in {time.monotonic() - self._start:.0f} s, "
            f"on {'the simulator' if simulated else 'a GPU'}"
        )

    def _print_row(self, name: str, result: str, detail: str) -> None:
        margin = f"{name:<{_NAME_WIDTH - 1}} {result:<8}"
        lines = textwrap.wrap(detail, _DETAIL_WIDTH, break_long_words=False, break_on_hyphens=False)
        self._print(margin + ("\n" + " " * len(margin)).join(lines))

    def _print(self, text: str) -> None:
        with self._file.open("a") as file:
            print(text, file=file)
        # The checks go on for the archive's sake if the terminal has gone.
        with contextlib.suppress(OSError):
            print(text, flush=True)
