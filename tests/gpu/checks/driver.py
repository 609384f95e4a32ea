"""Each family of the driver's calls, against the program's tally and the driver's counters."""

from collections.abc import Sequence
from functools import partial

from checks.check import Check, Failed, Skipped
from checks.comparison import compare
from checks.runner import Runner

FAMILIES = ("blocks", "virtual_memory", "pools", "graphs", "arrays", "reset")

# A program, one of its routes, and a scenario.
Run = tuple[str, str, str]

_WAYS_IN = (("linked", "symbols"), ("loaded", "dlsym"), ("loaded", "cuGetProcAddress"))
_BY_VERSION = "cudaGetDriverEntryPointByVersion"


def _compare_all(runner: Runner, runs: Sequence[Run]) -> int:
    count = 0
    for program, route, scenario in runs:
        try:
            count += compare(runner.record([runner.machine.programs / program, route, scenario]))
        except Failed as failure:
            raise Failed(f"{scenario} by {route}: {failure}") from None
    return count


def _family(scenario: str, runner: Runner) -> str:
    count = _compare_all(runner, [(*way, scenario) for way in _WAYS_IN])
    return f"{count} figures equal, by symbol, dlsym and cuGetProcAddress"


def _runtime(program: str, runner: Runner) -> str:
    if program == "cudart_static" and runner.machine.simulated:
        raise Skipped("only a GPU can settle this. The real libcudart stops on the simulator")
    runs = [
        (program, _BY_VERSION, "runtime_calls"),
        (program, _BY_VERSION, "runtime_pool"),
        (program, _BY_VERSION, "virtual_memory"),
        (program, "cudaGetDriverEntryPoint", "blocks"),
    ]
    count = _compare_all(runner, runs)
    return f"{count} figures equal, by cudaMalloc's family and cudaGetDriverEntryPoint*"


CHECKS = [
    *(Check(f"driver: {name.replace('_', ' ')}", partial(_family, name)) for name in FAMILIES),
    Check("libcudart: shared", partial(_runtime, "cudart_shared"), needs_gpu=True),
    Check("libcudart: static", partial(_runtime, "cudart_static"), needs_gpu=True),
]
