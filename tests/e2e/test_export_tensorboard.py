"""`truepeak export --to tensorboard`, read back with TensorBoard's EventAccumulator and server."""

import contextlib
import json
import re
import subprocess
import time
import urllib.error
import urllib.parse
import urllib.request

import pytest
from export_support import (
    SECOND,
    START_UNIX_NS,
    VIEWERS,
    export,
    killed_in_a_step,
    read_back,
    training,
    with_lost_events,
)
from trace_files import Trace, write_run

from harness import MIB, TIMEOUT_SECONDS, python, start, truepeak

START = START_UNIX_NS / SECOND
SERVING = re.compile(r"TensorBoard \S+ at (http://127.0.0.1:\d+/)")


@pytest.fixture
def exported(tmp_path):
    def runs(*traces, options=()):
        export(write_run(tmp_path / "run", *traces), "tensorboard", tmp_path / "logs", *options)
        return read_back("tensorboard", tmp_path / "logs")

    return runs


def values(run):
    """For each tag: the value at each step."""
    return {
        tag: {step: value for step, value, _ in points} for tag, points in run["scalars"].items()
    }


def test_each_step_has_its_peak_and_end_at_the_wall_time_of_its_end(exported):
    runs = exported(training())

    assert list(runs) == ["main"]
    scalars = runs["main"]["scalars"]
    assert scalars["train/host.heap/peak"] == [
        [0, 400 * MIB, START + 2],
        [1, 600 * MIB, START + 4],
        [2, 500 * MIB, START + 6],
    ]
    assert scalars["validation/host.heap/peak"] == [[0, 303 * MIB, START + 8]]
    figures = values(runs["main"])
    assert figures["train/host.heap/end"] == {0: 101 * MIB, 1: 102 * MIB, 2: 103 * MIB}
    assert figures["startup/host.heap/peak"] == {0: 150 * MIB}
    assert figures["between/host.heap/peak"] == {0: 202 * MIB}
    assert figures["validation/host.resident (sampled)/peak"] == {0: 64 * MIB}


@pytest.fixture
def served_curve(tmp_path):
    """Starts TensorBoard with its default sampling, and gives the points of tags by step."""
    logs = tmp_path / "logs"
    servers = []
    client = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def curves(*tags, last_step):
        command = [
            VIEWERS / "bin" / "tensorboard",
            "--logdir",
            logs,
            "--host=127.0.0.1",
            "--port=0",
        ]
        servers.append(start(*command, env={"TMPDIR": tmp_path}, stderr=subprocess.STDOUT))
        address = next(filter(None, map(SERVING.search, servers[0].stdout)))[1]
        return [loaded(address, tag, last_step) for tag in tags]

    def loaded(address, tag, last_step):
        query = urllib.parse.urlencode({"run": "main", "tag": tag})
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while time.monotonic() < deadline:
            # A tag that has not been read yet is not found.
            with contextlib.suppress(urllib.error.HTTPError):
                with client.open(f"{address}data/plugin/scalars/scalars?{query}") as response:
                    curve = {step: value for _, step, value in json.load(response)}
                if last_step in curve:
                    return curve
            time.sleep(0.1)
        raise TimeoutError(tag)

    yield curves
    for server in servers:
        server.terminate()
        server.communicate()


def test_tensorboards_server_shows_each_spike_of_a_long_run(served_curve, tmp_path):
    spikes = {step: (202 - n) * MIB for n, step in enumerate(range(7, 10_000, 501))}
    planted = [spikes.get(step, 3 * MIB + 1024 * (step % 7)) for step in range(10_000)]
    trace = Trace()
    for step, size_bytes in enumerate(planted):
        trace.step(size_bytes)
        if step % 500 == 0:
            trace.flush()
    export(write_run(tmp_path / "run", trace.finish()), "tensorboard", tmp_path / "logs")

    tags = ["train/host.heap/peak", "train/host.heap/peak so far"]
    peaks, so_far = served_curve(*tags, last_step=9999)

    assert peaks.items() >= spikes.items()
    assert len(peaks) > 900
    assert peaks == {step: planted[step] for step in peaks}
    assert {value for step, value in so_far.items() if step >= 7} == {202 * MIB}


def test_each_rank_is_a_run_and_so_is_each_restart_of_one(exported):
    other_host = training(100, MIB, rank=1, host="node2", start_ns=900_000 * SECOND)
    restart = training(102, 2 * MIB, rank=0, start_ns=1000 + 10 * SECOND)
    worker = Trace(101, rank=0, parent_pid=100, start_ns=2000).spike(10 * MIB).finish()
    runs = exported(training(rank=0), worker, restart, other_host)

    assert {name: run["scalars"]["train/host.heap/peak"][0] for name, run in runs.items()} == {
        "rank0-node1-100-0": [0, 400 * MIB, START + 2],
        "rank0-node1-102-0": [0, 402 * MIB, START + 12],
        "rank1": [0, 401 * MIB, START + 2],
    }


def test_figures_that_are_not_whole_or_exact_have_tags_of_their_own(exported):
    asynchronous = Trace(102, rank=2).step(10).step(20, asynchronous=True).finish()
    unread = Trace(103, rank=3, resident=0).step(10).begin().sample(8192).end().finish()
    runs = exported(
        killed_in_a_step(rank=0), with_lost_events(pid=101, rank=1), asynchronous, unread
    )

    assert values(runs["rank0"])["train/host.heap/peak"] == {0: 1000}
    assert values(runs["rank0"])["train/host.heap/peak (partial)"] == {1: 700}
    assert values(runs["rank0"])["train/host.heap/peak so far"] == {0: 1000, 1: 1000}
    assert "killed by SIGKILL" in runs["rank0"]["html"]["truepeak/process"]
    assert "train/host.heap/peak" not in values(runs["rank1"])
    assert values(runs["rank1"])["train/host.heap (approximate)/peak"] == {0: 1000}
    assert "the disk was full" in runs["rank1"]["html"]["truepeak/warnings"]
    assert values(runs["rank2"])["train/host.heap/peak (asynchronous)"] == {0: 10, 1: 20}
    assert values(runs["rank3"])["train/host.resident (sampled)/peak"] == {1: 8192}


def test_rank_phase_and_series_narrow_it(exported):
    options = ["--rank", "1", "--phase", "validation", "--series", "host.heap"]
    runs = exported(training(rank=0), training(101, MIB, rank=1), options=options)

    assert {name: values(run) for name, run in runs.items()} == {
        "rank1": {
            "validation/host.heap/peak": {0: 304 * MIB},
            "validation/host.heap/peak so far": {0: 304 * MIB},
            "validation/host.heap/end": {0: 104 * MIB},
        }
    }


def test_the_programs_text_stays_text_and_its_phases_stay_apart(exported):
    trace = Trace(argv=["train", "\n\n<b>**bold**</b>", "[link](page)"])
    (run,) = exported(trace.step(10, "../a\n").step(20, "../a\t").finish()).values()

    assert values(run)["../a?/host.heap/peak"] == {0: 10}
    assert values(run)["../a?~2/host.heap/peak"] == {0: 20}
    html = run["html"]["truepeak/process"]
    assert "train ??&lt;b&gt;**bold**&lt;/b&gt; [link](page)" in html


def test_exporting_again_replaces_its_own_files_and_no_others(tmp_path):
    logs = tmp_path / "logs"
    export(write_run(tmp_path / "a", training(rank=0), training(101, rank=1)), "tensorboard", logs)
    (logs / "rank0" / "notes.txt").write_text("mine")

    stderr = export(write_run(tmp_path / "b", Trace(rank=0).step(10).finish()), "tensorboard", logs)

    assert "also holds an earlier export, which TensorBoard will show: rank1\n" in stderr
    runs = read_back("tensorboard", logs)
    assert values(runs["rank0"])["train/host.heap/peak"] == {0: 10}
    assert len(values(runs["rank1"])["train/host.heap/peak"]) == 3
    assert (logs / "rank0" / "notes.txt").read_text() == "mine"


def test_refuses_to_join_the_run_of_another_program(tmp_path):
    theirs = tmp_path / "logs" / "rank1" / "events.out.tfevents.1700000000.node1"
    theirs.parent.mkdir(parents=True)
    theirs.touch()
    run = write_run(tmp_path / "run", training(rank=0), training(101, rank=1))

    result = truepeak("export", run, "--to", "tensorboard", "-o", tmp_path / "logs")

    assert result.returncode == 2
    assert f"{theirs.parent} holds another program's events" in result.stderr
    assert sorted((tmp_path / "logs").rglob("*")) == [theirs.parent, theirs]


def test_a_recorded_program_has_the_wall_times_that_it_saw(record, tmp_path):
    before = time.time()
    recording = record(
        *python("""
            import truepeak
            for size in (10, 30, 20):
                with truepeak.step("train"):
                    bytearray(size << 20)
        """)
    )
    after = time.time()
    export(recording.folder, "tensorboard", tmp_path / "logs")

    scalars = read_back("tensorboard", tmp_path / "logs")["main"]["scalars"]
    peaks, ends = scalars["train/host.heap/peak"], scalars["train/host.heap/end"]
    assert [round((peaks[n][1] - ends[n][1]) / MIB) for n in range(3)] == [10, 30, 20]
    assert before < peaks[0][2] < peaks[1][2] < peaks[2][2] < after
