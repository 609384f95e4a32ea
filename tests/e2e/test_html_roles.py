"""What the HTML report says of roles, of single moments, and of running out of memory."""

import json
import shlex

import pytest
from html_runs import MAIN, MS, gpu_training, labelled_training, long_gpu_training
from trace_files import Trace, python_frame, write_run

from harness import KIB, MIB, truepeak
from summary_support import reduced

pytest_plugins = ["html_support"]

PARAMETERS, GRADIENTS, ACTIVATIONS = (0x3F, 0x5F, 0xD0), (0xE5, 0x67, 0x9F), (0x35, 0xB6, 0xCC)
BUILD = ("100.0 MiB", "model.py:12 build parameters")


@pytest.fixture
def run(tmp_path):
    return write_run(tmp_path / "run", labelled_training())


@pytest.fixture
def failed(tmp_path):
    return write_run(tmp_path / "failed", labelled_training(fails=True))


def test_the_peak_and_the_timeline_are_divided_by_role(open_report, run):
    page = open_report(run)

    assert page.texts("#makeup .key > span") == [
        "activations 200.0 MiB 50.0%",
        "parameters 100.0 MiB 25.0%",
        "gradients 100.0 MiB 25.0%",
    ]
    assert page.texts(".legend .role") == ["parameters", "gradients", "activations"]
    assert "cuda0.used 400.0 MiB activations 200.0 MiB gradients 100.0 MiB parameters 100.0" in (
        page.timeline.tooltip(0.43)
    )
    base, *above = (page.timeline.share_of(c, 0.83) for c in (PARAMETERS, GRADIENTS, ACTIVATIONS))
    assert above == pytest.approx([base, 2 * base], rel=0.15) and base > 0.05
    assert page.timeline.share_of(ACTIVATIONS, 0.5) == 0
    assert "batch x 8x256" in page.texts("#detail-figures span")
    assert "batch: x 16x256" in page.timeline.tooltip(0.7)


def test_the_holders_are_those_of_explain_with_their_roles(open_report, run):
    page = open_report(run)

    largest = json.loads(truepeak("explain", run, "--format", "json").stdout)["holders"][0]
    assert largest["label"].endswith("(5 alike)")
    assert page.holders[0] == ("200.0 MiB", " ".join([*largest["label"].split(), "activations"]))
    assert BUILD in page.holders
    page.click("#grouping-choice button", "role")
    assert page.holders[1] == ("100.0 MiB", "parameters all from model.py:12 build")


def test_a_click_gives_the_holders_at_that_moment_and_the_command_for_them(open_report, run):
    page = open_report(run)

    page.timeline.click(0.68)
    assert page.selected == "train step 1"
    assert page.text("#live-title") == "Live at 0.680 s: 180.0 MiB"
    layers = [f"model.py:88 Block.forward blocks.{n} forward activations" for n in range(2)]
    assert sorted(page.holders) == [BUILD, *(("40.0 MiB", layer) for layer in layers)]
    command = shlex.split(page.text("#moment-note code"))
    assert float(command[command.index("--at") + 1].removesuffix("s")) == pytest.approx(0.68, 0.01)
    assert "180.0 MiB of cuda0.used was live" in truepeak(*command[1:]).stdout

    page.click("#to-peak")
    assert page.text("#live-title") == "Live at that peak"
    assert page.frames[0] == "all · 400.0 MiB"
    page.timeline.click(0.15)
    assert (page.selected, page.holders) == ("startup", [BUILD])
    page.timeline.click(0.07)
    assert page.text("#no-holders") == "Nothing was live."


def test_one_spike_in_a_long_run_stands_out_and_a_click_finds_it(open_report, tmp_path):
    page = open_report(write_run(tmp_path / "run", long_gpu_training(2000, spike_step=1200)))
    page.enter("#go-to", "train:0")

    assert page.timeline.spikes() == [pytest.approx(0.6, abs=0.003)]
    page.timeline.click(0.601)
    assert page.selected == "train step 1200"
    assert page.holders[0] == ("600.0 MiB", "model.py:9 confusion_matrix temporaries")


def test_a_run_without_roles_shows_none(open_report, tmp_path):
    page = open_report(write_run(tmp_path / "run", gpu_training()))

    page.timeline.click(0.41)
    assert [size for size, _ in page.holders] == ["200.0 MiB", "100.0 MiB"]
    assert page.texts("#verdict, .role") == []
    assert page.texts("#grouping-choice button") == ["by line", "by layer", "by scope"]


def test_a_summary_has_the_roles_of_its_peak_and_no_other_moments(open_report, run):
    page = open_report(reduced(run))

    assert page.texts("#makeup .key > span")[0] == "activations 200.0 MiB 50.0%"
    page.timeline.click(0.3)
    assert (page.selected, page.text("#live-title")) == ("train step 0", "Live at that peak")


def test_a_report_of_one_phase_begins_with_what_was_live_by_then(open_report, run):
    page = open_report(run, "--phase", "train")

    assert "cuda0.used 100.0 MiB parameters 100.0 MiB" in page.timeline.tooltip(0.02)
    page.timeline.click(0.02)
    assert page.holders == [BUILD]


def test_a_summary_of_a_failure_opens_on_it_without_a_map(open_report, failed):
    page = open_report(reduced(failed), width=420)

    assert page.text("h1").startswith("out of memory in train step 1")
    assert page.rows("#makeup")[0][:3] == ["200.0 MiB", "50.0%", "activations"]
    assert page.texts("#slabs") == []
    assert page.evaluate("() => document.documentElement.scrollWidth") == 420


@pytest.mark.parametrize("scripts", [True, False])
def test_after_a_failure_the_page_opens_on_it(open_report, failed, scripts):
    page = open_report(failed, scripts=scripts)

    assert page.text("h1").startswith("out of memory in train step 1: 250.0 MiB more was asked for")
    assert "model.py:95 loss" in page.text("#remarks")
    advice = json.loads(truepeak("advise", failed, "--format", "json").stdout)["advice"]
    assert advice[0]["change"] in page.texts("#advice code")
    if not scripts:
        return
    assert [row[:3] for row in page.rows("#makeup")] == [
        ["200.0 MiB", "50.0%", "activations"],
        ["100.0 MiB", "25.0%", "parameters"],
        ["100.0 MiB", "25.0%", "gradients"],
    ]
    assert page.texts("#makeup .key > span") == ["cached 500.0 MiB", "the request 250.0 MiB"]
    assert page.text("#makeup .limit") == "the card: 1.00 GiB"
    assert page.selected == "train step 1"
    assert page.text("#live-title") == "Live when memory ran out: 400.0 MiB"
    page.timeline.click(0.3)
    page.timeline.click(0.82)
    assert page.text("#live-title") == "Live when memory ran out: 400.0 MiB"


def test_the_map_of_slabs_shows_why_the_request_did_not_fit(open_report, failed):
    page = open_report(failed)

    assert page.text("#slab-figures") == (
        "2 slabs of 900.0 MiB, with 500.0 MiB free in 3 pieces of up to 200.0 MiB. "
        "That is enough for the request, but it needs one piece."
    )

    def tooltip(place_mib):
        """A row of the map is as long as the request."""
        box, (row, rest) = page.box("#slab-map"), divmod(place_mib, 250)
        page.hover((box["x"] + box["width"] * rest / 250, box["y"] + 24 * row + 10))
        return page.text("#tooltip")

    assert tooltip(50).startswith("parameters 100.0 MiB model.py:12 build")
    assert tooltip(150) == "free 100.0 MiB in a slab of 600.0 MiB"
    assert tooltip(300).startswith("activations 40.0 MiB model.py:88 Block.forward blocks.2")
    assert tooltip(550) == "free 200.0 MiB in a slab of 600.0 MiB"


def test_a_killed_process_opens_on_its_last_moment(open_report, tmp_path):
    trace = Trace().step(90 * MIB).begin()
    trace.allocate(16, 70 * MIB, trace.stack(MAIN)).finish("SIGNALED", code=9)
    page = open_report(write_run(tmp_path / "run", trace))

    assert page.text("h1").startswith("killed by SIGKILL (train step 1, partial)")
    assert page.text("#live-title") == "Live when the process ended: 70.0 MiB"
    assert page.selected == "train step 1"
    assert page.holders == [("70.0 MiB", "train.py:40 main")]


def test_stacks_that_the_page_has_no_room_for_are_summed_and_said_to_be(open_report, tmp_path):
    worker = Trace(101, parent_pid=100, start_ns=1100 * MS)
    for line in range(1, 2001):
        stack = worker.stack(python_frame("/job/data.py", line, "load"))
        worker.allocate(16 * line, 64 * line * KIB, stack)
    run = write_run(tmp_path / "run", gpu_training(), worker.finish())
    page = open_report(run, "--unit", "B")
    page.click("#processes button", "pid 101")

    assert page.holders[0] == (f"{128_000 * KIB} B", "data.py:2000 load")
    assert page.holders[-1][1].startswith("small stacks that this file has no room for")
    listed = sum(int(size.removesuffix(" B")) for size, _ in page.holders)
    assert listed == 64 * KIB * sum(range(2001))
