"""Brings together the figures of a PyTorch job's ranks.

Every rank must make the same calls in the same order, whether it has figures or not. So these
calls belong only where the trainer itself needs all ranks to arrive.
"""

from __future__ import annotations

import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import torch

import truepeak
from truepeak.callbacks._meter import advise

_ABSENT = -1


def highest(rows: Iterable[Mapping[str, int]]) -> dict[str, int]:
    """The highest value of each name that any row has."""
    return {name: max(values) for name, values in by_name(rows).items()}


def by_name(rows: Iterable[Mapping[str, int]]) -> dict[str, list[int]]:
    columns: dict[str, list[int]] = {}
    for row in rows:
        for name, value in row.items():
            columns.setdefault(name, []).append(value)
    return columns


class Ranks:
    """`count` is the trainer's world size, which may be less than that of the process group."""

    def __init__(self, callback: str, count: int, device: Any) -> None:
        self._callback = callback
        self._count = count
        self._device = device

    def gather(self, names: Sequence[str], row: Mapping[str, int]) -> list[dict[str, int]]:
        """Each rank's row, or no rows if only some of the ranks are being recorded."""
        return self._gather(names, [row], 1)

    def gather_many(
        self, names: Sequence[str], rows: Sequence[Mapping[str, int]]
    ) -> list[dict[str, int]]:
        """Like `gather`, for any number of rows on each rank."""
        longest = max(count for (count,) in self._all_gather([len(rows)]))
        return [row for row in self._gather(names, rows, longest) if row]

    def _gather(
        self, names: Sequence[str], rows: Sequence[Mapping[str, int]], length: int
    ) -> list[dict[str, int]]:
        padded = [*rows, *[{}] * (length - len(rows))]
        values = [row.get(name, _ABSENT) for row in padded for name in names]
        messages = self._all_gather([int(truepeak.is_recording()), *values])
        unrecorded = [rank for rank, message in enumerate(messages) if not message[0]]
        if 0 < len(unrecorded) < len(messages):
            advise(
                f"{self._callback} logs no figures over ranks, because rank {unrecorded[0]} is not "
                "being recorded. Put `truepeak run --` before the launcher on every node."
            )
            return []
        return [
            {name: value for name, value in zip(names, message[at:]) if value != _ABSENT}
            for message in messages
            for at in range(1, len(message), len(names))
        ]

    def _all_gather(self, values: list[int]) -> list[list[int]]:
        if self._count <= 1:
            return [values]
        own = torch.tensor([values], dtype=torch.int64, device=self._device)
        if own.device.type == "xla":
            table = sys.modules["torch_xla.core.xla_model"].all_gather(own)
        elif torch.distributed.is_available() and torch.distributed.is_initialized():
            parts = [torch.empty_like(own) for _ in range(torch.distributed.get_world_size())]
            torch.distributed.all_gather(parts, own)
            table = torch.cat(parts)
        else:
            advise(
                f"{self._callback} logs this rank's figures alone, because the ranks are not "
                "joined by torch.distributed. `truepeak report` has those of all."
            )
            return [values]
        gathered: list[list[int]] = table.tolist()
        return gathered
