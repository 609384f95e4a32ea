"""Runs one command until it ends, its time is up, or the whole run is stopped."""

import contextlib
import os
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from checks.debugger import backtraces
from checks.stack_scan import scan

_POLL_SECONDS = 0.2
# For Python to print its stacks.
_ABORT_SECONDS = 2
# For a killed process to give the card's memory back before the next check.
_DYING_SECONDS = 5


@dataclass(frozen=True)
class Ending:
    # None if the command had to be stopped.
    code: int | None
    output: str
    errors: str
    stacks: str


def _wait(process: "subprocess.Popen[bytes]", seconds: float) -> None:
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(seconds)


def _processes_of(session: int) -> list[int]:
    """In the order in which they started, but for the leader, which is often only truepeak."""
    found = []
    for entry in Path("/proc").iterdir():
        with contextlib.suppress(OSError):
            if entry.name.isdigit() and os.getsid(int(entry.name)) == session:
                found.append(int(entry.name))
    return sorted(found, key=lambda pid: (pid == session, pid))


def _signal_all(pids: Iterable[int], number: int) -> None:
    for pid in pids:
        with contextlib.suppress(OSError):
            os.kill(pid, number)


def _stop(process: "subprocess.Popen[bytes]", debugger_seconds: float) -> str:
    """Returns the stacks, but for Python's, which SIGABRT makes it print among its errors."""
    deadline = time.monotonic() + debugger_seconds
    try:
        pids = _processes_of(process.pid)
        # The kernel tells where a thread is only while it does not run.
        _signal_all(pids, signal.SIGSTOP)
        _wait(process, _POLL_SECONDS)
        found = "".join(map(scan, pids))
        _signal_all(pids, signal.SIGCONT)
        found += "".join(backtraces(pid, deadline) for pid in pids)
        # The leader comes last, because `truepeak run` takes its command with it.
        for group in (pids[:-1], pids[-1:]):
            _signal_all(group, signal.SIGABRT)
            _wait(process, _ABORT_SECONDS)
        return found
    finally:
        _signal_all(_processes_of(process.pid), signal.SIGKILL)
        _wait(process, _DYING_SECONDS)


def execute(
    words: list[str],
    env: Mapping[str, str],
    deadline: float,
    stop: threading.Event,
    debugger_seconds: float = 0,
) -> Ending:
    # Files and not pipes, which a process that is stuck in the driver would hold open.
    with (
        tempfile.TemporaryFile("w+", errors="replace") as output,
        tempfile.TemporaryFile("w+", errors="replace") as errors,
    ):
        process = subprocess.Popen(
            words,
            env={**env, "PYTHONFAULTHANDLER": "1", "PYTHONUNBUFFERED": "1"},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=errors,
            start_new_session=True,
        )
        while process.returncode is None and time.monotonic() < deadline and not stop.is_set():
            _wait(process, _POLL_SECONDS)
        code, found = process.poll(), ""
        if code is None:
            # Whoever stops the whole run may not wait long for its archive.
            found = _stop(process, 0 if stop.is_set() else debugger_seconds)
        output.seek(0)
        errors.seek(0)
        return Ending(code, output.read(), errors.read(), found)
