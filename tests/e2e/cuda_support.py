"""Runs the programs of tests/cuda_programs on the simulated driver, and reads their ledgers."""

import json

from harness import BUILD, CUDASIM, execute

PROGRAMS = BUILD / "tests" / "cuda_programs"
MACHINE = {
    "TRUEPEAK_BUILD_DIR": BUILD,
    "CUDASIM_DEVICE_COUNT": 2,
    "CUDASIM_DEVICE_BYTES": 1 << 30,
    "CUDA_VISIBLE_DEVICES": "0,1",
}

# "PROGRAM/ROUTE": every way in which a program can come by the driver's functions.
ROUTES = [
    "linked/symbols",
    "linked/dlsym_default",
    "linked/proc_v1",
    "linked/proc_v2",
    "loaded/dlsym",
    "loaded/dlsym_reloaded",
    "loaded/proc_v1",
    "loaded/proc_v2",
    "loaded/self_lookup_v1",
    "loaded/self_lookup_v2",
]
# One for each of the three mechanisms.
MAIN_ROUTES = ["linked/symbols", "loaded/dlsym", "loaded/self_lookup_v2"]


def simulated(program, *arguments):
    """The command that runs a test program on the simulated driver."""
    return [CUDASIM, "--driver-only", PROGRAMS / program, *arguments]


def scenario(route, *arguments):
    """The command that runs a scenario of scenarios.h through one of ROUTES."""
    return simulated(*route.split("/"), *arguments)


def run_unrecorded(*command, env=None):
    result = execute(*command, env=MACHINE | (env or {}))
    assert result.returncode == 0, result.stderr
    return result


def figures(step, series):
    """A step's (start, peak, end). A series that the process never used may be left out."""
    memory = step["memory"].get(series)
    return (memory["start"], memory["peak"], memory["end"]) if memory else (0, 0, 0)


def by_phase(run, series):
    """The figures of a run whose phases have one step each."""
    return {step["phase"]: figures(step, series) for step in run.main["steps"]}


def approximate(run):
    """Those of the ledger's series that the report does not call exact."""
    inexact = {name for name, about in run.report["series"].items() if about["accuracy"] != "exact"}
    return inexact & ledger_steps(run)[0]["memory"].keys()


def approximate_when_live(run):
    """Those of the ledger's series that were not called exact as some step ended."""
    return {
        name
        for step in ledger_steps(run)
        for name, told in step["live"]["memory"].items()
        if told["accuracy"] != "exact" and name in step["memory"]
    }


def ledger_steps(run):
    return [json.loads(line) for line in run.stdout.splitlines()]


def assert_agrees_with_ledger(run):
    ledger, recorded = ledger_steps(run), run.main["steps"]
    assert ledger, "the program printed no step"
    assert [step["phase"] for step in recorded] == [step["phase"] for step in ledger]
    for index, (step, truth) in enumerate(zip(recorded, ledger, strict=True)):
        expected = {series: figures(truth, series) for series in truth["memory"]}
        wrong = [
            f"{where} {series} is {figures(told, series)}, not {value}"
            for where, told in {"replayed": step, "live": truth["live"]}.items()
            for series, value in expected.items()
            if figures(told, series) != value
        ]
        assert not wrong, f"step {index} ({step['phase']}): {'; '.join(wrong)}"
    assert run.report["complete"]


def assert_exact(run):
    """The figures are the ledger's, and the report stands by them."""
    assert_agrees_with_ledger(run)
    assert approximate(run) == approximate_when_live(run) == set()
