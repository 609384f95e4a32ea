"""Each family of the driver's calls, against the program's tally and the driver's counters."""

from collections.abc import Sequence
from functools import partial

from checks.check import Check, Failed, Skipped
from checks.comparison import compare
from checks.machine import Machine

FAMILIES = ("blocks", "virtual_memory", "pools", "graphs", "arrays", "reset")

# A program, one of its routes, and a scenario.
Run = tuple[str, str, str]

_WAYS_IN = (("linked", "symbols"), ("loaded", "dlsym"), ("loaded", "cuGetProcAddress"))
_BY_VERSION = "cudaGetDriverEntryPointByVersion"


def _compare_all(machine: Machine, runs: Sequence[Run]) -> int:
    count = 0
    for program, route, scenario in runs:
        try:
            count += compare(machine.record([machine.programs / program, route, scenario]))
        except Failed as failure:
            raise Failed(f"{scenario} by {route}: {failure}") from None
    return count


def _family(scenario: str, machine: Machine) -> str:
    count = _compare_all(machine, [(*way, scenario) for way in _WAYS_IN])
    return f"{count} figures equal, by symbol, dlsym and cuGetProcAddress"


def _runtime(program: str, machine: Machine) -> str:
    if program == "cudart_static" and machine.simulated:
        raise Skipped("only a GPU can settle this. The real libcudart stops on the simulator")
    runs = [
        (program, _BY_VERSION, "runtime_calls"),
        (program, _BY_VERSION, "runtime_pool"),
        (program, _BY_VERSION, "virtual_memory"),
        (program, "cudaGetDriverEntryPoint", "blocks"),
    ]
    count = _compare_all(machine, runs)
    return f"{count} figures equal, by cudaMalloc's family and cudaGetDriverEntryPoint*"


CHECKS = [
    *(Check(f"driver: {name.replace('_', ' ')}", partial(_family, name)) for name in FAMILIES),
    Check("libcudart: shared", partial(_runtime, "cudart_shared"), needs_gpu=True),
    Check("libcudart: static", partial(_runtime, "cudart_static"), needs_gpu=True),
]
