"""What the simulator had to guess."""

from functools import partial

from checks.check import Check, Failed, size_text
from checks.comparison import compare, require_no_doubt
from checks.machine import SCRIPTS
from checks.recording import Json, json_lines
from checks.runner import Runner

_HOOKS_OWN_CALLS = (
    "cuStreamIsCapturing",
    "cuPointerGetAttributes (relaxed)",
    "cuMemPoolGetAttribute (relaxed)",
    "cuDeviceGetGraphMemAttribute (relaxed)",
)


def _refusals(results: Json) -> str:
    refused = [f"{name} with {result}" for name, result in results.items() if result != 0]
    return ", ".join(refused) or "none"


def _capture_queries(runner: Runner) -> str:
    results = runner.ask(runner.machine.scenario("queries_during_capture"))
    if any(results[name] != 0 for name in _HOOKS_OWN_CALLS):
        raise Failed(f"a call that the hooks make is not safe. Refused: {_refusals(results)}")
    return f"the hooks' own calls are safe. Refused if not relaxed: {_refusals(results)}"


def _capture_outcomes(runner: Runner) -> str:
    command = runner.machine.scenario("work_during_capture")
    alone = runner.ask(command)
    recording = runner.record(command)
    (recorded,) = recording.printed
    changed = [f"{n} gives {recorded[n]}, not {alone[n]}" for n in alone if recorded[n] != alone[n]]
    if changed:
        raise Failed(f"under truepeak, {'; '.join(changed)}")
    require_no_doubt(recording)
    return f"{len(alone)} trials end as they do without truepeak. Refused: {_refusals(alone)}"


def _granularity(runner: Runner) -> str:
    costs = runner.ask(runner.machine.scenario("granularity"))
    return "; ".join(f"{name}: {size_text(size)}" for name, size in costs.items())


def _library(name: str, runner: Runner) -> str:
    recording = runner.record([runner.machine.python, SCRIPTS / "use_library.py", name])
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


def _context_end(runner: Runner) -> str:
    count = compare(runner.record(runner.machine.scenario("context_end")))
    return f"{count} figures equal: a reset ends pinned blocks, and not those of pools and graphs"


def _waiting_free(runner: Runner) -> str:
    recording = runner.record(runner.machine.scenario("waiting_free"))
    compare(recording)
    if recording.printed_facts["overlapped"]:
        return "cuMemFree waited, and the peak has both its block and the other thread's"
    return "cuMemFree did not wait, and the peak has one block"


def _quota(runner: Runner) -> str:
    runner.preload("quota")
    command = runner.machine.scenario("over_quota", route="dlsym")
    if not json_lines(runner.run(command))[-1]["refused"]:
        raise Failed("the quota refuses nothing, even without truepeak")
    recording = runner.record(command)
    if not recording.printed_facts["refused"]:
        raise Failed("under truepeak, the program gets a block that its quota forbids")
    compare(recording)
    return "a preloaded dlsym still refuses the block, and the permitted one is counted"


def _attributes(runner: Runner) -> str:
    output = runner.run([runner.machine.python, SCRIPTS / "attributes.py"], log_output=False)
    (facts,) = json_lines(output)
    runner.keep("card", facts)
    return f"{size_text(facts['total_bytes'])}, and {len(facts['attributes'])} attributes"


_settles = partial(Check, needs_gpu=True)
_measures = partial(Check, needs_gpu=True, measures=True)

ATTRIBUTES = _measures("the card's attributes", _attributes)
QUOTA = Check("quota", _quota)
WAITING_FREE = _settles("a waiting free", _waiting_free, alone=True)
CHECKS = [
    _settles("capture: the hooks' calls", _capture_queries),
    _settles("capture: the program's calls", _capture_outcomes),
    _settles("a context's end", _context_end),
]
# These read the free memory of the whole card.
COSTS = [
    _measures("granularity", _granularity, alone=True),
    *(
        _measures(f"private: {name}", partial(_library, name), alone=True)
        for name in ("cuBLAS", "cuDNN", "NCCL")
    ),
]
