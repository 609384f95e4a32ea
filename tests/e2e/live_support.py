"""Compares the figures that a process was given with those that its trace replays to."""

import json

from harness import MIB

MOMENTS = ("start", "peak", "end")


def printed_steps(run):
    return [json.loads(line) for line in run.stdout.splitlines()]


def assert_agree(live, replayed):
    for series in ("host.mapped", "host.shared"):
        assert live["memory"][series] == replayed["memory"][series] | {"accuracy": "exact"}
    told, truth = live["memory"]["host.heap"], replayed["memory"]["host.heap"]
    assert told["accuracy"] == "approximate"
    for moment in MOMENTS:
        assert abs(told[moment] - truth[moment]) <= max(truth[moment] / 100, 4 * MIB), moment


def assert_live_steps_agree(run):
    """Each step of the report was printed, in the process, once or more."""
    printed = printed_steps(run)
    replayed = {
        (step["phase"], step["index"]): step
        for process in run.report["processes"]
        for step in process["steps"]
    }
    assert {(step["phase"], step["index"]) for step in printed} == replayed.keys()
    for step in printed:
        assert_agree(step, replayed[step["phase"], step["index"]])
