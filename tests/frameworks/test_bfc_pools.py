"""The BFC allocator of TensorFlow's and JAX's real builds, on the simulated runtime and the CPU."""

import json
import shutil
import subprocess

import pytest
from framework_support import (
    CACHE,
    CPU_ONLY,
    ONE_DEVICE,
    PYTHON,
    SCRIPTS,
    assert_equals_its_own_counters,
    assert_used_is_allocated_throughout,
    python_path,
)

from harness import CUDASIM, KIB, MIB, figures

TENSORFLOW = [CUDASIM, PYTHON, SCRIPTS / "tensorflow_counters.py"]
JAX = [CUDASIM, PYTHON, SCRIPTS / "jax_counters.py"]
ON_THE_HOST = [PYTHON, SCRIPTS / "tensorflow_on_the_host.py"]
CARD_BYTES = ONE_DEVICE["CUDASIM_DEVICE_BYTES"]


def assert_the_failure_has_its_size(run):
    failure = run.main["failed_allocations"][-1]
    assert (failure["phase"], failure["series"]) == ("out_of_memory", "cuda0.allocated")
    assert failure["bytes"] == 1 << 40


@pytest.mark.parametrize("grows", [False, True])
def test_each_step_equals_tensorflows_own_counters(record, grows):
    run = record(*TENSORFLOW, env=ONE_DEVICE | {"TF_FORCE_GPU_ALLOW_GROWTH": str(grows).lower()})

    assert_equals_its_own_counters(run)
    assert_used_is_allocated_throughout(run.main)
    assert_the_failure_has_its_size(run)
    share_of_the_card = figures(run.main, "cuda0.reserved")[0]["peak"] / CARD_BYTES
    assert share_of_the_card < 0.1 if grows else share_of_the_card > 0.85


def test_each_step_equals_jaxs_own_counters(record):
    run = record(*JAX, env=ONE_DEVICE)

    assert_equals_its_own_counters(run)
    assert_used_is_allocated_throughout(run.main)
    assert_the_failure_has_its_size(run)
    # JAX's documentation: it takes 75% of the card.
    assert {step["peak"] for step in figures(run.main, "cuda0.reserved")} == {CARD_BYTES * 3 // 4}


@pytest.mark.parametrize(
    ("command", "env"),
    [
        (JAX, {"XLA_PYTHON_CLIENT_ALLOCATOR": "cuda_async"}),
        (
            TENSORFLOW,
            {
                "TF_GPU_ALLOCATOR": "cuda_malloc_async",
                "TF_CUDA_MALLOC_ASYNC_SUPPORTED_PREALLOC": -1,
            },
        ),
    ],
    ids=["jax", "tensorflow"],
)
def test_the_block_that_fills_a_cuda_pool_at_start_is_not_the_peak(record, command, env):
    run = record(*command, env=ONE_DEVICE | env)

    own = [json.loads(line)["peaks"].get("cuda0.allocated", 0) for line in run.stdout.splitlines()]
    assert run.main["peaks"]["cuda0.used"] == max(own)
    assert run.main["peaks"]["cuda0.reserved"] >= CARD_BYTES * 3 // 4


def test_a_pool_that_is_not_recognised_is_left_alone_and_used_falls_back(record, tmp_path):
    plugin = next((CACHE / "jax-plugin").glob("jax_plugins/*/xla_cuda_plugin.so"))
    copy = tmp_path / "jax_plugins" / plugin.parent.name
    shutil.copytree(plugin.parent, copy, ignore=shutil.ignore_patterns(plugin.name))
    subprocess.run(["strip", plugin, "-o", copy / plugin.name], check=True)

    run = record(*JAX, env=ONE_DEVICE | python_path(tmp_path), quiet=False)
    shutil.rmtree(copy)

    assert "cuda_pool_unseen" in run.warning_codes
    assert "peak 12.00 GiB of cuda0.used (approximate)" in run.stderr
    assert "falls back to cudaN.driver" in run.stderr
    assert figures(run.main, "cuda0.used") == figures(run.main, "cuda0.driver")
    assert "cuda0.allocated" not in run.main["peaks"]


def test_cpu_tensors_in_a_pool_equal_tensorflows_own_counters(record):
    run = record(*ON_THE_HOST, env=CPU_ONLY | {"TF_ENABLE_ONEDNN_OPTS": 1})

    assert_equals_its_own_counters(run)


def test_cpu_tensors_are_counted_where_tensorflow_has_no_pool(record):
    run = record(*ON_THE_HOST, env=CPU_ONLY | {"TF_ENABLE_ONEDNN_OPTS": 0})

    tensors = figures(run.main, "host.tensors")
    # Shapes and scalars are tensors too.
    assert [step["peak"] for step in tensors] == pytest.approx([104 * MIB, 16 * MIB], abs=KIB)
    assert [step["end"] for step in tensors] == pytest.approx([4 * MIB, 4 * MIB], abs=KIB)
    assert run.warning_codes == set()
