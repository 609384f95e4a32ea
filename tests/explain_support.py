"""Runs `truepeak explain`, and finds the lines that it should name."""

import json

from harness import truepeak


def explain(folder, *options):
    """The JSON, whose holders must always add up and be in order."""
    result = truepeak("explain", folder, *options, "--format", "json")
    assert result.returncode == 0, result.stderr
    answer = json.loads(result.stdout)
    sizes = [holder["bytes"] for holder in answer["holders"]]
    assert sum(sizes) == answer["bytes"]
    assert sizes == sorted(sizes, reverse=True)
    return answer


def holders(folder, *options):
    return explain(folder, *options)["holders"]


def sizes_by_label(folder, *options):
    return {holder["label"]: holder["bytes"] for holder in holders(folder, *options)}


def the_holder_of(size_bytes, all_holders):
    (holder,) = [holder for holder in all_holders if holder["bytes"] == size_bytes]
    return holder


def line_with(text, source):
    """The number of the only line that has this text."""
    (number,) = [n for n, line in enumerate(source.splitlines(), 1) if text in line]
    return number


def assert_python_stacks_are_the_interpreters_own(run):
    """For tests/programs/python_stacks.py, which prints the size and the stack of each block."""
    found = holders(run.folder, "--by", "stack", "--library-frames", "--series", "host.heap")
    expected = json.loads(run.stdout)
    assert len(expected) > 20
    for size_bytes, frames in expected:
        stack = the_holder_of(size_bytes, found)["stack"]
        python = [f for f in stack if f["file"] and not f["binary"]]
        assert [[f["file"], f["function"], f["line"]] for f in python] == frames
    assert run.warning_codes == set()
