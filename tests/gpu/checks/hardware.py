"""What the simulator had to guess."""

from functools import partial

from checks.check import Check, Failed, Skipped, size_text
from checks.comparison import compare
from checks.driver import FAMILIES
from checks.machine import SCRIPTS, Command, Json, Machine, Recording, json_lines

_HOOKS_OWN_CALLS = (
    "cuStreamIsCapturing",
    "cuPointerGetAttributes (relaxed)",
    "cuMemPoolGetAttribute (relaxed)",
    "cuDeviceGetGraphMemAttribute (relaxed)",
)


def _scenario(machine: Machine, name: str) -> Command:
    return [machine.programs / "loaded", "cuGetProcAddress", name]


def _refusals(results: Json) -> str:
    refused = [f"{name} with {result}" for name, result in results.items() if result != 0]
    return ", ".join(refused) or "none"


def _capture_queries(machine: Machine) -> str:
    results = machine.ask(_scenario(machine, "queries_during_capture"))
    if any(results[name] != 0 for name in _HOOKS_OWN_CALLS):
        raise Failed(f"a call that the hooks make is not safe. Refused: {_refusals(results)}")
    return f"the hooks' own calls are safe. Refused if not relaxed: {_refusals(results)}"


def _capture_outcomes(machine: Machine) -> str:
    command = _scenario(machine, "work_during_capture")
    alone = machine.ask(command)
    (recorded,) = machine.record(command).printed
    changed = [f"{n} gives {recorded[n]}, not {alone[n]}" for n in alone if recorded[n] != alone[n]]
    if changed:
        raise Failed(f"under truepeak, {'; '.join(changed)}")
    return f"{len(alone)} trials end as they do without truepeak. Refused: {_refusals(alone)}"


def _granularity(machine: Machine) -> str:
    costs = machine.ask(_scenario(machine, "granularity"))
    return "; ".join(f"{name}: {size_text(size)}" for name, size in costs.items())


def _library(name: str, machine: Machine) -> str:
    recording = machine.record([machine.python, SCRIPTS / "use_library.py", name])
    (printed,) = recording.printed
    before, after = (step["memory"] for step in recording.process["steps"])

    def growth(series: str) -> int:
        return int(after[series]["end"] - before[series]["end"])

    seen = growth("cuda0.driver")
    if "cuda0.unattributed" in before and "cuda0.unattributed" in after:
        context = size_text(before["cuda0.unattributed"]["end"])
        private = f"{size_text(growth('cuda0.unattributed'))}, from {context} for the context"
    else:
        private = "an unknown amount, for want of NVML"
    return (
        f"cuda0.driver grew by {size_text(seen)}, and cuda0.unattributed by {private}. "
        f"The card's free memory fell by {size_text(printed['card_bytes'])}"
    )


def _with_cupti(machine: Machine, scenario: str) -> Recording:
    recording = machine.record(_scenario(machine, scenario), "--cupti")
    if "cupti_unavailable" in recording.warnings:
        raise Skipped(recording.warnings["cupti_unavailable"])
    return recording


def _cupti_coverage(machine: Machine) -> str:
    counts = []
    for family in FAMILIES:
        recording = _with_cupti(machine, family)
        try:
            compare(recording)
        except Failed as failure:
            raise Failed(f"{family} with --cupti: {failure}") from None
        lines = json_lines(machine.run([machine.truepeak, "dump", recording.folder]))
        count = sum("cupti_memory" in line.get("event", {}) for line in lines)
        counts.append(f"{family} {count}")
    return f"no disagreement. Allocations that it reported: {', '.join(counts)}"


def _cupti_static(machine: Machine) -> str:
    if machine.simulated:
        raise Skipped("only a GPU can settle this. The simulator compiles no PTX")
    recording = _with_cupti(machine, "static_memory")
    (printed,), (device,) = recording.printed, recording.process["devices"]
    size, reported = size_text(printed["size_bytes"]), size_text(device["static_bytes"])
    return f"{reported} reported for a module whose variable has {size}"


_settles = partial(Check, needs_gpu=True)
_measures = partial(Check, needs_gpu=True, measures=True)

CHECKS = [
    _settles("capture: the hooks' calls", _capture_queries),
    _settles("capture: the program's calls", _capture_outcomes),
    _measures("granularity", _granularity),
    _measures("CUPTI: coverage", _cupti_coverage),
    _measures("CUPTI: static memory", _cupti_static),
    *(_measures(f"private: {n}", partial(_library, n)) for n in ("cuBLAS", "cuDNN", "NCCL")),
]
