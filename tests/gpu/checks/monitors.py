"""NVML's and CUPTI's figures."""

import os

from checks.check import Check, Failed, Skipped, size_text
from checks.comparison import compare
from checks.driver import FAMILIES
from checks.machine import SCRIPTS
from checks.recording import Recording, json_lines
from checks.runner import Command, Runner


def _nvml(runner: Runner) -> str:
    recording = runner.record([runner.machine.python, SCRIPTS / "nvml_row.py"])
    compare(recording)
    memory = recording.process["steps"][-1]["memory"]
    process, driver, rest = (
        memory[f"cuda0.{name}"]["end"] for name in ("process", "driver", "unattributed")
    )
    if driver + rest != process:
        raise Failed(f"driver and unattributed add up to {driver + rest:,}, not {process:,}")
    return f"cuda0.process equals NVML's own row, of which {size_text(rest)} is unattributed"


def _nvml_latency(runner: Runner) -> str:
    times = runner.ask([runner.machine.python, SCRIPTS / "nvml_latency.py"])
    runner.keep("nvml-latency", times)
    answered = {name: call for name, call in times["nvml"].items() if "median_us" in call}
    medians = [f"{name} {call['median_us']:,.0f}" for name, call in answered.items()]
    slowest = [
        f"{name} {call['alone']['max_us']:,.0f} and {call['beside_nvml']['max_us']:,.0f}"
        for name, call in times["driver"].items()
    ]
    return (
        f"medians in microseconds: {', '.join(medians)}. "
        f"The slowest call of the driver, alone and beside a thread in NVML: {', '.join(slowest)}"
    )


def _with_cupti(runner: Runner, scenario: str) -> Recording:
    # These programs load no libcudart, beside which truepeak would find the wheels' copy.
    folders = runner.variables.get("LD_LIBRARY_PATH", os.environ.get("LD_LIBRARY_PATH", ""))
    env = {"LD_LIBRARY_PATH": ":".join(filter(None, [folders, *runner.machine.cupti_folders]))}
    recording = runner.record(runner.machine.scenario(scenario), "--cupti", env=env)
    if recording.process["cupti"] is None:
        raise Skipped(recording.warnings.get("cupti_unavailable", "CUPTI did not start"))
    return recording


def _cupti_coverage(runner: Runner) -> str:
    counts, faults = [], []
    for family in FAMILIES:
        try:
            recording = _with_cupti(runner, family)
            dump: Command = [runner.machine.truepeak, "dump", recording.folder]
            lines = json_lines(runner.run(dump, log_output=False))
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


def _cupti_static(runner: Runner) -> str:
    if runner.machine.simulated:
        raise Skipped("only a GPU can settle this. The simulator compiles no PTX")
    recording = _with_cupti(runner, "static_memory")
    (printed,), (device,) = recording.printed, recording.process["devices"]
    if device["static_bytes"] is None:
        raise Failed(recording.warnings["cupti_unavailable"])
    size, reported = size_text(printed["size_bytes"]), size_text(device["static_bytes"])
    return f"{reported} reported for a module whose variable has {size}"


NVML = [
    Check("NVML: process", _nvml, needs_gpu=True, alone=True),
    Check("NVML: latency", _nvml_latency, needs_gpu=True, measures=True, alone=True),
]
CUPTI = [
    Check("CUPTI: coverage", _cupti_coverage, limit_seconds=90, needs_gpu=True, measures=True),
    Check("CUPTI: static memory", _cupti_static, needs_gpu=True, measures=True),
]
