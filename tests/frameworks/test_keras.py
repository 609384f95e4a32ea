import re
import signal
import subprocess
from itertools import chain

import pytest
from framework_support import (
    CPU_ONLY,
    ONE_DEVICE,
    PYTHON,
    SCRIPTS,
    step_names,
    train_steps,
)

from explain_support import holders
from harness import CUDASIM, WORKLOADS, execute, figures

KERAS_CONV = [PYTHON, WORKLOADS / "keras_conv.py"]
# The first layer's output for one image, and for the default batch, in float32.
IMAGE_ACTIVATION_BYTES = 224 * 224 * 32 * 4
ACTIVATION_BYTES = 64 * IMAGE_ACTIVATION_BYTES
# XLA's convolutions are slow on the CPU.
JAX_BATCH = 16
NO_POOL = {"TF_ENABLE_ONEDNN_OPTS": 0}


def on(backend):
    return CPU_ONLY | {"KERAS_BACKEND": backend}


def largest_named(run, name, *options):
    """The bytes of the largest holder whose layer or operation starts with the name."""
    named = holders(run.folder, "--by", "layer", *options)
    return next(holder["bytes"] for holder in named if holder["label"].startswith(name))


def run_under_heaptrack(command, env, folder):
    """heaptrack 1.4 can crash when a library's load makes glibc grow its table of thread-locals.

    That depends on the order of loading, which a preload changes.
    """
    packages = next(PYTHON.parent.parent.glob("lib/*/site-packages"))
    for library in ["nvidia/*/lib/libcupti.so.*", "torch/lib/libc10.so", "torch/lib/libtorch.so"]:
        preload = {"LD_PRELOAD": next(packages.glob(library))}
        traced = execute(
            "heaptrack", "--raw", "-o", folder / "heaptrack", *command, env=env | preload
        )
        if traced.returncode != 128 + signal.SIGSEGV:
            break
    assert traced.returncode == 0, traced.stderr


def heaptrack_peak(command, env, folder):
    """From its raw events. Its summary is rounded, and takes long to name the frames."""
    run_under_heaptrack(command, env, folder)
    (path,) = folder.glob("heaptrack.*")
    unpack = ["zstd" if path.suffix == ".zst" else "gzip", "-dc", path]
    sizes, live, peak = {}, 0, 0
    with subprocess.Popen(unpack, stdout=subprocess.PIPE) as events:
        # `+ SIZE STACK ADDRESS` allocates a block, and `- ADDRESS` frees one.
        for line in events.stdout:
            if line.startswith(b"+ "):
                _, size, _, address = line.split()
                sizes[address] = int(size, 16)
                live += sizes[address]
                peak = max(peak, live)
            elif line.startswith(b"- "):
                live -= sizes.pop(line[2:-1], 0)
    assert events.returncode == 0
    return peak


def test_on_torch_each_step_shows_the_activation_and_heaptrack_agrees(record, tmp_path):
    run = record(*KERAS_CONV, env=on("torch"))

    assert step_names(run.main) == train_steps(3)
    assert {step["source"] for step in run.main["steps"]} == {"trainer"}
    for heap in figures(run.main):
        assert heap["peak"] - heap["end"] >= ACTIVATION_BYTES
    forward = largest_named(run, "sequential/big_conv  forward", "--series", "host.tensors")
    assert ACTIVATION_BYTES <= forward < 1.01 * ACTIVATION_BYTES
    expected = heaptrack_peak(KERAS_CONV, on("torch"), tmp_path)
    print(f"truepeak {run.main['peaks']['host.heap']:,}; heaptrack {expected:,}")
    assert run.main["peaks"]["host.heap"] == pytest.approx(expected, rel=0.01)


# TensorFlow pools its tensors only with oneDNN, whose default depends on the processor.
@pytest.mark.parametrize("onednn", [0, 1])
def test_on_tensorflow_each_step_shows_the_activation_among_the_tensors(record, onednn):
    run = record(*KERAS_CONV, env=on("tensorflow") | {"TF_ENABLE_ONEDNN_OPTS": onednn})

    assert step_names(run.main) == train_steps(3)
    assert not any(step["asynchronous"] for step in run.main["steps"])
    assert run.report["complete"]
    for tensors in figures(run.main, "host.tensors"):
        assert tensors["peak"] - tensors["end"] >= ACTIVATION_BYTES
    op = largest_named(run, "sequential/big_conv/", "--series", "host.tensors")
    assert op >= ACTIVATION_BYTES


@pytest.mark.parametrize(
    ("backend", "name"),
    [
        ("torch", "sequential/big_conv"),
        # XLA makes one op of the whole step.
        ("tensorflow", "__inference_one_step_on_data"),
        ("jax", "jit(train_step)"),
    ],
)
def test_on_a_simulated_gpu_each_step_shows_the_activation(record, backend, name):
    env = ONE_DEVICE | {"KERAS_BACKEND": backend}
    run = record(CUDASIM, *KERAS_CONV, env=env, options=["--sync-steps"] * (backend == "jax"))

    assert step_names(run.main) == train_steps(3)
    for used in figures(run.main, "cuda0.used"):
        assert used["peak"] - used["end"] >= ACTIVATION_BYTES
    assert run.main["peaks"]["cuda0.used"] == run.main["peaks"]["cuda0.allocated"]
    assert largest_named(run, name) >= ACTIVATION_BYTES
    assert run.warning_codes == set()


def test_on_jax_steps_are_marked_asynchronous(record):
    run = record(*KERAS_CONV, "--batch", JAX_BATCH, env=on("jax"), quiet=False)

    assert step_names(run.main) == train_steps(3)
    assert all(step["asynchronous"] for step in run.main["steps"])
    assert "asynchronous_steps" in run.warning_codes
    assert re.search(r"warning.*--sync-steps", run.stderr, re.DOTALL)
    assert largest_named(run, "jit(train_step)") >= JAX_BATCH * IMAGE_ACTIVATION_BYTES


def test_on_jax_sync_steps_gives_each_step_its_own_work(record):
    run = record(*KERAS_CONV, "--batch", JAX_BATCH, env=on("jax"), options=["--sync-steps"])

    assert step_names(run.main) == train_steps(3)
    assert not any(step["asynchronous"] for step in run.main["steps"])
    activations_bytes = 3 * JAX_BATCH * IMAGE_ACTIVATION_BYTES
    images_bytes = JAX_BATCH * 224 * 224 * 3 * 4
    assert min(heap["peak"] for heap in figures(run.main)) >= activations_bytes + images_bytes
    assert largest_named(run, "jit(train_step)") >= activations_bytes


@pytest.mark.parametrize("backend", ["torch", "tensorflow", "jax"])
def test_each_batch_is_one_step_with_its_phase_and_epoch(record, backend):
    run = record(PYTHON, SCRIPTS / "keras_phases.py", env=on(backend) | NO_POOL)

    def epoch(number, train, validation=0):
        return train * [("train", number)] + validation * [("validation", number)]

    def alone(*phases):
        return [(phase, None) for phase in phases]

    steps = run.main["steps"]
    cases = {
        "arrays": epoch(0, 2, 1) + epoch(1, 2, 1) + alone("test", "predict", "predict"),
        "input that runs out": epoch(10, 3, 2) + alone("test", "test", "predict", "predict"),
        "four batches, two to an execution": epoch(20, 2),
        "a teacher that predicts meanwhile": epoch(30, 2),
        "on_batch": alone("train", "test", "predict"),
        "a loop that calls back by itself": epoch(40, 1),
        "an exception, and what follows": epoch(50, 1) + alone("predict"),
    }
    assert [(step["phase"], step["epoch"]) for step in steps] == [*chain(*cases.values())]
    assert [step["epoch"] for step in steps if step["partial"]] == [50]
    spiked = [step["epoch"] for step in steps if step["memory"]["host.heap"]["peak"] > 1 << 30]
    assert spiked == [30, 30]
    assert run.warning_codes <= {"asynchronous_steps"}
