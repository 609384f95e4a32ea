"""Prints each row at once, so that a run which is cut short still tells something."""

import textwrap
import time
from collections import Counter


class Table:
    def __init__(self, heading: str) -> None:
        self.counts: Counter[str] = Counter()
        self._start = time.monotonic()
        print(f"gpu-check: {heading}\n")
        self._print("check", "result", "detail")

    def add(self, name: str, result: str, detail: str) -> None:
        self.counts[result] += 1
        self._print(name, result, detail)

    def finish(self, simulated: bool) -> None:
        counts = self.counts
        print(
            f"\n{counts['PASS']} passed, {counts['FAIL']} failed, {counts['SKIP']} skipped, "
            f"{counts['FACT']} measured, in {time.monotonic() - self._start:.0f} s, "
            f"on {'the simulator' if simulated else 'a GPU'}"
        )
        if counts["FAIL"]:
            print("To see all that a check ran and printed: --only WORD --log FILE")

    @staticmethod
    def _print(name: str, result: str, detail: str) -> None:
        margin = f"{name:<30}{result:<8}"
        lines = textwrap.wrap(detail, 72, break_long_words=False, break_on_hyphens=False)
        print(margin + ("\n" + " " * len(margin)).join(lines), flush=True)
