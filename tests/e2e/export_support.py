"""Planted runs for `truepeak export`, and the way to its readers."""

import json
from pathlib import Path

from trace_files import Trace

from harness import CACHE, MIB, execute, truepeak

VIEWERS = CACHE / "viewers"

SECOND = 10**9
START_UNIX_NS = 1_700_000_000 * SECOND


def training(pid=100, extra_bytes=0, start_ns=1000, **fields):
    """100 MiB of weights. Step N takes from second 2N + 1 to 2N + 2. Peaks and ends in MiB:

    startup 150; train 400, 600 and 500, ending at 101, 102 and 103; between 202; validation 303.
    """
    defaults = {"start_unix_ns": START_UNIX_NS, "resident": 64 * MIB, "stacks": "LARGE_STACKS"}
    trace = Trace(pid, start_ns=start_ns, **defaults | fields)
    trace.allocate(0x100, 100 * MIB + extra_bytes).spike(50 * MIB)
    for n, spike in enumerate([300, 499, 398]):
        trace.at(start_ns + (2 * n + 1) * SECOND).begin(epoch=n // 2).spike(spike * MIB)
        trace.allocate(0x200 + 16 * n, MIB).at(start_ns + (2 * n + 2) * SECOND).end()
    trace.at(start_ns + 6 * SECOND + SECOND // 2).spike(99 * MIB)
    trace.at(start_ns + 7 * SECOND).begin("validation").spike(200 * MIB)
    return trace.at(start_ns + 8 * SECOND).end().finish(time_ns=start_ns + 9 * SECOND)


def killed_in_a_step(**fields):
    """One whole step that peaks at 1000 bytes, and one that had reached 700."""
    return Trace(**fields).step(1000).begin().allocate(0x100, 700).finish("SIGNALED", code=9)


def with_lost_events(**fields):
    return Trace(**fields).step(1000).finish(loss="the disk was full")


def export(run, to, output, *options):
    """Returns what it printed on stderr."""
    result = truepeak("export", run, "--to", to, "-o", output, *options)
    assert (result.returncode, result.stdout) == (0, ""), result.stderr
    return result.stderr


def read_back(viewer, path):
    reader = Path(__file__).with_name("export_readers.py")
    result = execute(VIEWERS / "bin" / "python", reader, viewer, path)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)
