"""What `truepeak doctor` foretells of the real frameworks is what a recording then shows."""

import pytest
from framework_support import OLD_TORCH_PYTHON, ONE_DEVICE, PYTHON, SCRIPTS

from doctor_support import doctor
from harness import CUDASIM, MIB


@pytest.mark.parametrize(
    ("python", "topic", "framework", "promise"),
    [
        (PYTHON, "PyTorch", "torch", "its CUDA pool and CPU tensors will be seen"),
        (OLD_TORCH_PYTHON, "PyTorch", "torch", "its CUDA pool and CPU tensors will be seen"),
        (PYTHON, "TensorFlow", "tensorflow", "its GPU pool and CPU tensors will be seen"),
        (PYTHON, "JAX", "jax", "the pool of its CUDA plugin will be seen"),
    ],
    ids=["torch", "old torch", "tensorflow", "jax"],
)
def test_a_pool_that_it_promises_is_seen(record, python, topic, framework, promise):
    command = [python, SCRIPTS / "one_tensor.py", framework]
    env = ONE_DEVICE | {"TF_ENABLE_ONEDNN_OPTS": 0}

    screen = doctor(*command, prefix=[CUDASIM], env=env)
    assert screen[topic].endswith(promise)
    assert screen["CUPTI"].startswith("ok")

    run = record(CUDASIM, *command, env=env, options=["--cupti"])
    assert run.warning_codes <= {"asynchronous_steps"}
    assert run.main["peaks"]["cuda0.allocated"] == pytest.approx(32 * MIB, abs=MIB)
    if "CPU tensors" in promise:
        assert run.main["peaks"]["host.tensors"] == pytest.approx(16 * MIB, abs=MIB)
