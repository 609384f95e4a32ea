"""Runs the commands of one check within its time, and keeps what they leave in its folder."""

import json
import os
import re
import shlex
import threading
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from checks.check import Failed, Skipped
from checks.machine import Machine
from checks.processes import execute
from checks.recording import Json, Recording, json_lines

# As in programs/expect.h.
_EXIT_UNSUPPORTED = 77
# Each check chooses its own allocator, whatever the machine's image has set.
_NOT_INHERITED = (
    "TRUEPEAK_",
    "PYTORCH_ALLOC_CONF",
    "PYTORCH_CUDA_ALLOC_CONF",
    "PYTORCH_NO_CUDA_MEMORY_CACHING",
    "TF_FORCE_UNIFIED_MEMORY",
    "TF_GPU_ALLOCATOR",
    "XLA_CLIENT_MEM_FRACTION",
    "XLA_PYTHON_CLIENT_",
)
# Of each end of what a command printed.
_CHARACTERS_LOGGED = 100_000
_DEBUGGER_SECONDS = 25

Command = Sequence[str | Path]
Variables = Mapping[str, str]


def _both_ends(text: str) -> str:
    if len(text) <= 2 * _CHARACTERS_LOGGED:
        return text
    return f"{text[:_CHARACTERS_LOGGED]}\n[the middle is left out]\n{text[-_CHARACTERS_LOGGED:]}"


def _complaint(errors: str) -> str:
    """The last exception's line, since warnings and advice may follow it. Or else the last line."""
    exceptions = re.findall(
        r"^(?:[\w.]+(?:Error|Exception)\b|Fatal Python).*", errors, re.MULTILINE
    )
    line: str = exceptions[-1] if exceptions else errors.strip().rpartition("\n")[2]
    return line[:300]


class Runner:
    def __init__(self, machine: Machine, folder: Path, seconds: float, stop: threading.Event):
        self.machine = machine
        self.folder = folder
        # For every command of the check.
        self.variables = machine.first_devices(1)
        self._allowed_seconds = seconds
        self._deadline = time.monotonic() + seconds
        self._stop = stop
        self._recording_count = 0
        folder.mkdir(parents=True)

    @property
    def seconds_left(self) -> float:
        return max(0, self._deadline - time.monotonic())

    @property
    def can_go_on(self) -> bool:
        return self.seconds_left > 0 and not self._stop.is_set()

    def prepend(self, variable: str, *entries: str | Path) -> None:
        """Puts the entries first in a list such as LD_LIBRARY_PATH."""
        others = self.variables.get(variable, os.environ.get(variable, ""))
        self.variables[variable] = ":".join(filter(None, [*map(str, entries), others]))

    def preload(self, name: str) -> None:
        """A library of tests/gpu/preloads. `truepeak run` puts the recorder in front of it."""
        # By name, since LD_PRELOAD cannot hold a path with spaces.
        self.prepend("LD_LIBRARY_PATH", self.machine.programs / "preloads")
        self.prepend("LD_PRELOAD", f"libgpu_{name}.so")

    def keep(self, name: str, facts: object) -> None:
        """Puts NAME.json in the archive."""
        (self.folder / f"{name}.json").write_text(json.dumps(facts, indent=1) + "\n")

    def log(self, text: str, file: str = "log.txt") -> None:
        with (self.folder / file).open("a") as log:
            log.write(text)

    def run(self, command: Command, env: Variables | None = None, log_output: bool = True) -> str:
        """The standard output of a command that must succeed."""
        words = [str(word) for word in command]
        env = {**self.variables, **(env or {})}
        settings = [f"{name}={value}" for name, value in env.items()]
        self.log(f"$ {shlex.join(settings + words)}\n")
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(_NOT_INHERITED)}
        start = time.monotonic()
        ending = execute(words, inherited | env, self._deadline, self._stop, _DEBUGGER_SECONDS)
        self.log(_both_ends(ending.output if log_output else "") + _both_ends(ending.errors))
        self.log(f"[exit code {ending.code} after {time.monotonic() - start:.1f} s]\n")
        if ending.code is None:
            self.log(ending.stacks + _both_ends(ending.errors), "stacks.txt")
            limit = f"at its time limit of {self._allowed_seconds:.0f} s"
            when = "by a signal" if self._stop.is_set() else limit
            raise Failed(f"stopped {when}; see {self.folder.name}/stacks.txt")
        if ending.code == _EXIT_UNSUPPORTED:
            raise Skipped(_complaint(ending.errors))
        if ending.code != 0:
            raise Failed(f"exit code {ending.code}: {_complaint(ending.errors)}")
        return ending.output

    def ask(self, command: Command) -> Json:
        """The one line of JSON that a command prints."""
        (answer,) = json_lines(self.run(command))
        return answer

    def record(self, command: Command, *options: str, env: Variables | None = None) -> Recording:
        self._recording_count += 1
        folder, truepeak = self.folder / f"run-{self._recording_count}", self.machine.truepeak
        output = self.run([truepeak, "run", "-q", *options, "-o", folder, "--", *command], env)
        report = self.run([truepeak, "report", folder, "--format", "json"], log_output=False)
        folder.with_suffix(".report").write_text(report)
        recording = Recording(output, json.loads(report), folder)
        if not recording.report["complete"]:
            raise Failed(f"the recording is incomplete: {', '.join(recording.warnings)}")
        return recording
