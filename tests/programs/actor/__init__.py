"""The tests' side of the actor, whose scripts are described in script.h."""

import contextlib
import os
import signal
import subprocess

from harness import PROGRAMS, TIMEOUT_SECONDS, TRUEPEAK, bare_preload, figures, start

ACTOR = PROGRAMS / "actor"
PAGE = os.sysconf("SC_PAGE_SIZE")
CHURN_BYTES = 64
# Enough events to fill a thread's buffer several times over.
FILL_BUFFERS = "churn 60000"


def steps(*bodies):
    """A script with one step for each of `bodies`."""
    return " ".join(f"begin train {body} end" for body in bodies)


def levels(process, series="host.heap"):
    """(start, peak, end) of each step."""
    return [(step["start"], step["peak"], step["end"]) for step in figures(process, series)]


def planted(process, series="host.heap"):
    """`levels`, less what the runtime held as the first step began."""
    absolute = levels(process, series)
    return [tuple(level - absolute[0][0] for level in step) for step in absolute]


def launch(launcher, folder, *command, env=None):
    """The command line and variables that record `command`, by "run" or by "preload"."""
    if launcher == "run":
        return [TRUEPEAK, "run", "-q", "-o", folder, "--", *command], env
    return command, bare_preload(folder) | (env or {})


class Job:
    """A recorded script that has been started, and that stops at each `pause`."""

    def __init__(self, launcher, folder, script, env=None):
        command, env = launch(launcher, folder, ACTOR, script, env=env)
        self.process = start(*command, env=env, stderr=subprocess.PIPE, start_new_session=True)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        if self.process.returncode is None:
            self.kill_all()
        self.process.__exit__(*exception)

    def wait_for_pause(self):
        """Returns the pid of the process that paused."""
        line = self.process.stdout.readline()
        assert line.startswith("paused "), line or self.process.stderr.read()
        return int(line.split()[1])

    def resume(self):
        self.process.stdin.write("\n")
        self.process.stdin.flush()

    def kill_all(self):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)

    def finish(self):
        """Returns once every process that shares the job's output has ended."""
        self.process.wait(TIMEOUT_SECONDS)
        output, errors = self.process.stdout.read(), self.process.stderr.read()
        return subprocess.CompletedProcess(
            self.process.args, self.process.returncode, output, errors
        )
