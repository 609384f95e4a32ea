"""The cost of recording a training step."""

import statistics
import time

from checks.check import Check, Failed
from checks.frameworks import needing
from checks.machine import SCRIPTS, Command, Json, Machine

_PAIRS = 4
_STEPS = 60


def _recorded_times(machine: Machine, command: Command, steps: int) -> Json:
    recording = machine.record(command)
    process = recording.process
    # A recorder that saw nothing would be cheap.
    if len(process["steps"]) < steps or not process["peaks"].get("cuda0.allocated"):
        raise Failed("the recording lacks the steps or the tensors of the job that was timed")
    return recording.printed[0]


def _in_words(model: str, pairs: list[tuple[Json, Json]]) -> str:
    ratios = [recorded[model] / alone[model] for alone, recorded in pairs]
    step_ms = 1000 * statistics.median(alone[model] for alone, _ in pairs)
    return (
        f"the {model} model's step of {step_ms:.1f} ms takes {statistics.median(ratios):.3f} "
        f"times as long ({min(ratios):.3f} to {max(ratios):.3f})"
    )


def _overhead(machine: Machine) -> str:
    # Simulated kernels take no time, so there is nothing to average.
    most_pairs, steps = (1, 2) if machine.simulated else (_PAIRS, _STEPS)
    command = [machine.python, str(SCRIPTS / "torch_step.py"), str(steps)]
    pairs: list[tuple[Json, Json]] = []
    with needing("torch", machine):
        for index in range(most_pairs):
            start = time.monotonic()
            # The order alternates, so that a card that warms up favours neither.
            if index % 2 == 0:
                pairs.append((machine.ask(command), _recorded_times(machine, command, steps)))
            else:
                recorded = _recorded_times(machine, command, steps)
                pairs.append((machine.ask(command), recorded))
            if machine.seconds_left < 1.5 * (time.monotonic() - start):
                break
    if machine.simulated:
        return "the training steps run with and without truepeak"
    models = "; ".join(_in_words(model, pairs) for model in ("large", "small"))
    return f"{models}. Pairs of runs: {len(pairs)}, of {steps} steps"


CHECKS = [Check("overhead", _overhead, limit_seconds=150, needs_gpu=True, measures=True)]
