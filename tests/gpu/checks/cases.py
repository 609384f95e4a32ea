"""Memory whose use a framework's allocator does not tell: in graphs, on streams, and asleep."""

import tempfile

from checks.check import Failed, size_text
from checks.comparison import compare
from checks.machine import FRAMEWORK_SCRIPTS, SCRIPTS, SLEEPING_ALLOCATOR
from checks.packages import needing
from checks.recording import Json
from checks.runner import Runner


def _peak_used_in_the_pool(step: Json) -> int:
    """NVIDIA's libraries also keep blocks of their own, which PyTorch does not count."""
    memory = step["memory"]
    outside_bytes = memory["cuda0.driver"]["end"] - memory["cuda0.reserved"]["end"]
    return int(memory["cuda0.used"]["peak"] - outside_bytes)


def _graphs(runner: Runner) -> str:
    recording = runner.record([runner.machine.python, FRAMEWORK_SCRIPTS / "torch_graphs.py"])
    count = compare(recording)
    replays, faults = {}, []
    for step, own in zip(recording.process["steps"], recording.printed_steps, strict=True):
        case, _, stage = step["phase"].partition("_")
        if stage == "capture":
            captured = own["peaks"]["cuda0.allocated"]
            outputs = own["ends"]["cuda0.allocated"] - step["memory"]["cuda0.allocated"]["start"]
            continue
        replays[case] = used = _peak_used_in_the_pool(step)
        # It can be less: PyTorch 2.11 keeps a warm-up's outputs while it captures a callable.
        if abs(used - captured) > outputs:
            faults.append(f"{step['phase']} used {used:,}, not {captured:,} within {outputs:,}")
    if faults or not replays:
        raise Failed("; ".join(faults) or "no graph was replayed")
    sizes = ", ".join(f"{case} {size_text(size)}" for case, size in replays.items())
    return f"{count} figures equal PyTorch's counters. Each replay peaks as its capture: {sizes}"


def _captured_steps(runner: Runner) -> str:
    command = [runner.machine.python, str(FRAMEWORK_SCRIPTS / "torch_graphs.py"), "steps"]
    count = runner.record(command).process["step_count"]
    if count != 2 + 5:
        raise Failed(f"a warm-up, a capture and five replays made {count} steps")
    return "each replay of a captured optimizer step is a step"


def _reduce_overhead(runner: Runner) -> str:
    # The simulator cannot run what Triton compiles.
    backend = "cudagraphs" if runner.machine.simulated else "inductor"
    command = [runner.machine.python, str(SCRIPTS / "reduce_overhead.py"), backend]
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as cache:
        # Each worker of the compiler would import PyTorch again.
        env = {"TORCHINDUCTOR_CACHE_DIR": cache, "TORCHINDUCTOR_COMPILE_THREADS": "1"}
        recording = runner.record(command, env=env)
    facts = recording.printed_facts
    if not facts["captures"] or facts["captures"][-1] >= max(facts["replays"], default=0):
        raise Failed(f"torch.compile did not capture, and then only replay: {facts}")
    count = compare(recording)

    # PyTorch's counter sees the tensors of a capture, and so says what a replay takes. The two may
    # differ by the gradients and cuBLAS's workspaces, which are far smaller than an activation.
    capture = facts["captures"][-1]
    captured_bytes = recording.printed_steps[capture]["peaks"]["cuda0.allocated"]
    for index in (index for index in facts["replays"] if index > capture):
        replayed_bytes = _peak_used_in_the_pool(recording.process["steps"][index])
        if abs(replayed_bytes - captured_bytes) > facts["activation_bytes"] // 2:
            sizes = f"{size_text(replayed_bytes)}, and its capture {size_text(captured_bytes)}"
            raise Failed(f"the replay in step {index} used {sizes}")
    return (
        f"with the backend {backend}, {count} figures equal PyTorch's counters. A replay used "
        f"{size_text(replayed_bytes)}, and its capture {size_text(captured_bytes)}"
    )


def _streams(runner: Runner) -> str:
    count = compare(runner.record([runner.machine.python, FRAMEWORK_SCRIPTS / "torch_streams.py"]))
    return f"{count} figures equal PyTorch's counters, with cuda0.used as its active_bytes"


def _sleep(runner: Runner) -> str:
    allocator = runner.machine.build / SLEEPING_ALLOCATOR
    recording = runner.record(
        [runner.machine.python, FRAMEWORK_SCRIPTS / "torch_sleep.py", allocator]
    )
    return f"{compare(recording)} figures equal: nothing counts while unmapped, or twice afterwards"


GRAPHS = needing("torch", "CUDA graphs: replay", _graphs)
CAPTURED_STEPS = needing("torch", "CUDA graphs: steps", _captured_steps)
REDUCE_OVERHEAD = needing("torch", "reduce-overhead", _reduce_overhead)
STREAMS = needing("torch", "record_stream", _streams)
SLEEP = needing("torch", "a sleeping pool", _sleep)
