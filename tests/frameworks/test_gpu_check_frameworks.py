"""A few of the checks of scripts/gpu-check on the simulator, with the real PyTorch."""

import json
import re

from framework_support import PYTHON, python_path

from gpu_check_support import GPU_CHECK, REPLAY, SIMULATOR, gpu_check
from harness import MIB, execute


def test_a_pack_checks_pytorch_and_its_calls_can_be_replayed(tmp_path):
    pack, check = tmp_path / "pack", "logged: PyTorch: expandable segments"
    assert execute(GPU_CHECK, "--pack", pack).returncode == 0

    run = gpu_check(
        *("--python", PYTHON, "--only", check, "--only", "DataLoader", "--only", "overhead"),
        *("--only", "scopes", "--only", "full card: PyTorch", "--jobs", 1),
        script=pack / "scripts" / "gpu-check",
        env=python_path() | {"CUDASIM_NVML_NEIGHBOURS": 1, "PYTORCH_NO_CUDA_MEMORY_CACHING": 1},
    )

    passed = dict.fromkeys([check, "DataLoader workers", "PyTorch: scopes"], "PASS")
    assert run.results == passed | {"overhead": "SKIP", "full card: PyTorch": "SKIP"}, run.stdout
    assert run.details["overhead"].startswith("only a GPU can settle this")
    assert run.details["full card: PyTorch"] == "others may be using the card"
    folder = "logged-pytorch-expandable-segments"
    reserved = re.findall(r'"cuda0.reserved": (\d+)', run.text(f"{folder}/log.txt"))
    assert 1 << 30 < max(map(int, reserved)) < 3 << 30
    assert any(name.startswith(f"{folder}/run-1.summary/") for name in run.files)
    events = run.text(f"{folder}/run-1.events")
    # Three steps of three models, and four on the allocator.
    assert events.count('"step_end"') == 13
    assert '"pool_allocate"' in events and '"heap"' not in events

    (log,) = (run.text(name) for name in run.files if name.endswith(".jsonl"))
    assert '"call":"cuMemMap"' in log
    (tmp_path / "log").write_text(log)
    replayed = execute(*REPLAY, tmp_path / "log", env=SIMULATOR)
    assert replayed.stdout.endswith(" 0 differences\n"), replayed.stdout + replayed.stderr


def test_a_calibration_job_notes_its_attention_kernel_and_workspaces():
    env = python_path() | {"CUBLAS_WORKSPACE_CONFIG": ":1024:3", "TORCH_CUBLAS_WORKSPACE_CACHE": 1}
    run = gpu_check("--python", PYTHON, "--only", "llama_bf16", env=env)

    assert run.results == {"calibration: llama_bf16": "SKIP"}, run.stdout
    facts = json.loads(run.text("calibration-llama_bf16/calibration.json"))
    # Which of the two depends on values, and simulated kernels compute none.
    (kernel,) = facts["attention_kernels"]
    assert re.fullmatch("_scaled_dot_product_(flash|efficient)_attention", kernel)
    assert 3 * MIB in facts["cublas_workspace_bytes"]
    # After an update, each parameter has a gradient and AdamW's two moments.
    assert facts["stages"][0]["update"]["allocated_bytes"] > 4 * facts["job"]["parameter_bytes"]
