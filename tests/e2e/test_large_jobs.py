"""A job of 1,024 ranks, whose steps are too many to keep: its answers, its screen and its bar."""

import json
import os
import pty
import re
import subprocess

import pytest
from cluster_support import clone_ranks, spread_of, variables
from export_support import export, read_back
from gate_support import REGRESSED, job, starting

from explain_support import explain
from harness import KIB, MIB, TRUEPEAK, environment, figures, report_of, truepeak

RANKS, STEPS = 1024, 300
SCREEN_LINES, SCREEN_COLUMNS = 40, 100


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """All ranks are alike, but 777 has a spike in step 200, and 13 keeps 64 KiB of each step."""
    folder = tmp_path_factory.mktemp("large")
    usual = {"steps": STEPS, "validation": 50 * MIB}
    run = clone_ranks(job(**usual).write(folder / "source"), folder / "run", RANKS)
    for rank, oddity in [(777, {"extra": {200: 141 * MIB}}), (13, {"leak": 64 * KIB})]:
        host, own = f"node{rank // 8:04}", variables(RANK=rank, WORLD_SIZE=RANKS)
        job(pid=1000 + rank, host=host, environment=own, **usual, **oddity).write(run / host)
    return run


def assert_is_one_screen(text):
    lines = text.splitlines()
    assert len(lines) <= SCREEN_LINES, text
    assert max(len(line) for line in lines if not line.startswith("more:")) <= SCREEN_COLUMNS, text


def test_the_report_is_one_screen_with_the_worst_rank(large):
    result = truepeak("report", *large.iterdir())
    assert result.stderr == ""
    assert_is_one_screen(result.stdout)
    assert "peak 421.0 MiB of host.heap (rank 777, train step 200)" in result.stdout
    assert "over 1024 ranks: min 300.0 MiB, median 300.0 MiB, max 421.0 MiB" in result.stdout
    assert re.search(r"\ntrain +300 +host.heap +300.0 MiB +280.0 MiB +421.0 MiB", result.stdout)


def test_and_stays_one_when_every_rank_has_a_warning(tmp_path):
    source = job(finish=False).finish(loss="the disk was full").write(tmp_path / "source")
    run = clone_ranks(source, tmp_path / "run", RANKS)
    result = truepeak("report", run)
    assert len(result.stdout.splitlines()) <= SCREEN_LINES
    assert "and 1019 more warnings" in result.stdout
    assert result.stderr.splitlines()[20:] == ["truepeak: and 1004 more warnings"]


def test_every_step_of_a_rank_is_still_there(large):
    (process,) = report_of(large, "--rank", "13", "--phase", "train")["processes"]
    ends = [100 * MIB + 64 * KIB * (n + 1) for n in range(STEPS)]
    assert [heap["end"] for heap in figures(process)] == ends
    assert process["step_count"] == STEPS
    csv = truepeak("report", large, "--rank", "13", "--series", "host.heap", "--format", "csv")
    assert csv.stdout.count(",train,") == STEPS
    assert truepeak("report", large, "--rank", "13").stdout.count("\ntrain:") == STEPS


def test_and_is_exported(large, tmp_path):
    export(large, "tensorboard", tmp_path, "--rank", "777")
    scalars = read_back("tensorboard", tmp_path)["rank777"]["scalars"]
    assert len(scalars["train/host.heap/peak"]) == STEPS


def test_explain_finds_any_step_and_the_rank_that_leaks(large):
    answer = explain(large, "--step", "train:123")
    assert (answer["process"]["rank"], answer["bytes"]) == (13, 280 * MIB + 123 * 64 * KIB)
    assert (answer["spread"]["ranks"], answer["spread"]["median"]) == (RANKS, 280 * MIB)
    growth = explain(large, "--growth")
    assert (growth["process"]["rank"], growth["bytes"]) == (13, 64 * KIB)


def test_check_names_both_ranks_and_their_lines(large):
    limits = ["--max", "train:host.heap=400MiB", "--max-growth", "host.heap=1KiB"]
    result = truepeak("check", *large.iterdir(), *limits)
    assert result.returncode == REGRESSED
    spike, leak = starting("FAIL ", result)
    assert "(rank 777, step 200)" in spike and "141 MiB at train.py:3" in spike
    assert "(rank 13, " in leak and "64.0 KiB a step at train.py:4" in leak
    assert "more: truepeak explain RUN... --step train:200" in result.stdout


def test_the_number_of_threads_changes_nothing(large):
    def output(jobs):
        return truepeak("report", large, "--format", "json", "--no-steps", "-j", jobs).stdout

    one = output(1)
    assert spread_of(json.loads(one), "validation")[2:] == (150 * MIB + STEPS * 64 * KIB, 13)
    assert output(7) == one


@pytest.mark.parametrize("jobs", ["0", "-1", "many", "", "100000"])
def test_a_wrong_number_of_threads_is_refused(large, jobs):
    result = truepeak("report", large, "--jobs", jobs)
    assert (result.returncode, result.stdout) == (2, "")
    assert "--jobs" in result.stderr


@pytest.fixture(scope="module")
def long_run(tmp_path_factory):
    """40 million events, which no machine replays on one thread before the bar is due."""
    folder = tmp_path_factory.mktemp("long")
    trace = job(finish=False)
    for _ in range(20_000):
        trace.spike(KIB)
    return clone_ranks(trace.finish().write(folder / "source"), folder / "run", RANKS)


class TestTheProgressBar:
    @staticmethod
    def on_a_terminal(run, term):
        screen, terminal = pty.openpty()
        command = [TRUEPEAK, "report", run, "-j1", "-o", os.devnull]
        with subprocess.Popen(command, stderr=terminal, env=environment({"TERM": term})) as process:
            os.close(terminal)
            shown = b""
            with open(screen, "rb", buffering=0) as output, pytest.raises(OSError):
                while True:
                    shown += output.read(4096)
        assert process.returncode == 0
        return shown.decode()

    def test_rises_and_is_wiped(self, long_run):
        *frames, last = self.on_a_terminal(long_run, "xterm").split("\r\x1b[K")
        percents = [int(n) for n in re.findall(r"replaying +(\d+)% \[#*-*\]", " ".join(frames))]
        assert percents and percents == sorted(percents) and percents[-1] <= 100
        assert last == ""

    def test_is_only_for_a_terminal_that_can_wipe_it(self, long_run):
        assert self.on_a_terminal(long_run, "dumb") == ""
        assert truepeak("report", long_run, "-j1", env={"TERM": "xterm"}).stderr == ""
