"""A framework's trace is nearly all small blocks of the host, and too large for the archive.

So beside each large run go a summary trace, and the events that concern the device.
"""

import os
import shutil
import threading
import time
from pathlib import Path

from checks.archive import is_small
from checks.processes import execute

_REDUCE = '"$0" reduce "$1" -o "$2"'
# Leaves out the host's memory, and the definitions of stacks.
_DEVICE_EVENTS = (
    '"$0" dump "$1" | '
    """LC_ALL=C grep -vE '"(heap|map|unmap|sample|call|call_path|code_file)":[{]' >"$2" """
)


def condense(folder: Path, truepeak: Path, deadline: float, stop: threading.Event) -> None:
    """Does so for each run in a check's folder, as far as there is time."""
    runs = [run for run in sorted(folder.glob("run-*")) if not run.suffix and not is_small(run)]
    for script, suffix in ((_REDUCE, ".summary"), (_DEVICE_EVENTS, ".events")):
        for run in runs:
            if stop.is_set() or time.monotonic() >= deadline:
                return
            result = run.with_suffix(suffix)
            words = ["sh", "-c", script, str(truepeak), str(run), str(result)]
            if execute(words, os.environ, deadline, stop).code is None:
                # A part would be taken for the whole.
                shutil.rmtree(result, ignore_errors=True)
                result.unlink(missing_ok=True)
