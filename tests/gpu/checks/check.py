"""What a check is, and how it can end."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from checks.machine import Machine


class Failed(Exception):
    """The check found a fault, or could not finish."""


class Skipped(Exception):
    """This machine lacks what the check needs."""


@dataclass(frozen=True)
class Check:
    name: str
    # Returns the detail for the table.
    run: Callable[[Machine], str]
    limit_seconds: int = 40
    # On the simulator it is run, but settles nothing.
    needs_gpu: bool = False
    # It reports a fact, of which no value is wrong.
    measures: bool = False

    def has_word(self, word: str) -> bool:
        return word.lower() in self.name.lower()


def size_text(size_bytes: int) -> str:
    if abs(size_bytes) < 1 << 20:
        return f"{size_bytes:,} B"
    return f"{size_bytes / (1 << 20):,.1f} MiB"
