"""Lists the return addresses on each thread's stack of a stopped process, with /proc alone.

It stands in for a debugger, which a machine may lack, and cuda-gdb needs answers from the very
process that hangs. Nothing is unwound, so the list also has addresses that earlier calls left.
"""

import contextlib
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

_SCANNED_BYTES = 64 << 10
_MOST_ADDRESSES = 48
# On x86-64 a direct call is this byte and four more. An indirect one has up to seven bytes.
_DIRECT_CALL, _INDIRECT_CALL = 0xE8, 0xFF


def _read(path: Path) -> str:
    try:
        return path.read_text(errors="replace").replace("\0", " ").strip()
    except OSError:
        return "?"


class _AddressSpace:
    def __init__(self, process: Path, memory: BinaryIO) -> None:
        self._memory = memory
        # Each executable mapping, with its file and the address at which that was loaded.
        self._code: list[tuple[range, str, int]] = []
        bases: dict[str, int] = {}
        for line in (process / "maps").read_text().splitlines():
            bounds, rights, _, _, _, *file = line.split(maxsplit=5)
            start, end = (int(bound, 16) for bound in bounds.split("-"))
            name = file[0] if file else f"[code at {start:#x}]"
            base = bases.setdefault(name, start)
            if "x" in rights:
                self._code.append((range(start, end), name, base))

    def place_of(self, address: int) -> str | None:
        places = (f"{name}+{address - base:#x}" for at, name, base in self._code if address in at)
        return next(places, None)

    def _bytes_at(self, address: int, size_bytes: int) -> bytes:
        try:
            self._memory.seek(address)
            return self._memory.read(size_bytes)
        except OSError:
            return b""

    def callers(self, stack_pointer: int) -> Iterator[str]:
        stack = self._bytes_at(stack_pointer, _SCANNED_BYTES)
        for (word,) in struct.iter_unpack("Q", stack[: len(stack) // 8 * 8]):
            if word and (place := self.place_of(word)):
                before = self._bytes_at(word - 7, 7)
                if before[2:3] == bytes([_DIRECT_CALL]) or _INDIRECT_CALL in before[:-1]:
                    yield place


def _thread(thread: Path, space: _AddressSpace) -> Iterator[str]:
    # The system call's number and arguments, and then the stack pointer and the instruction's.
    call = _read(thread / "syscall")
    yield f"thread {thread.name} ({_read(thread / 'comm')}), system call {call}"
    with contextlib.suppress(ValueError):
        stack_pointer, instruction = (int(word, 16) for word in call.split()[-2:])
        yield f"  at {space.place_of(instruction)}"
        for _, place in zip(range(_MOST_ADDRESSES), space.callers(stack_pointer), strict=False):
            yield f"  from {place}"


def scan(pid: int) -> str:
    process = Path("/proc", str(pid))
    lines = [f"== process {pid}: {_read(process / 'cmdline')}"]
    try:
        with (process / "mem").open("rb", buffering=0) as memory:
            space = _AddressSpace(process, memory)
            for thread in sorted(process.glob("task/*")):
                lines += _thread(thread, space)
    except OSError as error:
        lines.append(f"its stacks cannot be read: {error}")
    return "\n".join(lines) + "\n"
