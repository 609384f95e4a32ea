"""What a check is, and how it can end."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from checks.runner import Runner


class Failed(Exception):
    """The check found a fault, or could not finish."""


class Skipped(Exception):
    """This machine lacks what the check needs."""


@dataclass(frozen=True)
class Check:
    name: str
    # Returns the detail for the table.
    run: Callable[[Runner], str]
    limit_seconds: int = 60
    # On the simulator it is run, but settles nothing.
    needs_gpu: bool = False
    # It reports a fact, of which no value is wrong.
    measures: bool = False
    # It fills the card, reads the whole card's memory, or takes times. Other checks must wait.
    alone: bool = False

    @property
    def folder_name(self) -> str:
        return "-".join(re.findall(r"\w+", self.name.lower().replace("'", "")))


def matching(checks: Sequence[Check], word: str) -> list[Check]:
    """The check that has this very name, or else all whose names have the word."""
    exact = [check for check in checks if check.name.lower() == word.lower()]
    return exact or [check for check in checks if word.lower() in check.name.lower()]


def size_text(size_bytes: int) -> str:
    if abs(size_bytes) < 1 << 20:
        return f"{size_bytes:,} B"
    return f"{size_bytes / (1 << 20):,.1f} MiB"
