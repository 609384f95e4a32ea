"""The cost of recording a training step."""

import statistics
import time

from checks.check import Failed
from checks.machine import SCRIPTS
from checks.packages import needing
from checks.recording import Json
from checks.runner import Runner

_ROUNDS = 3
_STEPS = 60
_ALONE = "alone"
_RECORDED = {"recorded": {}, "without NVML": {"TRUEPEAK_NVML": "0"}}


def _step_seconds(runner: Runner, way: str, steps: int) -> Json:
    command = [runner.machine.python, str(SCRIPTS / "torch_step.py"), str(steps)]
    if way == _ALONE:
        return runner.ask(command)
    recording = runner.record(command, env=_RECORDED[way])
    process = recording.process
    # A recorder that saw nothing would be cheap.
    if process["step_count"] < steps or not process["peaks"].get("cuda0.allocated"):
        raise Failed("the recording lacks the steps or the tensors of the job that was timed")
    return recording.printed_facts


def _in_words(model: str, rounds: list[Json]) -> str:
    def ratio(way: str) -> str:
        ratios = [times[way][model] / times[_ALONE][model] for times in rounds]
        return f"{statistics.median(ratios):.3f} ({min(ratios):.3f} to {max(ratios):.3f}) {way}"

    step_ms = 1000 * statistics.median(times[_ALONE][model] for times in rounds)
    return f"the {model} step of {step_ms:.2f} ms takes {' and '.join(map(ratio, _RECORDED))}"


def _overhead(runner: Runner) -> str:
    # Simulated kernels take no time, so there is nothing to average.
    most_rounds, steps = (1, 2) if runner.machine.simulated else (_ROUNDS, _STEPS)
    ways = [_ALONE, *_RECORDED]
    rounds: list[Json] = []
    for index in range(most_rounds):
        start = time.monotonic()
        # The order rotates, so that a card that warms up favours no way.
        order = ways[index:] + ways[:index]
        rounds.append({way: _step_seconds(runner, way, steps) for way in order})
        runner.keep("step-seconds", rounds)
        if runner.seconds_left < 1.5 * (time.monotonic() - start):
            break
    if runner.machine.simulated:
        return "the training steps run with and without truepeak"
    models = "; ".join(_in_words(model, rounds) for model in rounds[0][_ALONE])
    return f"times as long: {models}. Rounds: {len(rounds)}, of {steps} steps"


CHECK = needing("torch", "overhead", _overhead, needs_gpu=True, measures=True, alone=True)
