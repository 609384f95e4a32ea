"""Asks gdb or cuda-gdb for the stacks of a process that hangs."""

import os
import shutil
import subprocess
import tempfile
import time

_SETTINGS = ("debuginfod enabled off", "pagination off", "print symbol-loading off")
# These go to its input, since cuda-gdb 13.2 never gets to the -ex options after it has attached.
_COMMANDS = b"thread apply all backtrace 60\ndetach\nquit\n"


def backtraces(pid: int, deadline: float) -> str:
    search_path = f"{os.environ.get('PATH', '')}:/usr/local/cuda/bin"
    debugger = shutil.which("gdb") or shutil.which("cuda-gdb", path=search_path)
    if debugger is None or deadline <= time.monotonic():
        return ""
    command = [debugger, "-quiet", "-nx", "-p", str(pid)]
    command += [word for setting in _SETTINGS for word in ("-iex", f"set {setting}")]
    with tempfile.TemporaryFile("w+", errors="replace") as output:
        try:
            seconds = deadline - time.monotonic()
            subprocess.run(command, input=_COMMANDS, stdout=output, stderr=output, timeout=seconds)
            ending = ""
        except (OSError, subprocess.TimeoutExpired) as error:
            ending = str(error)
        output.seek(0)
        return f"== process {pid}, by {debugger}\n{output.read()}{ending}\n"
