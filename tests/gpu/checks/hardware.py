"""What the simulator had to guess."""

from functools import partial

from checks.check import Check, Failed, size_text
from checks.comparison import compare, require_no_doubt
from checks.machine import SCRIPTS, Json, Machine

_HOOKS_OWN_CALLS = (
    "cuStreamIsCapturing",
    "cuPointerGetAttributes (relaxed)",
    "cuMemPoolGetAttribute (relaxed)",
    "cuDeviceGetGraphMemAttribute (relaxed)",
)


def _refusals(results: Json) -> str:
    refused = [f"{name} with {result}" for name, result in results.items() if result != 0]
    return ", ".join(refused) or "none"


def _capture_queries(machine: Machine) -> str:
    results = machine.ask(machine.scenario("queries_during_capture"))
    if any(results[name] != 0 for name in _HOOKS_OWN_CALLS):
        raise Failed(f"a call that the hooks make is not safe. Refused: {_refusals(results)}")
    return f"the hooks' own calls are safe. Refused if not relaxed: {_refusals(results)}"


def _capture_outcomes(machine: Machine) -> str:
    command = machine.scenario("work_during_capture")
    alone = machine.ask(command)
    recording = machine.record(command)
    (recorded,) = recording.printed
    changed = [f"{n} gives {recorded[n]}, not {alone[n]}" for n in alone if recorded[n] != alone[n]]
    if changed:
        raise Failed(f"under truepeak, {'; '.join(changed)}")
    require_no_doubt(recording)
    return f"{len(alone)} trials end as they do without truepeak. Refused: {_refusals(alone)}"


def _granularity(machine: Machine) -> str:
    costs = machine.ask(machine.scenario("granularity"))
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


def _context_end(machine: Machine) -> str:
    count = compare(machine.record(machine.scenario("context_end")))
    return f"{count} figures equal: a reset ends pinned blocks, and not those of pools and graphs"


_settles = partial(Check, needs_gpu=True)
_measures = partial(Check, needs_gpu=True, measures=True)

CHECKS = [
    _settles("capture: the hooks' calls", _capture_queries),
    _settles("capture: the program's calls", _capture_outcomes),
    _settles("a context's end", _context_end),
    _measures("granularity", _granularity),
    *(_measures(f"private: {n}", partial(_library, n)) for n in ("cuBLAS", "cuDNN", "NCCL")),
]
