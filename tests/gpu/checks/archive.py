"""Puts what the checks left into one zip file of limited size, the most valuable things first."""

import io
import zipfile
from collections.abc import Collection, Sequence
from enum import IntEnum, auto
from pathlib import Path

from checks.check import size_text

LIMIT_BYTES = 16 << 20

_SMALL_RUN_BYTES = 1 << 20
_LEFT_OUT = "left-out.txt"
_LEFT_OUT_HEADING = "These did not fit in the archive:\n"
# The most that compression could gain. To try each large trace would take a minute.
_BEST_RATIO_OF_TEXT = 40
_BEST_RATIO_OF_TRACES = 1.2


class _Value(IntEnum):
    TABLE = auto()
    # Logs, stacks and measurements.
    TEXT = auto()
    REPORT = auto()
    CALL_LOG = auto()
    DEVICE_EVENTS = auto()
    SMALL_TRACE = auto()
    LARGE_TRACE = auto()


_VALUES = {
    ".report": _Value.REPORT,
    ".jsonl": _Value.CALL_LOG,
    ".events": _Value.DEVICE_EVENTS,
    ".summary": _Value.SMALL_TRACE,
}


def _value_of(item: Path) -> _Value:
    if item.suffix in _VALUES or item.is_file():
        return _VALUES.get(item.suffix, _Value.TEXT)
    return _Value.SMALL_TRACE if is_small(item) else _Value.LARGE_TRACE


def _items_by_value(folder: Path, checks: Sequence[str], failed: Collection[str]) -> list[Path]:
    """Each is a file or a run folder, and is kept whole or not at all."""
    ranked = [(_Value.TABLE, False, 0, item) for item in folder.glob("*.txt")]
    for position, check in enumerate(checks):
        items = (folder / check).glob("*")
        ranked += [(_value_of(item), check not in failed, position, item) for item in items]
    return [item for *_, item in sorted(ranked)]


def _files_of(item: Path) -> list[Path]:
    return sorted(file for file in [item, *item.rglob("*")] if file.is_file())


def _bytes_of(item: Path) -> int:
    return sum(file.stat().st_size for file in _files_of(item))


def is_small(run: Path) -> bool:
    return _bytes_of(run) <= _SMALL_RUN_BYTES


def _add(archive: zipfile.ZipFile, item: Path, folder: Path) -> None:
    for file in _files_of(item):
        archive.write(file, file.relative_to(folder), zipfile.ZIP_DEFLATED)


def _zipped_bytes(item: Path, folder: Path) -> int:
    """The size of an archive of the item alone, which is more than it adds to any other."""
    trial = io.BytesIO()
    with zipfile.ZipFile(trial, "w") as archive:
        _add(archive, item, folder)
    return trial.tell()


def write_archive(
    folder: Path, checks: Sequence[str], failed: Collection[str], path: Path, limit_bytes: int
) -> str:
    """`checks` names the subfolders, the most important first. Returns a line for the user."""
    items = _items_by_value(folder, checks, failed)
    notes = {item: f"{item.relative_to(folder)} ({size_text(_bytes_of(item))})\n" for item in items}
    # The list of what is left out must fit even if it names everything.
    room_bytes = limit_bytes - len(_LEFT_OUT_HEADING + "".join(notes.values())) - 256
    with zipfile.ZipFile(path, "w") as archive:
        for item in items:
            best_ratio = _BEST_RATIO_OF_TEXT if item.is_file() else _BEST_RATIO_OF_TRACES
            if _bytes_of(item) > best_ratio * room_bytes:
                continue
            if (size_bytes := _zipped_bytes(item, folder)) <= room_bytes:
                _add(archive, item, folder)
                room_bytes -= size_bytes
                del notes[item]
        if notes:
            archive.writestr(_LEFT_OUT, _LEFT_OUT_HEADING + "".join(notes.values()))
    lacks = f". It lacks {len(notes)} of {len(items)} items; see its {_LEFT_OUT}" if notes else ""
    return f"The archive is {path}, of {size_text(path.stat().st_size)}{lacks}"
