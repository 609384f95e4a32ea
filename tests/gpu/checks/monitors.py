"""NVML's and CUPTI's figures."""

import os

from checks.check import Check, Failed, Skipped, size_text
from checks.comparison import compare
from checks.driver import FAMILIES
from checks.machine import SCRIPTS, Machine, Recording, json_lines


def _nvml(machine: Machine) -> str:
    recording = machine.record([machine.python, SCRIPTS / "nvml_row.py"])
    compare(recording)
    memory = recording.process["steps"][-1]["memory"]
    process, driver, rest = (
        memory[f"cuda0.{name}"]["end"] for name in ("process", "driver", "unattributed")
    )
    if driver + rest != process:
        raise Failed(f"driver and unattributed add up to {driver + rest:,}, not {process:,}")
    return f"cuda0.process equals NVML's own row, of which {size_text(rest)} is unattributed"


def _with_cupti(machine: Machine, scenario: str) -> Recording:
    # These programs load no libcudart, beside which truepeak would find the wheels' copy.
    folders = [os.environ.get("LD_LIBRARY_PATH", ""), *machine.cupti_folders]
    env = {"LD_LIBRARY_PATH": ":".join(filter(None, folders))}
    recording = machine.record(machine.scenario(scenario), "--cupti", env=env)
    if recording.process["cupti"] is None:
        raise Skipped(recording.warnings.get("cupti_unavailable", "CUPTI did not start"))
    return recording


def _cupti_coverage(machine: Machine) -> str:
    counts, faults = [], []
    for family in FAMILIES:
        try:
            recording = _with_cupti(machine, family)
            lines = json_lines(machine.run([machine.truepeak, "dump", recording.folder]))
            counts.append(f"{family} {sum('cupti_memory' in x.get('event', {}) for x in lines)}")
            compare(recording)
            # It did start, so here this means that it was silent about something.
            if message := recording.warnings.get("cupti_unavailable"):
                raise Failed(message)
        except Failed as failure:
            faults.append(f"{family}: {failure}")
    reported = f"Allocations that it reported: {', '.join(counts)}"
    if faults:
        raise Failed(f"{'; '.join(faults)}. {reported}")
    return f"no disagreement. {reported}"


def _cupti_static(machine: Machine) -> str:
    if machine.simulated:
        raise Skipped("only a GPU can settle this. The simulator compiles no PTX")
    recording = _with_cupti(machine, "static_memory")
    (printed,), (device,) = recording.printed, recording.process["devices"]
    if device["static_bytes"] is None:
        raise Failed(recording.warnings["cupti_unavailable"])
    size, reported = size_text(printed["size_bytes"]), size_text(device["static_bytes"])
    return f"{reported} reported for a module whose variable has {size}"


CHECKS = [
    Check("NVML", _nvml, needs_gpu=True),
    Check("CUPTI: coverage", _cupti_coverage, limit_seconds=60, needs_gpu=True, measures=True),
    Check("CUPTI: static memory", _cupti_static, needs_gpu=True, measures=True),
]
