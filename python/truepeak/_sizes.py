"""Sizes as people type and read them. `truepeak check` accepts the same spellings."""

from __future__ import annotations

import re
from fractions import Fraction

_PREFIXES = "kmgt"
_SIZE = re.compile(r"\s*([0-9]+\.?[0-9]*|\.[0-9]+)\s*(?:([kmgt])(ib|i|b)?|b)?\s*")


def parse(text: str) -> int:
    """In bytes. KB is decimal; KiB, Ki and K are binary."""
    match = _SIZE.fullmatch(text.lower())
    if match is None:
        raise ValueError(f"{text!r} is not a size, such as 512MiB, 10 GB or 1.5g")
    number, prefix, suffix = match.groups()
    size = Fraction(number)
    if prefix:
        size *= (1000 if suffix == "b" else 1024) ** (_PREFIXES.index(prefix) + 1)
    elif "." in number:
        raise ValueError(f"{text!r} is not a size: a fraction needs a unit, such as MiB or GB")
    rounded = int(size + Fraction(1, 2))
    if rounded >= 1 << 63:
        raise ValueError(f"{text!r} is too large a size")
    return rounded


def show(size_bytes: int) -> str:
    for power, unit, decimals in ((4, "TiB", 2), (3, "GiB", 2), (2, "MiB", 1), (1, "KiB", 1)):
        if abs(size_bytes) >= 1024**power:
            return f"{size_bytes / 1024**power:.{decimals}f} {unit}"
    return f"{size_bytes} B"
