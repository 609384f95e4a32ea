"""The cost of recording a training step."""

import statistics

from checks.check import Check
from checks.frameworks import needing
from checks.machine import SCRIPTS, Machine

_PAIRS = 4
_STEPS = 100


def _overhead(machine: Machine) -> str:
    # Simulated kernels take no time, so there is nothing to average.
    pairs, steps = (1, 2) if machine.simulated else (_PAIRS, _STEPS)
    command = [machine.python, str(SCRIPTS / "torch_step.py"), str(steps)]
    seconds: dict[bool, list[float]] = {False: [], True: []}
    with needing("torch", machine):
        for pair in range(pairs):
            # The order alternates, so that a card that warms up favours neither.
            for recorded in (pair % 2 == 1, pair % 2 == 0):
                answer = machine.record(command).printed[0] if recorded else machine.ask(command)
                seconds[recorded].append(answer["step_seconds"])
    ratios = [a / b for a, b in zip(seconds[True], seconds[False], strict=True)]
    if machine.simulated:
        return "the training step runs with and without truepeak"
    return (
        f"a step of {statistics.median(seconds[False]) * 1000:.1f} ms takes "
        f"{statistics.median(ratios):.3f} times as long ({min(ratios):.3f} to {max(ratios):.3f} "
        f"in {pairs} interleaved pairs of {steps} steps)"
    )


CHECKS = [Check("overhead", _overhead, limit_seconds=150, needs_gpu=True, measures=True)]
