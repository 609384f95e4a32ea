"""Runs a check once more, with preloads/call_log.cc between truepeak and the driver.

The first run of each check has no such library, so that it tries the recorder as users have it.
"""

from collections import Counter
from dataclasses import replace

from checks.check import Check, Failed
from checks.recording import json_lines
from checks.runner import Runner

_PREFIX = "logged: "


def is_logged(check: Check) -> bool:
    return check.name.startswith(_PREFIX)


def logged(check: Check) -> Check:
    def run(runner: Runner) -> str:
        runner.preload("call_log")
        runner.variables["GPU_CHECK_CALL_LOG"] = str(runner.folder)
        check.run(runner)
        names = Counter(
            line.get("call", "dlsym")
            for log in runner.folder.glob("*.jsonl")
            for line in json_lines(log.read_text())
        )
        lookups = names["dlsym"] + names["cuGetProcAddress"] + names["cuGetProcAddress_v2"]
        if names.total() == lookups:
            raise Failed(f"the log has {lookups} lookups, but no other call")
        return f"{lookups:,} lookups and {names.total() - lookups:,} other calls"

    return replace(check, name=_PREFIX + check.name, run=run, needs_gpu=False, measures=False)
