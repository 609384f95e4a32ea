"""Reads the live figures. The structures mirror those of interpose/accounting/queries.cc."""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Callable
from typing import TypeVar

from truepeak._recorder import ROLES, _library


class Row(ctypes.Structure):
    _fields_ = (
        ("series", ctypes.c_char * 24),
        ("accuracy", ctypes.c_char * 16),
        ("start", ctypes.c_int64),
        ("peak", ctypes.c_int64),
        ("end", ctypes.c_int64),
    )


class RolesRow(ctypes.Structure):
    _fields_ = (("series", ctypes.c_char * 24), ("by_role", ctypes.c_int64 * len(ROLES)))


AnyRow = TypeVar("AnyRow", Row, RolesRow)


class StepFacts(ctypes.Structure):
    _fields_ = (
        ("phase", ctypes.c_char * 360),
        ("source", ctypes.c_char * 16),
        ("index", ctypes.c_int64),
        ("epoch", ctypes.c_int64),
        ("duration_ns", ctypes.c_int64),
        ("partial", ctypes.c_bool),
        ("asynchronous", ctypes.c_bool),
    )


def begin_interval() -> int | None:
    library = _library()
    handle: int = library.truepeak_live_begin() if library else -1
    return handle if handle >= 0 else None


def read_interval(handle: int) -> list[Row]:
    library = _library()
    return (library and _rows(Row, functools.partial(library.truepeak_live_read, handle))) or []


def end_interval(handle: int) -> None:
    if library := _library():
        library.truepeak_live_end(handle)


def last_step() -> tuple[StepFacts, list[Row]] | None:
    library, step = _library(), StepFacts()
    if library is None:
        return None
    rows = _rows(Row, functools.partial(library.truepeak_live_last_step, ctypes.byref(step)))
    return None if rows is None else (step, rows)


def last_roles() -> list[RolesRow]:
    query = getattr(_library(), "truepeak_live_last_roles", None)
    return (query and _rows(RolesRow, query)) or []


def _rows(
    kind: type[AnyRow], query: Callable[[ctypes.Array[AnyRow], int], int]
) -> list[AnyRow] | None:
    """Calls `query`, which fills the rows that fit and returns how many there are, or -1."""
    capacity = 16
    while True:
        rows = (kind * capacity)()
        count = query(rows, capacity)
        if count <= capacity:
            return list(rows[:count]) if count >= 0 else None
        capacity = count
