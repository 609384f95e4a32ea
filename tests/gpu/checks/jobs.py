"""PyTorch as real jobs use it."""

from checks.check import Failed, size_text
from checks.comparison import compare, require_no_doubt
from checks.machine import SCRIPTS
from checks.packages import needing
from checks.runner import Runner

# These would be the same in every job, so only one check fails for them.
_HOOKS_THAT_DO_NOT_FIT = (
    "label_hook_failed",
    "python_stacks_missing",
    "step_hook_failed",
    "unknown_layout",
)


def _trainer(runner: Runner) -> str:
    recording = runner.record([runner.machine.python, SCRIPTS / "trainer_job.py"])
    count = compare(recording)
    require_no_doubt(recording, _HOOKS_THAT_DO_NOT_FIT)
    return f"{count} figures equal PyTorch's counters, in {len(recording.printed_steps)} updates"


def _forked_workers(runner: Runner) -> str:
    recording = runner.record([runner.machine.python, SCRIPTS / "forked_workers.py"])
    count, facts = compare(recording), recording.printed_facts
    workers = [p for p in recording.report["processes"] if p["pid"] in facts["worker_pids"]]
    if len(workers) != len(facts["worker_pids"]):
        raise Failed(f"{len(workers)} of {len(facts['worker_pids'])} workers have a trace")
    for worker in workers:
        if worker["end"] != {"kind": "exit", "code": 0}:
            raise Failed(f"a worker ended with {worker['end']}")
        of_cuda = [s for s, size in worker["peaks"].items() if size and s.startswith("cuda")]
        if of_cuda or worker["peaks"].get("host.pinned"):
            raise Failed(f"a worker is said to hold its parent's memory: {worker['peaks']}")
    pinned_bytes = recording.process["peaks"].get("host.pinned", 0)
    if pinned_bytes < facts["batch_bytes"]:
        raise Failed(f"host.pinned peaks at {size_text(pinned_bytes)}, which is less than a batch")
    return (
        f"{count} figures equal PyTorch's counters. {len(workers)} workers hold nothing of the "
        f"card, and {size_text(pinned_bytes)} is pinned"
    )


TRAINER = needing("torch transformers accelerate", "Hugging Face Trainer", _trainer)
FORKED_WORKERS = needing("torch", "DataLoader workers", _forked_workers)
