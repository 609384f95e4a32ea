"""Traces that users have kept go on giving the same report. tests/data/README.md describes them."""

import json
import shutil

import pytest
from trace_files import message, read_frames

from explain_support import holders, sizes_by_label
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


def chunks_of(run):
    (trace,) = run.glob("*.trace")
    return [message("Chunk").FromString(f.content) for f in read_frames(trace) if f.record_count]


def steps_of_the_ring():
    ring, levels = [0] * 100, [0]
    for i in range(9000):
        ring[i % 100] = 16 + i * i % 1009
        levels.append(sum(ring))
    steps = [levels[first : first + 3001] for first in (0, 3000, 6000)]
    return [{"start": step[0], "peak": max(step), "end": step[-1]} for step in steps]


def test_the_compact_forms_of_format_1_give_the_steps_that_were_planted():
    assert any(one.address_repeats and one.tick_shift for one in chunks_of(DATA / "compact-1"))

    report = report_of(DATA / "compact-1")
    assert (report["complete"], report["warnings"]) == (True, [])
    assert figures(report["processes"][0]) == steps_of_the_ring()


def test_the_compact_forms_of_format_2_give_the_steps_that_were_planted():
    (chunk,) = chunks_of(DATA / "compact-2")
    assert {0x01, 0x11, 0x21, 0x32, 0x80 + 99} <= set(chunk.kinds)
    assert max(chunk.tick_runs) > 100

    assert figures(report_of(DATA / "compact-2")["processes"][0]) == steps_of_the_ring()


def test_a_summary_in_format_1_gives_the_steps_and_holders_that_were_planted():
    report = report_of(DATA / "summary-1")
    assert (report["complete"], report["warnings"]) == (True, [])
    assert figures(report["processes"][0], "host.mapped") == [
        {"start": 4096 * n, "peak": 4096 * n + MIB, "end": 4096 * (n + 1)} for n in range(40)
    ]
    (holder,) = holders(DATA / "summary-1", "--series", "host.mapped")
    assert (holder["bytes"], holder["count"]) == (4096 * 39 + MIB, 40)


@pytest.mark.parametrize("form", ["full", "summary", "reduced"])
def test_two_devices_in_format_1_give_the_figures_of_their_program(form):
    def in_mib(start, peak, end):
        return {"start": start * MIB, "peak": peak * MIB, "end": end * MIB}

    run = DATA / "devices-1" / form
    report = report_of(run)
    (process,) = report["processes"]
    assert (report["complete"], report["warnings"]) == (True, [])
    in_the_pool = [in_mib(32 + 2 * n, 34 + 2 * n + 16 * (n + 1), 34 + 2 * n) for n in range(4)]
    assert figures(process, "cuda0.used") == figures(process, "cuda0.allocated") == in_the_pool
    assert figures(process, "cuda0.reserved") == [in_mib(256, 256, 256)] * 4
    assert figures(process, "cuda1.used") == [in_mib(8, 72, 8)] * 4
    assert figures(process, "cuda1.allocated") == [in_mib(0, 64, 0)] * 4
    assert (process["peaks"]["cuda1.driver"], process["peaks"]["cuda1.managed"]) == (72 * MIB, 0)
    model = next(scope["memory"] for scope in process["scopes"] if scope["name"] == "model")
    assert (model["cuda0.used"]["peak"], model["cuda1.used"]["peak"]) == (96 * MIB, 8 * MIB)
    assert sizes_by_label(run, "--by", "scope") == {
        "model/activations": 64 * MIB,
        "model": 32 * MIB,
        "history": 8 * MIB,
    }


def test_format_2_gives_the_replay_and_the_pending_free_that_were_planted():
    report = report_of(DATA / "format-2")
    assert (report["complete"], report["warnings"]) == (True, [])
    assert figures(report["processes"][0], "cuda0.used") == [
        {"start": 20, "peak": 800, "end": 20},
        {"start": 20, "peak": 450, "end": 50},
    ]


def test_a_pools_block_is_put_down_to_the_caller_of_truepeaks_header():
    found = holders(DATA / "devices-1" / "full")

    assert [h["label"] for h in found if "truepeak" in h["label"] or not h["line"]] == []


def test_a_run_can_be_moved_and_reading_leaves_it_as_it_was(tmp_path):
    def contents(folder):
        return {path.name: path.read_bytes() for path in folder.iterdir()}

    copy = shutil.copytree(DATA / "format-1", tmp_path / "elsewhere")
    before = contents(copy)
    assert report_of(copy) == report_of(DATA / "format-1")
    assert contents(copy) == before
