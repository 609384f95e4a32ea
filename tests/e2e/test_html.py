"""The HTML report in a browser, on traces whose figures were planted."""

import os
import shlex

import pytest
from browser import SHIFT
from html_runs import MAIN, MS, gpu_training, long_training
from trace_files import (
    Trace,
    layer_label,
    native_frame,
    operation_label,
    python_frame,
    scope_label,
    write_run,
)

from harness import KIB, MIB, compile_c, python, truepeak
from summary_support import reduced

pytest_plugins = ["html_support"]

FORWARD = "model.py:88 Attention.forward blocks.0.attn forward"
BACKWARD = "model.py:88 Attention.forward blocks.0.attn backward"


@pytest.fixture
def run(tmp_path):
    return write_run(tmp_path / "run", gpu_training())


@pytest.fixture
def ranks(tmp_path):
    worker = Trace(102, parent_pid=100, rank=0, start_ns=1100 * MS).spike(30 * MIB).finish()
    return write_run(
        tmp_path / "job", gpu_training(100, 500, rank=0), gpu_training(101, rank=1), worker
    )


def test_the_format_can_be_named_or_follow_from_the_extension(run, tmp_path):
    truepeak("report", run, "-o", tmp_path / "report.html", check=True)
    page = (tmp_path / "report.html").read_text()

    assert page == truepeak("report", run, "--format", "html").stdout
    assert page.startswith("<!DOCTYPE html>")
    assert "Permission is hereby granted" in page
    assert "default-src 'none'" in page


@pytest.mark.parametrize("scripts", [True, False])
def test_the_answer_is_on_top_even_without_scripts(open_report, run, scripts):
    page = open_report(run, scripts=scripts)

    assert page.text("h1") == "peak 1.56 GiB of cuda0.used (train step 3), pool reserved 2.00 GiB"
    assert "a sample at the end of that step would have read 300.0 MiB" in page.texts("#remarks li")
    if scripts:
        assert page.text("#gap") == "true peak 1.56 GiB end-of-step sample 300.0 MiB"
        assert f"the largest holder, with 900.0 MiB: {BACKWARD}" in page.texts("#remarks li")


def test_the_timeline_has_each_series_at_its_time(open_report, run):
    page = open_report(run)

    assert "cuda0.used 100.0 MiB cuda0.reserved 0 B cuda0.driver 100.0 MiB" in (
        page.timeline.tooltip(0.12)
    )
    assert "cuda0.used 700.0 MiB cuda0.reserved 2.00 GiB cuda0.driver 2.10 GiB" in (
        page.timeline.tooltip(0.45)
    )
    assert page.timeline.tooltip(0.65).startswith(
        "train step 3 peak of cuda0.used 1.56 GiB sample at the end 300.0 MiB"
    )
    assert page.host_timeline.tooltip(0.2).endswith("host.heap 50.0 MiB")

    page.click(".legend button", "cuda0.reserved")
    page.click(".legend button", "cuda0.allocated")
    assert "cuda0.allocated 600.0 MiB cuda0.driver" in page.timeline.tooltip(0.45)


def test_the_sample_at_each_steps_end_is_drawn_on_the_timeline(open_report, run):
    page = open_report(run)
    # Startup has no sample, so its selection adds no mark of that colour.
    page.timeline.click(0.1)

    ends = [0.399, 0.499, 0.599, 0.699, 0.799, 0.95]
    assert page.timeline.samples() == pytest.approx(ends, abs=0.002)
    assert len(page.steps.samples()) == len(ends)


def test_a_run_that_is_mostly_startup_opens_on_its_steps(open_report, tmp_path):
    trace = Trace().at(900 * MS).begin().spike(MIB).at(1000 * MS).end().finish()
    page = open_report(write_run(tmp_path / "run", trace))

    assert page.timeline.tooltip(0.1).startswith("train step 0")
    page.click("#zoom-all")
    assert page.timeline.tooltip(0.1).startswith("startup")


def test_the_charts_zoom_and_pan_together(open_report, run):
    page = open_report(run)
    assert page.steps.labels == ["0", "1", "2", "3", "4", "0"]

    page.timeline.drag(0.41, 0.59)
    assert page.steps.labels == ["1", "2"]
    assert page.timeline.labels == page.host_timeline.labels
    assert "500 ms" in page.timeline.labels

    page.timeline.drag(0.9, 0.4, SHIFT)
    assert page.steps.labels == ["2", "3"]

    page.timeline.click(0.5, clicks=2)
    page.steps.drag(0.51, 0.82)
    assert page.timeline.tooltip(0.25).startswith("train step 3")
    assert page.timeline.tooltip(0.75).startswith("train step 4")


def test_scopes_have_a_table(open_report, record):
    source = """
        import ctypes, truepeak
        with truepeak.scope("<b>a"):
            ctypes.pythonapi.malloc(10 << 20)
            bytes(20 << 20)
    """
    page = open_report(record(*python(source)).folder)

    assert ["<b>a", "host.heap", "10.0 MiB", "30.0 MiB"] in page.rows("#scopes")


def test_a_click_on_a_step_shows_what_was_live_at_its_peak(open_report, run):
    page = open_report(run)
    lasting = [("200.0 MiB", "model.py:12 build"), ("100.0 MiB", "kernels.py:5 workspace")]
    assert page.holders == [("900.0 MiB", BACKWARD), ("400.0 MiB", FORWARD), *lasting]

    page.timeline.click(0.45)
    assert page.selected == "train step 1"
    assert page.text("#detail-figures") == "peak 700.0 MiB of cuda0.used end 300.0 MiB 99 ms"
    assert page.holders == [("400.0 MiB", FORWARD), *lasting]
    page.click("#grouping-choice button", "scope")
    assert page.holders == [("400.0 MiB", "student"), ("300.0 MiB", "outside any scope")]
    page.click("#grouping-choice button", "layer")
    assert page.holders[0] == ("400.0 MiB", "blocks.0.attn forward")

    page.steps.click(0.92)
    assert page.selected == "validation step 0"
    page.press("ArrowLeft")
    assert page.selected == "train step 4"
    page.enter("#go-to", "train:2")
    assert page.selected == "train step 2"

    page.host_timeline.click(0.2)
    assert page.selected == "startup"
    assert page.text("#detail-figures").startswith("peak 50.0 MiB of host.heap")


def test_the_flame_graph_folds_library_frames_and_zooms(open_report, run):
    page = open_report(run)
    library = "module.py:1500 Module._call_impl · 1.27 GiB"
    assert page.frames[0] == "all · 1.56 GiB"
    assert "backward · 900.0 MiB" in page.frames
    assert library not in page.frames
    widths = [page.box("#flame .frame", name)["width"] for name in ("all", "backward")]
    assert widths[1] / widths[0] == pytest.approx(900 / 1600, abs=0.01)

    page.click("#library-frames")
    assert library in page.frames

    page.click("#flame .frame", "build")
    assert page.frames == [
        "all · 1.56 GiB",
        "train.py:40 main · 300.0 MiB",
        "model.py:12 build · 200.0 MiB",
    ]


def test_holders_that_are_not_listed_are_summed(open_report, tmp_path):
    trace = Trace().begin()
    for line in range(1, 701):
        stack = trace.stack(MAIN, python_frame("/job/model.py", line, "build"))
        trace.allocate(16 * line, line * KIB, stack)
    page = open_report(write_run(tmp_path / "run", trace.end().finish()), "--unit", "B")

    for listed in (8, 58):
        *rows, others = page.holders
        assert [size for size, _ in rows] == [f"{(700 - i) * KIB} B" for i in range(listed)]
        assert others == (f"{sum(range(701 - listed)) * KIB} B", f"{700 - listed} other holders")
        page.click("#holders tr:last-child button")
    assert page.frames[0] == f"all · {sum(range(701)) * KIB} B"
    assert f"other stacks · {sum(range(201)) * KIB} B" in page.frames
    assert f"up to {sum(range(201)) * KIB} B more than is shown" in page.text("#flame-note")


def test_a_leak_in_every_third_step_is_flagged_with_its_rate(open_report, tmp_path):
    trace = Trace()
    for step in range(12):
        trace.begin().allocate(16 + 16 * step, 9 * MIB * (step % 3 == 0)).end()

    page = open_report(write_run(tmp_path / "run", trace.finish()))

    assert [row[-1] for row in page.rows("#phases") if row[0] == "train"] == ["+3.0 MiB"]


def test_ranks_and_workers_are_listed_and_can_be_opened(open_report, ranks):
    page = open_report(ranks)

    assert [(row[1], row[2], row[-3]) for row in page.rows("#processes")] == [
        ("0", "main", "1.17 GiB"),
        ("0", "worker", "30.0 MiB"),
        ("1", "main", "1.56 GiB"),
    ]
    assert page.holders[0] == ("900.0 MiB", BACKWARD)
    page.click("#processes button", "pid 100")
    assert page.holders[0] == ("500.0 MiB", BACKWARD)
    assert ["train", "5", "cuda0.used", "700.0 MiB", "700.0 MiB", "1.17 GiB", "-"] in page.rows(
        "#phases"
    )
    page.click("#processes button", "pid 102")
    assert page.selected == "whole run"
    assert "recorded without stacks" in page.text("#no-holders")


def test_each_device_has_its_own_timeline(open_report, tmp_path):
    trace = Trace().begin()
    for ordinal, size_mib in enumerate([100, 300, 200]):
        block = {"address": (1 + ordinal) << 40, "size_bytes": size_mib * MIB, "ordinal": ordinal}
        trace.event(cuda_allocate=block)
    page = open_report(write_run(tmp_path / "run", trace.at(9000).end().finish()))

    assert "cuda1.driver 300.0 MiB" in page.timeline.tooltip(0.5)
    page.click("#device-choice button", "cuda2")
    assert "cuda2.driver 200.0 MiB" in page.timeline.tooltip(0.5)
    assert page.text("#detail-figures").startswith("peak 200.0 MiB of cuda2.used")


def test_the_options_narrow_and_restyle_it(open_report, ranks):
    page = open_report(ranks, "--rank", "0", "--phase", "validation", "--unit", "MB")

    assert page.text("h1").startswith("peak 471.86 MB of cuda0.used (rank 0, validation step 0)")
    assert page.text("#narrowing") == "only phase validation; rank 0"
    assert page.holders[0] == ("209.72 MB", "model.py:12 build")
    assert {row[1] for row in page.rows("#processes")} == {"0"}
    # The timeline is of that step alone, and begins with what was live by then.
    assert "cuda0.used 314.57 MB cuda0.reserved 2147.48 MB" in page.timeline.tooltip(0.1)

    page = open_report(ranks, "--series", "cuda.reserved,host.resident")
    assert page.texts(".legend button") == ["cuda0.reserved", "host.resident (sampled)"]
    page.click("#series-choice button", "host.resident")
    assert "64.0 MiB of host.resident (sampled)" in page.text("#detail-figures")
    assert page.text("#no-holders") == "A sampled series has no holders."


@pytest.mark.parametrize("size_bytes", [1023, 1280, 1792, MIB - 51, 9 << 27, (1 << 42) + 1])
def test_the_scripts_spell_a_size_as_the_text_report_does(open_report, tmp_path, size_bytes):
    run = write_run(tmp_path / "run", Trace().step(size_bytes).finish())
    spelled = truepeak("report", run).stdout.removeprefix("truepeak: ").split(" (")[0]

    assert open_report(run).text("#detail-figures").startswith(spelled)


def test_lost_events_and_a_partial_step_are_marked(open_report, tmp_path):
    trace = Trace().step(MIB).begin().allocate(16, 5 * MIB)
    trace.finish("SIGNALED", code=11, loss="the disk is full", time_ns=2000)
    page = open_report(write_run(tmp_path / "run", trace))

    assert page.text("h1") == "peak 5.0 MiB of host.heap (approximate) (train step 1, partial)"
    assert page.text("#remarks .alarm").startswith("INCOMPLETE")
    assert page.text("#warnings .alarm").endswith("the disk is full")
    assert page.texts("#detail-figures span")[::2] == [
        "peak 5.0 MiB of host.heap (approximate)",
        "partial",
    ]
    assert "sample" not in page.text("#gap") + page.timeline.tooltip(0.5)


def test_a_failed_request_is_on_the_timeline_and_a_retry_is_not(open_report, tmp_path):
    trace = Trace().event(cuda_allocate={"address": 1 << 40, "size_bytes": MIB})
    trace.at(3000).event(cuda_failure={"size_bytes": MIB})
    trace.event(cuda_allocate={"address": 2 << 40, "size_bytes": MIB})
    trace.at(6000).event(cuda_failure={"size_bytes": 3 << 30}).finish(time_ns=11000)
    page = open_report(write_run(tmp_path / "run", trace))

    assert page.timeline.tooltip(0.5).endswith("a request for 3.00 GiB failed")
    assert "failed" not in page.timeline.tooltip(0.2) + page.timeline.tooltip(0.7)


def test_symbols_that_cannot_be_read_are_a_warning(open_report, run):
    (run / "node1.symbols").write_text("not symbols")

    assert "function names and source lines may be missing" in open_report(run).text("#warnings")


def test_a_run_in_which_nothing_was_measured_says_so(open_report, record, tmp_path):
    program = compile_c(tmp_path / "static", "int main() {}", "-static")
    page = open_report(record(program).folder)

    assert page.text("h1") == "nothing was measured"
    assert "static" in page.text("#warnings")
    assert page.texts("section") == []


def test_a_recorded_program(open_report, record):
    source = f"""
        import truepeak
        for size in ({8 * MIB}, {64 * MIB}, {8 * MIB}):
            with truepeak.step("train"):
                bytearray(size)
    """
    page = open_report(record(*python(source)).folder, dark=True, width=420)

    assert page.selected == "train step 1"
    assert page.holders[0] == ("64.0 MiB", "<string>:5 <module>")
    assert page.evaluate("() => document.documentElement.scrollWidth") == 420


@pytest.mark.parametrize(
    "text",
    [
        "</script><script>window.ran=1</script>",
        "<!--<script>",
        "</title><img src=x onerror=window.ran=1>",
        "<!--data-->&lt;'\"\\u003c",
        "__proto__",
    ],
)
def test_the_programs_text_stays_text(open_report, tmp_path, text):
    raw, shown = text.encode() + b"\xff\x1b", text + "??"
    source = tmp_path / os.fsdecode(raw.replace(b"/", b"|"))
    source.write_bytes(raw)
    trace = Trace(argv=[text], host=text.replace("/", ""))
    frames = (scope_label(raw), layer_label(raw), python_frame(source, 1, raw))
    stack = trace.stack(*frames, native_frame(source, 16), operation_label(raw))
    trace.event(notice={"code": "bad_option", "message": text})
    trace.begin(text).allocate(16, 8 * MIB, stack).at(9000).end().finish()
    other = Trace(101, argv=[text], host=text.replace("/", "")).step(5 * MIB, text).finish()
    page = open_report(write_run(tmp_path / "run", trace, other))

    for selector in ("h1", "#command", "#warnings", "#step-legend", "#detail-title", "#phases"):
        assert text in page.text(selector), selector
    assert text in page.evaluate("() => document.title")
    assert text.replace("/", "") in page.text("#processes")
    assert text in page.timeline.tooltip(0.5)
    assert page.text("#holders code") == shown
    assert f"{shown.replace('/', '|')}:1 {shown}" in page.holders[0][1]
    assert f"scope {shown} · 8.0 MiB" in page.frames
    page.click("#grouping-choice button", "scope")
    assert page.holders == [("8.0 MiB", shown)]
    counts = "() => ['script', 'img'].map((tag) => document.querySelectorAll(tag).length)"
    assert page.evaluate(counts) == [2, 0]
    assert page.evaluate("() => window.ran") is None


def test_one_spike_in_100000_steps_is_shown_in_a_small_file(open_report, tmp_path):
    run = write_run(tmp_path / "my run", long_training(100_000, spike_step=61_803))
    page = open_report(run)

    assert page.path.stat().st_size < 10_000_000
    assert page.text("h1") == "peak 1000.0 MiB of host.heap (train step 61803)"
    # Another step is selected, so that the spike is seen without the marks of a selection.
    page.enter("#go-to", "train:0")
    for chart in (page.timeline, page.steps):
        assert chart.spikes() == [pytest.approx(0.618, abs=0.003)]
        chart.click(0.619)
        assert page.selected == "train step 61803"
        assert page.holders[0] == ("900.0 MiB", "metrics.py:9 confusion_matrix")
        page.enter("#go-to", "train:99999")
        assert page.holders[1] == ("100.0 MiB", "train.py:40 main")

    page.enter("#go-to", "train:12345")
    assert page.holders == []
    command = ["truepeak", "explain", str(run), "--step", "train:12345", "--series", "host.heap"]
    assert shlex.split(page.text("#no-holders pre")) == command
    assert "(train step 12345)" in truepeak(*command[1:]).stdout

    assert page.text("#timeline-note") == ""
    page.click("#zoom-selected")
    page.timeline.click(0.5)
    assert page.text("#moment-note").startswith("This is the nearest moment that this file has")
    assert shlex.split(page.text("#moment-note code"))[:4] == [*command[:3], "--at"]
    assert page.text("#timeline-note").startswith("Zoomed in past the curves' detail")


def test_many_long_ranks_are_thinned_but_keep_their_spikes(open_report, tmp_path):
    first = long_training(8000, spike_step=3501, spike_mib=800)
    run = write_run(tmp_path / "run", long_training(10, spike_step=5, pid=99, rank=99))
    for rank in range(33):
        first.process.pid = 100 + rank
        first.process.environment[:] = [f"RANK={rank}"]
        first.frames[0].content = first.process.SerializeToString()
        first.write(run)
    page = open_report(run)

    assert page.path.stat().st_size < 10_000_000
    assert len(page.rows("#processes")) == 34 + 1
    assert "Only the largest have charts" in page.text("#processes")
    page.click("#processes button", "pid 100")
    assert "of 8,000 steps: the highest of every" in page.text("#steps-note")
    assert page.selected == "train step 3501"
    assert page.holders[0] == ("800.0 MiB", "metrics.py:9 confusion_matrix")
    page.enter("#go-to", "train:0")
    for chart in (page.timeline, page.steps):
        assert chart.spikes() == [pytest.approx(3501 / 8000, abs=0.003)]


def test_the_timeline_of_a_summary_says_that_it_is_one(open_report, tmp_path):
    run = write_run(tmp_path / "run", long_training(10, spike_step=5))
    assert open_report(run).text("#timeline-note") == ""
    assert open_report(reduced(run)).text("#timeline-note").startswith("This is a summary: ")
