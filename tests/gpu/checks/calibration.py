"""Records the jobs of scripts/calibration, whose figures an estimate of memory can be fitted to."""

from functools import partial

from checks.check import size_text
from checks.comparison import compare
from checks.machine import SCRIPTS
from checks.packages import needing
from checks.runner import Runner

# Each job, and the packages that it needs besides PyTorch.
_JOBS = {
    "llama_bf16": "transformers",
    "resnet50_fp32": "torchvision",
    "gpt2_fp16": "transformers",
    "llama_generation": "transformers",
    "gpt2_fp32": "transformers",
    "gpt2_eager_attention": "transformers",
    "llama_checkpointed": "transformers",
    "llama_lora": "transformers peft",
    "bert_padded": "transformers",
    "resnet50_fp16": "torchvision",
    "convnext_bf16": "timm",
    "vit_bf16": "timm",
}


def _calibrate(job: str, runner: Runner) -> str:
    recording = runner.record([runner.machine.python, SCRIPTS / "calibrate.py", job])
    facts, steps = recording.printed_facts, recording.printed_steps
    runner.keep("calibration", {**facts, "steps": steps})
    compare(recording)
    return (
        f"peak {size_text(steps[-1]['peaks']['cuda0.allocated'])}; "
        f"cuBLAS {size_text(sum(facts['cublas_workspace_bytes']))}; "
        f"cuDNN {size_text(facts['cudnn_workspace_bytes'])}; "
        f"{', '.join(facts['attention_kernels']) or 'no attention kernel'}"
    )


CHECKS = [
    needing(
        f"torch {packages}",
        f"calibration: {job}",
        partial(_calibrate, job),
        needs_gpu=True,
        measures=True,
    )
    for job, packages in _JOBS.items()
]
