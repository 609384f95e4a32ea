"""Waits for the threads on which JAX computes on the CPU.

Such a thread frees its working memory only after it has announced its result. The free would fall
into the next step in some runs and not in others, and JAX has no way to wait for it.
"""

from __future__ import annotations

import contextlib
import os
import threading
import time

# The longest wait. XLA's threads may never be idle, if another Python thread keeps them busy.
_PATIENCE_SECONDS = 0.25


def wait_until_idle() -> None:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    with contextlib.suppress(OSError):
        while _any_is_busy() and time.monotonic() < deadline:
            time.sleep(0.0002)


def _any_is_busy() -> bool:
    of_python = {thread.native_id for thread in threading.enumerate()} | {threading.get_native_id()}
    # XLA names only some of its threads. The others have the name of the process.
    names = (b"tf_XLA", _name_and_state(os.getpid())[0])
    for thread in set(map(int, os.listdir("/proc/self/task"))) - of_python:
        with contextlib.suppress(OSError):
            name, state = _name_and_state(thread)
            if name.startswith(names) and state in (b"R", b"D"):
                return True
    return False


def _name_and_state(thread: int) -> tuple[bytes, bytes]:
    with open(f"/proc/self/task/{thread}/stat", "rb", buffering=0) as file:
        head, _, tail = file.read(64).rpartition(b") ")
    return head.partition(b"(")[2], tail[:1]
