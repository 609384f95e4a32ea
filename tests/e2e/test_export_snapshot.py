"""`export --to pytorch-snapshot` on planted traces, read back by Python's own unpickler."""

import pickle
import pickletools

import pytest
from export_support import export, training
from html_runs import POOL_AT, TORCH, LabelledJob, labelled_training
from trace_files import python_frame, write_run

from harness import MIB, truepeak
from summary_support import reduced


@pytest.fixture
def snapshot_of(tmp_path):
    def read(trace, *options):
        export(write_run(tmp_path / "run", trace), "pytorch-snapshot", tmp_path / "out", *options)
        data = (tmp_path / "out").read_bytes()
        opcodes = {opcode.name for opcode, _, _ in pickletools.genops(data)}
        assert data[:2] == b"\x80\x04" and not opcodes & {"GLOBAL", "STACK_GLOBAL", "REDUCE"}
        return pickle.loads(data)

    return read


def layout(snapshot):
    """Each segment's blocks in MiB, negative where they are free."""
    sign = {"inactive": -1, "active_allocated": 1, "active_pending_free": 1}
    return [
        [sign[block["state"]] * block["size"] // MIB for block in segment["blocks"]]
        for segment in snapshot["segments"]
    ]


def actions(snapshot):
    return [(entry["action"], entry["size"] // MIB) for entry in snapshot["device_traces"][0]]


def test_after_a_failure_it_has_the_pool_at_that_moment(snapshot_of):
    snapshot = snapshot_of(labelled_training(fails=True))

    assert layout(snapshot) == [[100, -100, 40, 40, 40, 40, 40, -200], [100, -200]]
    first = snapshot["segments"][0]
    assert (first["address"], first["total_size"]) == (POOL_AT, 600 * MIB)
    assert first["allocated_size"] == 300 * MIB
    assert first["blocks"][2]["category"] == "activations"
    assert first["blocks"][2]["frames"] == [
        {"filename": "/job/model.py", "line": 88, "name": "Block.forward"},
        {"filename": "", "line": 0, "name": "layer blocks.0"},
        {"filename": TORCH, "line": 1500, "name": "Module._call_impl"},
        {"filename": "/job/train.py", "line": 40, "name": "main"},
    ]
    assert actions(snapshot)[:3] == [("segment_alloc", 600), ("segment_alloc", 300), ("alloc", 100)]
    assert actions(snapshot)[-3:] == [("alloc", 100), ("oom", 250), ("snapshot", 0)]


def test_it_ends_with_the_last_step_or_at_the_chosen_peak(snapshot_of):
    whole = snapshot_of(labelled_training())
    assert layout(whole) == [[100, -500], [-300]]
    assert actions(whole).count(("free_completed", 40)) == 10

    at_the_peak = snapshot_of(labelled_training(), "--step", "train:0")
    assert layout(at_the_peak)[1] == [100, -200]
    assert actions(at_the_peak).count(("alloc", 40)) == 5


def test_a_block_that_a_stream_needs_is_pending_until_the_pool_has_it(snapshot_of):
    job = LabelledJob()
    job.slab(0, 20)
    for place in (0, 8):
        job.tensor(place, 8, "TEMPORARIES", job.trace.stack(python_frame(b"/\xff.py", 1, "é")))
        job.release(place, pending=True)
    job.release(0)
    snapshot = snapshot_of(job.trace.finish())

    _, pending, _ = snapshot["segments"][0]["blocks"]
    assert pending["state"] == "active_pending_free"
    assert pending["frames"] == [{"filename": "/?.py", "line": 1, "name": "é"}]
    assert [name for name, _ in actions(snapshot)][1:-1] == [
        *["alloc", "free_requested"] * 2,
        "free_completed",
    ]


def test_a_history_of_thousands_of_actions_and_stacks_reads_back(snapshot_of):
    job = LabelledJob()
    job.slab(0, 20)
    for line in range(1, 1001):
        job.tensor(0, 1, "TEMPORARIES", job.line(line, "forward"))
        job.release(0)
    _, *entries, _ = snapshot_of(job.trace.finish())["device_traces"][0]

    lines = [entry["frames"][0]["line"] for entry in entries]
    assert lines == [line for line in range(1, 1001) for _ in range(3)]


def test_a_run_without_a_pool_or_without_blocks_is_refused(tmp_path):
    without_a_pool = write_run(tmp_path / "cpu", training())
    summary = reduced(write_run(tmp_path / "gpu", labelled_training()))

    for run, cause in [(without_a_pool, "pool on a GPU"), (summary, "a summary trace")]:
        result = truepeak("export", run, "--to", "pytorch-snapshot", "-o", tmp_path / "out")
        assert result.returncode == 2 and cause in result.stderr
        assert not (tmp_path / "out").exists()
