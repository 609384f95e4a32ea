"""Runs commands within the time that the current check has left."""

import contextlib
import json
import os
import shlex
import signal
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO

from checks.check import Failed, Skipped

ROOT = Path(__file__).resolve().parents[3]
SCRIPTS = ROOT / "tests" / "gpu" / "scripts"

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
    "XLA_PYTHON_CLIENT_ALLOCATOR",
)
# For a killed process to give the card's memory back before the next check.
_DYING_SECONDS = 5

Command = Sequence[str | Path]
Json = dict[str, Any]


def json_lines(output: str) -> list[Json]:
    """Libraries print things of their own in between."""
    return [json.loads(line) for line in output.splitlines() if line.startswith("{")]


@dataclass(frozen=True)
class Recording:
    output: str
    report: Json
    folder: Path

    @property
    def printed(self) -> list[Json]:
        return json_lines(self.output)

    @property
    def process(self) -> Json:
        """The one that did the work, and not a wrapper script or a helper."""
        processes: list[Json] = self.report["processes"]
        return max(processes, key=lambda process: (len(process["steps"]), len(process["devices"])))

    @property
    def warnings(self) -> dict[str, str]:
        return {warning["code"]: warning["message"] for warning in self.report["warnings"]}


class Machine:
    def __init__(self, build: Path, python: str, scratch: Path, log: TextIO) -> None:
        self.truepeak = build / "bin" / "truepeak"
        self.programs = build / "tests" / "gpu"
        self.python = python
        self.simulated = False
        self.shared = False
        self.frameworks: list[str] = []
        self.cupti_folders: list[str] = []
        self._devices: list[str] = []
        self._scratch = scratch
        self._log = log
        self._allowed_seconds = 0.0
        self._deadline = 0.0

    def allow(self, seconds: float) -> None:
        self._allowed_seconds = seconds
        self._deadline = time.monotonic() + seconds

    @property
    def seconds_left(self) -> float:
        return max(0, self._deadline - time.monotonic())

    def first_devices(self, count: int) -> dict[str, str]:
        """The variable that hides the others, on which TensorFlow and JAX would take memory too."""
        return {"CUDA_VISIBLE_DEVICES": ",".join(self._devices[:count])} if self._devices else {}

    def scenario(self, name: str) -> Command:
        return [self.programs / "loaded", "cuGetProcAddress", name]

    def identify(self) -> str:
        """Finds out what is here, and says it in a few lines."""
        version = self.run([self.truepeak, "--version"]).strip()
        found = self.ask([self.python, SCRIPTS / "identify.py"])
        if "error" in found:
            raise Failed(f"nothing was checked: {found['error']}")
        self.simulated = found["simulated"]
        self.shared = found["shared"]
        self.frameworks = found["frameworks"]
        self.cupti_folders = found["cupti_folders"]
        named = os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")
        self._devices = [named[i] if named[0] else str(i) for i in range(found["device_count"])]
        where = "THE SIMULATOR, which proves nothing about a GPU" if self.simulated else "a GPU"
        lines = [f"{version} on {where}", f"{found['name']}, driver for CUDA {found['version']}"]
        if self.shared:
            lines.append(
                "Others may be using the card: it is not filled, and they can disturb measurements"
            )
        return "\n".join(lines)

    def run(self, command: Command, env: Mapping[str, str] | None = None) -> str:
        """The standard output of a command that must succeed."""
        if self._allowed_seconds <= 0:
            raise Failed("not run: the time limit for all checks was reached")
        words = [str(word) for word in command]
        env = {**self.first_devices(1), **(env or {})}
        settings = [f"{name}={value}" for name, value in env.items()]
        self._log.write(f"$ {shlex.join(settings + words)}\n")
        code, output, errors = self._execute(words, env)
        self._log.write(f"{output}{errors}[exit code: {code}]\n")
        last_line = errors.strip().rpartition("\n")[2][:300]
        if code is None:
            raise Failed(f"stopped at its time limit of {self._allowed_seconds:.0f} s")
        if code == _EXIT_UNSUPPORTED:
            raise Skipped(last_line)
        if code != 0:
            raise Failed(f"exit code {code}: {last_line}")
        return output

    def ask(self, command: Command) -> Json:
        """The one line of JSON that a command prints."""
        (answer,) = json_lines(self.run(command))
        return answer

    def record(
        self, command: Command, *options: str, env: Mapping[str, str] | None = None
    ) -> Recording:
        folder = Path(tempfile.mkdtemp(dir=self._scratch))
        output = self.run([self.truepeak, "run", "-q", *options, "-o", folder, "--", *command], env)
        report = json.loads(self.run([self.truepeak, "report", folder, "--format", "json"]))
        recording = Recording(output, report, folder)
        if not report["complete"]:
            raise Failed(f"the recording is incomplete: {', '.join(recording.warnings)}")
        return recording

    def _execute(self, words: list[str], env: Mapping[str, str]) -> tuple[int | None, str, str]:
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(_NOT_INHERITED)}
        # Files and not pipes, which a process that is stuck in the driver would hold open.
        with (
            tempfile.TemporaryFile("w+", errors="replace") as output,
            tempfile.TemporaryFile("w+", errors="replace") as errors,
        ):
            process = subprocess.Popen(
                words,
                env={**inherited, **env},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=errors,
                start_new_session=True,
            )
            try:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(self.seconds_left)
            finally:
                code = process.returncode
                if code is None:
                    os.killpg(process.pid, signal.SIGKILL)
                    with contextlib.suppress(subprocess.TimeoutExpired):
                        process.wait(_DYING_SECONDS)
            output.seek(0)
            errors.seek(0)
            return code, output.read(), errors.read()
