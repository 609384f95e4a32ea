"""Traces that users have kept go on giving the same report. tests/data/README.md describes them."""

import json
import shutil

from trace_files import message, read_frames

from explain_support import holders
from harness import MIB, ROOT, figures, report_of

DATA = ROOT / "tests" / "data"


def cut_down_to(expected, actual):
    """`actual` without the fields that `expected` lacks, since a report may gain fields."""
    if isinstance(expected, dict) and isinstance(actual, dict):
        return {key: cut_down_to(expected[key], actual[key]) for key in expected if key in actual}
    if isinstance(expected, list) and isinstance(actual, list) and len(expected) == len(actual):
        return list(map(cut_down_to, expected, actual))
    return actual


def test_format_1_gives_the_report_that_was_planted():
    expected = json.loads((DATA / "format-1.json").read_text())
    assert cut_down_to(expected, report_of(DATA / "format-1")) == expected


def test_the_compact_forms_of_format_1_give_the_steps_that_were_planted():
    (trace,) = (DATA / "compact-1").iterdir()
    chunks = [message("Chunk").FromString(f.content) for f in read_frames(trace) if f.record_count]
    assert any(chunk.address_repeats and chunk.tick_shift for chunk in chunks)

    ring, levels = [0] * 100, [0]
    for i in range(9000):
        ring[i % 100] = 16 + i * i % 1009
        levels.append(sum(ring))
    steps = [levels[first : first + 3001] for first in (0, 3000, 6000)]
    report = report_of(trace.parent)
    assert (report["complete"], report["warnings"]) == (True, [])
    assert figures(report["processes"][0]) == [
        {"start": step[0], "peak": max(step), "end": step[-1]} for step in steps
    ]


def test_a_summary_in_format_1_gives_the_steps_and_holders_that_were_planted():
    report = report_of(DATA / "summary-1")
    assert (report["complete"], report["warnings"]) == (True, [])
    assert figures(report["processes"][0], "host.mapped") == [
        {"start": 4096 * n, "peak": 4096 * n + MIB, "end": 4096 * (n + 1)} for n in range(40)
    ]
    (holder,) = holders(DATA / "summary-1", "--series", "host.mapped")
    assert (holder["bytes"], holder["count"]) == (4096 * 39 + MIB, 40)


def test_a_run_can_be_moved_and_reading_leaves_it_as_it_was(tmp_path):
    def contents(folder):
        return {path.name: path.read_bytes() for path in folder.iterdir()}

    copy = shutil.copytree(DATA / "format-1", tmp_path / "elsewhere")
    before = contents(copy)
    assert report_of(copy) == report_of(DATA / "format-1")
    assert contents(copy) == before
