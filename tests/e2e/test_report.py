"""`truepeak report` on traces whose figures were planted."""

import csv
import io
import json
import re

import pytest
from trace_files import Trace, write_run

from harness import MIB, figures, report_of, truepeak, warning_codes

FORMATS = ["text", "json", "csv", "markdown"]


def training(pid=100, extra_bytes=0, **fields):
    """100 MiB of weights, and these peaks in MiB.

    startup 150; train 400, 600 and 500, each of which keeps 1; between 702; validation 303.
    """
    trace = Trace(pid, resident=64 * MIB, **fields)
    trace.allocate(0x100, 100 * MIB + extra_bytes).spike(50 * MIB)
    for index, spike in enumerate([300, 499, 398]):
        trace.begin(epoch=index // 2).spike(spike * MIB).allocate(0x200 + 16 * index, MIB).end()
    return trace.spike(599 * MIB).step(200 * MIB, "validation").free(0x100).finish()


@pytest.fixture
def run(tmp_path):
    return write_run(tmp_path / "run", training())


@pytest.fixture
def ranks(tmp_path):
    """Rank 1 holds 10 MiB more, and is over before rank 0 starts."""
    first = training(101, 10 * MIB, rank=1)
    return write_run(tmp_path / "ranks", first, training(rank=0, start_ns=9000))


def output(*arguments):
    result = truepeak("report", *arguments)
    assert result.returncode == 0, result.stderr
    return result.stdout


def text_rows(*arguments):
    return [re.split(r" {2,}", line.strip()) for line in output(*arguments).splitlines()]


def markdown_rows(*arguments):
    lines = output(*arguments, "--format", "markdown").splitlines()
    rows = [re.split(r"(?<!\\)\|", line)[1:-1] for line in lines if line.startswith("|")]
    return [[cell.strip() for cell in row if cell.strip()] for row in rows]


def csv_rows(*arguments):
    return list(csv.DictReader(io.StringIO(output(*arguments, "--format", "csv"))))


def refusal(*arguments):
    result = truepeak("report", *arguments)
    assert (result.returncode, result.stdout) == (2, "")
    return result.stderr


# Start, peak and end in MiB.
PLANTED = {
    ("train", 0): (100, 400, 101),
    ("train", 1): (101, 600, 102),
    ("train", 2): (102, 500, 103),
    ("validation", 0): (103, 303, 103),
}
PLANTED_OUTSIDE = {"startup": (0, 150, 100), "between": (101, 702, 103), "shutdown": (103, 103, 3)}


def in_mib(memory):
    return tuple(int(memory[name]) / MIB for name in ("start", "peak", "end"))


def test_json(run):
    report = report_of(run)
    assert (report["schema"], report["complete"], report["warnings"]) == (1, True, [])
    assert report["job"]["peaks"]["host.heap"] == 702 * MIB
    (process,) = report["processes"]
    described = {"id": "node1-100-0", "pid": 100, "parent_pid": 1, "host": "node1", "rank": None}
    described |= {"argv": ["python", "train.py"], "end": {"kind": "exit", "code": 0}}
    assert {name: process[name] for name in described} == described
    assert process["peaks"]["host.heap"] == 702 * MIB
    steps = process["steps"]
    assert {(s["phase"], s["index"]): in_mib(s["memory"]["host.heap"]) for s in steps} == PLANTED
    assert [step["epoch"] for step in steps] == [0, 0, 1, None]
    assert (steps[0]["start_ns"], steps[0]["end_ns"]) == (1050, 1090)
    outside = process["outside_steps"]
    assert {name: in_mib(outside[name]["host.heap"]) for name in outside} == PLANTED_OUTSIDE


def test_csv(run):
    rows = [row for row in csv_rows(run) if row["series"] == "host.heap"]
    assert {(r["phase"], int(r["index"])): in_mib(r) for r in rows if r["index"]} == PLANTED
    assert {row["phase"]: in_mib(row) for row in rows if not row["index"]} == PLANTED_OUTSIDE
    assert {(r["process"], r["unit"], r["complete"]) for r in rows} == {
        ("node1-100-0", "B", "true")
    }


@pytest.mark.parametrize("rows_of", [text_rows, markdown_rows])
def test_tables(run, rows_of):
    rows = rows_of(run)
    for (phase, index), sizes in PLANTED.items():
        assert [f"{phase}:{index}", "host.heap", *(f"{size}.0 MiB" for size in sizes)] in rows
    for name, (_, peak, _) in PLANTED_OUTSIDE.items():
        assert [name, "host.heap", f"{peak}.0 MiB"] in rows
    assert ["train", "3", "host.heap", "400.0 MiB", "500.0 MiB", "600.0 MiB", "-"] in rows


@pytest.mark.parametrize("form", ["text", "markdown"])
def test_the_answer_comes_first_even_if_it_is_outside_steps(run, form):
    first = output(run, "--format", form).splitlines()[0]
    assert first.strip() == "truepeak: peak 702.0 MiB of host.heap (between steps)"


def test_a_device_is_the_headline_and_is_absent_where_none_was_used(tmp_path, run):
    block = {"address": 0x7000, "size_bytes": 8 * MIB, "ordinal": 1}
    trace = Trace().spike(900 * MIB).begin().event(cuda_allocate=block).end().finish()
    trace.write(tmp_path / "gpu")
    assert output(tmp_path / "gpu").startswith(
        "truepeak: peak 8.0 MiB of cuda1.used (train step 0)"
    )
    assert set(report_of(tmp_path / "gpu", "--series", "cuda.used")["series"]) == {"cuda1.used"}
    assert "cuda" not in output(run, "--format", "json")


def test_steady_growth_is_flagged(tmp_path):
    trace = Trace()
    for index in range(6):
        trace.begin().allocate(0x100 + 16 * index, 2 * MIB).end()
    assert "+2.0 MiB (!)" in output(trace.finish().write(tmp_path))


def test_a_killed_process_shows_its_partial_step(tmp_path):
    Trace().step(MIB).begin().allocate(0x100, 9 * MIB).finish("SIGNALED", code=9).write(tmp_path)
    assert "killed by SIGKILL in train step 1" in output(tmp_path)
    assert "would have read" not in output(tmp_path)
    assert ["train:1", "host.heap", "0 B", "9.0 MiB", "9.0 MiB", "partial"] in text_rows(tmp_path)
    assert [row["partial"] for row in csv_rows(tmp_path, "--series", "host.heap")][:2] == [
        "false",
        "true",
    ]


def test_asynchronous_steps_are_marked_with_the_remedy(tmp_path):
    Trace().step(MIB, asynchronous=True).finish().write(tmp_path)
    assert warning_codes(report_of(tmp_path)) == {"asynchronous_steps"}
    assert "--sync-steps" in output(tmp_path)
    assert any(row[-1] == "asynchronous" for row in text_rows(tmp_path))


class TestAccuracy:
    def test_json(self, run):
        series = report_of(run)["series"]
        assert series["host.resident"] == {"accuracy": "sampled"}
        assert series["host.heap"] == {"accuracy": "exact"}

    def test_csv(self, run):
        marked = {row["series"] for row in csv_rows(run) if row["accuracy"] == "sampled"}
        assert marked == {"host.resident"}

    @pytest.mark.parametrize("form", ["text", "markdown"])
    @pytest.mark.parametrize("options", [[], ["--series", "host.resident"]])
    def test_every_mention_in_a_table(self, ranks, form, options):
        text = output(ranks, "--format", form, *options)
        assert text.count("host.resident") == text.count("host.resident (sampled)") > 0

    def test_a_series_that_was_not_measured_is_absent(self, tmp_path):
        report = report_of(Trace(resident=0).step(MIB).finish().write(tmp_path))
        assert warning_codes(report) == {"resident_unavailable"}
        assert "host.resident" not in json.dumps([report["series"], report["processes"]])

    def test_a_job_total_that_lacks_a_process_is_marked(self, run):
        assert report_of(run)["job"]["accuracy"]["host.heap"] == "exact"
        Trace(200).event(notice={"code": "heap_hidden", "message": "hidden"}).finish().write(run)
        report = report_of(run)
        assert "host.heap" not in report["processes"][1]["peaks"]
        assert report["job"]["accuracy"]["host.heap"] == "approximate"
        assert "job total 702.0 MiB of host.heap (approximate)" in output(run)


class TestOptions:
    def test_phase(self, run):
        (process,) = report_of(run, "--phase", "validation")["processes"]
        assert [in_mib(step) for step in figures(process)] == [(103, 303, 103)]
        assert process["outside_steps"] == {}
        assert process["peaks"]["host.heap"] == 702 * MIB

    def test_phase_moves_the_answer(self, run):
        answer, sample = output(run, "--phase", "train").splitlines()[:2]
        assert answer == "truepeak: peak 600.0 MiB of host.heap (train step 1)"
        assert sample.strip() == "a sample at the end of that step would have read 102.0 MiB"

    @pytest.mark.parametrize(
        "options", [["--phase", "train,startup"], ["--phase", "train", "--phase", "startup"]]
    )
    def test_lists(self, run, options):
        assert {row["phase"] for row in csv_rows(*options, run)} == {"train", "startup"}

    def test_rank(self, ranks):
        report = report_of(ranks, "--rank", "0")
        assert [(p["rank"], p["peaks"]["host.heap"]) for p in report["processes"]] == [
            (0, 702 * MIB)
        ]
        assert "712.0 MiB of host.heap (rank 1, between steps)" in output(ranks)
        assert "702.0 MiB of host.heap (rank 0, between steps)" in output(ranks, "--rank", "0")

    def test_a_padded_rank_is_decimal(self, tmp_path):
        write_run(tmp_path, *(training(100 + rank, rank=rank) for rank in (0, 8, 10)))
        assert [p["rank"] for p in report_of(tmp_path, "--rank", "000,010")["processes"]] == [0, 10]

    def test_figures_that_a_phase_does_not_narrow_say_so(self, ranks):
        assert "at one moment of the whole run" in output(ranks, "--phase", "validation")
        header = ["process", "rank", "steps", "whole run", "series", "end"]
        assert header in text_rows(ranks, "--phase", "validation")

    @pytest.mark.parametrize("form", FORMATS)
    def test_series(self, ranks, form):
        text = output(ranks, "--series", "host.mapped", "--format", form)
        assert set(re.findall(r"host\.[a-z]+", text)) == {"host.mapped"}

    @pytest.mark.parametrize(
        ("unit", "peak"),
        [("B", "736100352 B"), ("KiB", "718848.00 KiB"), ("gib", "0.69 GiB"), ("MB", "736.10 MB")],
    )
    def test_unit(self, run, unit, peak):
        assert output(run, "--unit", unit).startswith(f"truepeak: peak {peak} of")

    def test_unit_applies_to_csv_and_not_to_json(self, run):
        row = csv_rows(run, "--unit", "MiB")[0]
        assert (row["unit"], float(row["peak"])) == ("MiB", 400)
        assert report_of(run, "--unit", "MiB") == report_of(run)

    @pytest.mark.parametrize(
        ("name", "form"),
        [("r.json", "json"), ("r.csv", "csv"), ("r.md", "markdown"), ("r.log", "text")],
    )
    def test_output_file_takes_its_format_from_its_name(self, run, tmp_path, name, form):
        assert output(run, "-o", tmp_path / name) == ""
        assert (tmp_path / name).read_text() == output(run, "--format", form)

    def test_format_wins_over_the_name(self, run, tmp_path):
        output(run, "-o", tmp_path / "r.csv", "--format", "json")
        assert json.loads((tmp_path / "r.csv").read_text()) == report_of(run)


class TestSeveralRuns:
    def test_folders_of_one_host_add_up(self, tmp_path):
        folders = [write_run(tmp_path / str(pid), training(pid)) for pid in (1, 2)]
        trace = Trace(3, start_ns=10).allocate(0x100, 5 * MIB).finish(time_ns=99999)
        report = report_of(folders[0], trace.write(tmp_path / "3").parent)
        assert report["job"]["peaks"]["host.heap"] == 707 * MIB
        assert [process["pid"] for process in report_of(*folders)["processes"]] == [1, 2]

    def test_hosts_are_not_added(self, run, tmp_path):
        other = write_run(tmp_path / "other", training(extra_bytes=MIB, host="node2"))
        job = report_of(run, other)["job"]
        peaks = {host["host"]: host["peaks"]["host.heap"] for host in job["hosts"]}
        assert peaks == {"node1": 702 * MIB, "node2": 703 * MIB}
        assert job["peaks"]["host.heap"] == 703 * MIB

    def test_a_run_named_twice_counts_once(self, run):
        assert report_of(run, run, *run.glob("*.trace")) == report_of(run)

    def test_ids_stay_unique(self, run, tmp_path):
        other = write_run(tmp_path / "other", training(start_ns=9000))
        assert len({process["id"] for process in report_of(run, other)["processes"]}) == 2

    def test_one_that_is_missing_is_not_passed_over(self, run, tmp_path):
        assert str(tmp_path / "absent") in refusal(run, tmp_path / "absent")


class TestWrongUsage:
    @pytest.mark.parametrize(
        ("option", "value", "valid"),
        [
            ("--phase", "trian", ["train", "validation", "startup"]),
            ("--series", "host.hep", ["host.heap", "host.resident"]),
            ("--series", "cuda.used", ["host.heap"]),
            ("--rank", "7", ["0, 1"]),
            ("--format", "jsno", FORMATS),
            ("--unit", "MiBs", ["KiB", "GiB", "MB"]),
        ],
    )
    def test_a_wrong_value_is_named_beside_the_valid_ones(self, ranks, option, value, valid):
        message = refusal(ranks, option, value)
        assert all(word in message for word in [value, *valid]), message

    @pytest.mark.parametrize("rank", ["first", "-1", "4294967296", ""])
    def test_a_rank_that_is_no_number(self, ranks, rank):
        assert "rank" in refusal(ranks, "--rank", rank)

    def test_no_run(self):
        assert "RUN" in refusal()

    def test_an_output_that_cannot_be_written(self, run, tmp_path):
        (tmp_path / "file").touch()
        assert "file/r.txt: Not a directory" in refusal(run, "-o", tmp_path / "file" / "r.txt")
        assert "/dev/full: No space left" in refusal(run, "-o", "/dev/full")

    def test_a_refusal_leaves_the_output_file_alone(self, run, tmp_path):
        (tmp_path / "kept").write_text("earlier")
        refusal(run, "--phase", "trian", "-o", tmp_path / "kept")
        assert (tmp_path / "kept").read_text() == "earlier"

    def test_a_trace_is_never_overwritten(self, run):
        (trace,) = run.glob("*.trace")
        refusal(run, "-o", trace)
        assert report_of(run)["complete"]


class TestOddText:
    PHASE = 'a|b,"c"\n\x1b[2J\x9b<i>é'
    PRINTED = 'a|b,"c"??[2J?<i>é'

    @pytest.fixture
    def odd(self, tmp_path):
        trace = Trace(argv=[self.PHASE], host="a\x07b").step(MIB, self.PHASE).step(MIB, "=1+1")
        return trace.event(notice={"code": "x", "message": self.PHASE}).finish().write(tmp_path)

    @pytest.mark.parametrize("form", ["text", "csv", "markdown"])
    def test_no_control_character_reaches_the_terminal(self, odd, form):
        result = truepeak("report", odd, "--format", form)
        assert all(c == "\n" or c.isprintable() for c in result.stdout + result.stderr)

    def test_json_keeps_it_exactly(self, odd):
        (process,) = report_of(odd)["processes"]
        assert process["argv"] == [process["steps"][0]["phase"]] == [self.PHASE]

    def test_csv_keeps_its_columns_and_has_no_formula(self, odd):
        rows = csv_rows(odd, "--series", "host.heap")[:2]
        assert [(r["phase"], int(r["peak"])) for r in rows] == [(self.PRINTED, MIB), ("'=1+1", MIB)]

    def test_markdown_keeps_its_columns_and_has_no_markup(self, odd):
        label = r'a\|b,"c"??\[2J?\<i\>é:0'
        assert [label, "host.heap", "0 B", "1.0 MiB", "0 B"] in markdown_rows(odd)

    def test_a_phase_with_a_comma_can_be_selected(self, odd):
        (process,) = report_of(odd, "--phase", self.PHASE)["processes"]
        assert [step["phase"] for step in process["steps"]] == [self.PHASE]

    @pytest.mark.parametrize("form", FORMATS)
    def test_bytes_that_are_not_utf8(self, record, tmp_path, form):
        run = record("true", "a\udcffb")
        (trace,) = run.folder.glob("*.trace")
        trace.rename(run.folder / "c\udcfe-1-0.trace")
        output(run.folder, "--format", form, "-o", tmp_path / "report")
        text = (tmp_path / "report").read_bytes().decode("utf-8", errors="strict")
        assert ("c?-1-0" if form == "csv" else "a?b") in text
