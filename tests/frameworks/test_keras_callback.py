import json
import re
from itertools import accumulate

import pytest
from framework_support import CPU_ONLY, ONE_DEVICE, PYTHON, SCRIPTS, python_path

from harness import CACHE, CUDASIM, MIB, ROOT, execute, figures

SCRIPT = [PYTHON, SCRIPTS / "keras_monitor.py"]
GIB = 1 << 30
HOST, CUDA = "peak_host_memory", "peak_cuda_memory"
# What the progress bar leaves on the screen once it is done with a line.
FINISHED_BAR = r"(\d)/\1 ━{20} \d+s \d+[mu]?s/step( - \w+: [-+.e\d]+)*"

READ_BOARDS = """
import json, pathlib, sys
from tensorboard.backend.event_processing.event_file_loader import EventFileLoader
from tensorboard.util.tensor_util import make_ndarray
found = {}
for path in pathlib.Path(sys.argv[1]).glob("*/*/events.*"):
    for event in EventFileLoader(str(path)).Load():
        for value in event.summary.value:
            if "peak_" in value.tag:
                name = f"{path.parent.relative_to(sys.argv[1])}/{value.tag}"
                found.setdefault(name, []).append([event.step, int(make_ndarray(value.tensor))])
print(json.dumps(found))
"""


def on(backend):
    # With oneDNN, TensorFlow's pool alone would be most of a GiB.
    return CPU_ONLY | {"KERAS_BACKEND": backend, "TF_ENABLE_ONEDNN_OPTS": 0}


def results(folder):
    return json.loads((folder / "results.json").read_text())


def whole_gibs(folder):
    """The spikes that the script planted, without the fraction that is the rest of the heap."""
    return json.loads((folder / "results.json").read_text(), parse_float=lambda n: int(float(n)))


def screen(folder, case):
    """The lines that a terminal is left with."""
    text = (folder / f"{case}.txt").read_bytes().decode()
    lines = re.sub(r"\x1b\[\d+m|\x08", "", text).split("\n")[:-1]
    return [line.rpartition("\r")[2].rstrip() for line in lines]


def shapes(lines):
    """Each finished bar as the names in it, and other lines without their figures."""
    return [
        re.findall(r"(\w+):", line)
        if re.fullmatch(FINISHED_BAR, line)
        else re.sub(r"\d+\.\d+", "#", line)
        for line in lines
    ]


def boards(folder):
    # The environment that has no TensorFlow to import.
    read = execute(CACHE / "viewers" / "bin" / "python", "-c", READ_BOARDS, folder)
    assert read.returncode == 0, read.stderr
    return json.loads(read.stdout)


PREDICTED = {"latest": {HOST: 2}, "batches": [{HOST: 2}, {HOST: 1}]}
PREDICT_BOARD = {
    f"own/predict/batch_{HOST}": [[0, 2], [1, 1]],
    f"own/predict/epoch_{HOST}": [[0, 2]],
    f"own/predict/batch_{HOST}_so_far": [[0, 2], [1, 2]],
    f"own/predict/epoch_{HOST}_so_far": [[0, 2]],
}


# One backend whose callbacks may run on other threads, and one whose cannot. PyTorch is below.
@pytest.mark.parametrize("backend", ["jax", "tensorflow"])
def test_spikes_reach_the_logs_the_screen_and_tensorboard(record, tmp_path, backend):
    cases = ["per_epoch", "per_batch", "predict", "dispatch", "nowhere_to_write", "approximate"]
    record(*SCRIPT, tmp_path, *cases, "shared_logs", env=on(backend))

    found = whole_gibs(tmp_path)
    history = {HOST: [2, 1], f"val_{HOST}": [1, 3]}
    assert found["per_epoch"] == {"history": history, "csv": [2, 1], "evaluate": {HOST: 2}}
    batches = [{HOST: gib} for gib in (2, 0, 1, 0, 1, 3)]
    assert found["per_batch"] == {"history": history, "batches": batches}
    assert found["predict"] == PREDICTED
    assert found["shared_logs"] == ["loss"]
    # Keras itself always waits on TensorFlow.
    assert found["dispatch"] == {"per_epoch": backend == "tensorflow", "per_batch": True}
    assert found["nowhere_to_write"] == {HOST: [0, 0], f"val_{HOST}": [0, 0]}

    assert boards(tmp_path) == PREDICT_BOARD | {
        f"keras/train/epoch_{HOST}": [[0, 2], [1, 1]],
        f"keras/train/batch_{HOST}": [[1, 2], [2, 0], [3, 0], [4, 1]],
        f"keras/validation/epoch_{HOST}": [[0, 1], [1, 3]],
        f"own/train/epoch_{HOST}": [[0, 2], [1, 1]],
        f"own/train/batch_{HOST}": [[0, 2], [1, 0], [2, 0], [3, 1]],
        f"own/validation/epoch_{HOST}": [[0, 1], [1, 3]],
        f"own/validation/batch_{HOST}": [[0, 1], [1, 3]],
        f"own/train/epoch_{HOST}_so_far": [[0, 2], [1, 2]],
        f"own/train/batch_{HOST}_so_far": [[0, 2], [1, 2], [2, 2], [3, 2]],
        f"own/validation/epoch_{HOST}_so_far": [[0, 1], [1, 3]],
        f"own/validation/batch_{HOST}_so_far": [[0, 1], [1, 3]],
    }

    bar = ["loss", "val_loss", HOST, f"val_{HOST}"]
    evaluation = ["loss", HOST]
    assert shapes(screen(tmp_path, "per_epoch")) == ["Epoch 1/2", bar, "Epoch 2/2", bar, evaluation]
    assert shapes(screen(tmp_path, "per_batch"))[1:4] == [
        f"{batch} - {HOST}: #" for batch in ("train batch 1", "train batch 2", "validation batch 1")
    ]
    assert shapes(screen(tmp_path, "predict")) == [[HOST]]
    no_logger, _, first_bar, not_written, _, _ = shapes(screen(tmp_path, "nowhere_to_write"))
    assert "no logger to write to. For the figures of each batch, give it a log_dir" in no_logger
    assert sorted(first_bar) == sorted(bar)
    assert not_written.startswith(f"truepeak: Keras's MemoryMonitor cannot write to {tmp_path}")
    _, first_bar, advice, _, _ = shapes(screen(tmp_path, "approximate"))
    assert sorted(first_bar) == sorted(["loss", "val_loss", CUDA, f"val_{CUDA}"])
    assert "cuda0 are approximate" in advice


def test_openvino_has_host_figures(record, tmp_path):
    run = record(*SCRIPT, tmp_path, "predict", env=on("openvino"))

    assert whole_gibs(tmp_path)["predict"] == PREDICTED
    assert boards(tmp_path) == PREDICT_BOARD
    assert shapes(screen(tmp_path, "predict")) == [[HOST]]
    assert [step["phase"] for step in run.main["steps"]] == 4 * ["predict"]


@pytest.mark.parametrize("backend", ["torch", "tensorflow", "jax"])
def test_on_a_simulated_gpu_each_batch_has_its_own_peak(record, tmp_path, backend):
    env = ONE_DEVICE | {"KERAS_BACKEND": backend}
    run = record(CUDASIM, *SCRIPT, tmp_path, "device", env=env, options=["--sync-steps"])

    found = results(tmp_path)["device"]
    logged = [gib * GIB for gib in found["batches"]]
    assert logged == [step["peak"] for step in figures(run.main, "cuda0.allocated")]
    assert found["counters"] == ([*accumulate(logged, max)] if backend == "jax" else logged)
    # The hidden layer of the second batch: 4096 x 8192 float32.
    assert logged[1] >= 128 * MIB
    assert logged[1] > logged[2]
    assert found["history"][CUDA] == [max(found["batches"][:3])]
    assert found["history"][f"val_{CUDA}"] == found["batches"][3:]
    heap = max(step["peak"] for step in figures(run.main)[:3])
    assert found["history"][HOST][0] * GIB == pytest.approx(heap, rel=0.01, abs=4 * MIB)


def test_without_a_recording_it_says_what_to_do_and_a_tpu_needs_none(tmp_path):
    env = on("jax") | python_path(ROOT / "python")
    result = execute(*SCRIPT, tmp_path, "tpu", "plain", env=env)

    assert result.returncode == 0, result.stderr
    assert results(tmp_path) == {"tpu": {"peak_tpu_memory_sampled": 3.0}, "plain": {}}
    assert screen(tmp_path, "tpu") == []
    advice, *rest = shapes(screen(tmp_path, "plain"))
    assert "Start the job with `truepeak run -- python" in advice
    assert rest == ["Epoch 1/2", ["loss", "val_loss"], "Epoch 2/2", ["loss", "val_loss"]]
