"""usage: calibrate.py JOB

Runs a job of calibration/jobs.py. Besides PyTorch's counters for each step, it prints what an
estimate of the job's memory must know, and must be held against.
"""

import json
import sys

import torch
import torch_figures
from calibration import probes
from calibration.jobs import JOBS, Job

STEPS = 3


class Loop:
    def __init__(self, job: Job) -> None:
        self._job = job
        trained = [weight for weight in job.model.parameters() if weight.requires_grad]
        self.optimizer = job.optimizer(trained) if job.optimizer else None
        # The default scale overflows at first, and the first updates would be skipped.
        self._scaler = torch.amp.GradScaler(init_scale=16.0, enabled=job.autocast == torch.float16)

    def step(self) -> dict[str, dict[str, int]]:
        """Returns the counters after each stage. A peak is that of the step so far."""
        job, stages = self._job, {}

        def note(stage: str) -> None:
            allocated, peak = torch.cuda.memory_allocated(), torch.cuda.max_memory_allocated()
            stages[stage] = {"allocated_bytes": allocated, "peak_bytes": peak}

        note("start")
        with torch.autocast("cuda", job.autocast, enabled=job.autocast is not None):
            loss = job.forward(job.model, job.inputs)
        note("forward")
        if self.optimizer is not None:
            self._scaler.scale(loss).backward()
            note("backward")
            self._scaler.step(self.optimizer)
            self._scaler.update()
            note("update")
            self.optimizer.zero_grad()
        return stages


def describe(job: Job, optimizer: torch.optim.Optimizer | None) -> object:
    weights = list(job.model.parameters())
    description = {
        "model": type(job.model).__name__,
        "config": job.config,
        "inputs": {name: probes.describe(tensor) for name, tensor in job.inputs.items()},
        "parameter_count": sum(weight.numel() for weight in weights),
        "parameter_bytes": sum(weight.nbytes for weight in weights),
        "trained_bytes": sum(weight.nbytes for weight in weights if weight.requires_grad),
        "autocast": job.autocast,
        "optimizer": optimizer and {"name": type(optimizer).__name__, **optimizer.defaults},
        "torch": torch.__version__,
        "cudnn": torch.backends.cudnn.version(),
        "capability": torch.cuda.get_device_capability(),
    }
    return json.loads(json.dumps(description, default=str))


def main() -> None:
    torch.manual_seed(0)
    with torch.device("cuda"):
        job = JOBS[sys.argv[1]]()
    loop, stages = Loop(job), []
    torch_figures.tell(job=describe(job, loop.optimizer))
    for _ in range(STEPS):
        with torch_figures.step("train" if job.optimizer else "generate"):
            stages.append(loop.step())
    torch_figures.tell(stages=stages, memory_stats=torch.cuda.memory_stats())
    with probes.OperatorProbe() as probe:
        loop.step()
    torch_figures.tell(
        attention_kernels=probe.attention_kernels(),
        cudnn_workspace_bytes=probe.largest_convolution_workspace_bytes(),
        temporary_bytes=probe.temporary_bytes,
        operator_counts=probe.counts,
    )
    torch_figures.tell(cublas_workspace_bytes=probes.free_cublas_workspaces())


main()
