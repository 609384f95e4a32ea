"""scripts/gpu-check on the simulator, with the real PyTorch."""

import re

from framework_support import PYTHON, python_path

from gpu_check_support import GPU_CHECK, gpu_check
from harness import execute


def test_a_pack_checks_pytorch_and_leaves_room_on_a_shared_card(tmp_path):
    pack, log = tmp_path / "pack", tmp_path / "log"
    assert execute(GPU_CHECK, "--pack", pack).returncode == 0

    run = gpu_check(
        *("--python", PYTHON, "--log", log, "--only", "expandable", "--only", "overhead"),
        *("--only", "scopes"),
        script=pack / "scripts" / "gpu-check",
        env=python_path() | {"CUDASIM_NVML_NEIGHBOURS": 1, "PYTORCH_NO_CUDA_MEMORY_CACHING": 1},
    )

    passed = {"PyTorch: expandable segments": "PASS", "PyTorch: scopes": "PASS"}
    assert run.results == passed | {"overhead": "SKIP"}, run.stdout
    # Three steps of three models and four on the allocator, each with two peaks and two ends.
    assert run.details["PyTorch: expandable segments"].startswith("104 figures equal")
    assert run.details["overhead"].startswith("only a GPU can settle this")
    reserved = re.findall(r'"cuda0.reserved": (\d+)', log.read_text())
    assert 1 << 30 < max(map(int, reserved)) < 3 << 30
