"""Each framework's pool, by the scripts and the comparisons of tests/frameworks."""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from functools import partial

from checks.check import Check, Failed, Skipped, size_text
from checks.comparison import compare, compare_rises
from checks.machine import ROOT, Machine, Recording

FRAMEWORK_SCRIPTS = ROOT / "tests" / "frameworks" / "scripts"
KERAS_CONV = ROOT / "tests" / "workloads" / "keras_conv.py"

_SIZES = FRAMEWORK_SCRIPTS / "torch_sizes.py"
_MIB = 1 << 20
# The output of keras_conv.py's first layer.
_ACTIVATION_BYTES = 64 * 224 * 224 * 32 * 4

_SEES_A_GPU = {
    "torch": "torch.cuda.is_available()",
    "tensorflow": "tensorflow.config.list_physical_devices('GPU')",
    "jax": "jax.default_backend() == 'gpu'",
}
# Left to themselves, TensorFlow and JAX take most of the card, and torch_counters.py fills it.
_LEAVE_ROOM = {
    "TF_FORCE_GPU_ALLOW_GROWTH": "true",
    "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
    "COUNTERS_ROOM_BYTES": str(2 << 30),
}


@contextlib.contextmanager
def needing(framework: str, machine: Machine) -> Iterator[None]:
    """Skips unless the framework can use a GPU, which takes an import and so is asked last."""
    if framework not in machine.frameworks:
        raise Skipped(f"{machine.python} has no {framework}")
    try:
        yield
    except Failed as failure:
        question = f"import {framework}; print(bool({_SEES_A_GPU[framework]}))"
        with contextlib.suppress(Failed):
            if machine.run([machine.python, "-c", question]).endswith("False\n"):
                raise Skipped(f"{framework} finds no GPU, even without truepeak") from None
        raise failure


def _outside_the_pool(recording: Recording, machine: Machine) -> str:
    """NVIDIA's libraries allocate for themselves, so only on the simulator must this be nothing."""
    steps = [step["memory"] for step in recording.process["steps"]]
    sizes = [step["cuda0.used"]["end"] - step["cuda0.allocated"]["end"] for step in steps]
    if min(sizes) < 0 or (machine.simulated and any(sizes)):
        raise Failed(f"at the steps' ends, cuda0.used less cuda0.allocated is {sizes}")
    return f"up to {size_text(max(sizes))} in use outside the pool"


def _counters(framework: str, env: Mapping[str, str], machine: Machine) -> str:
    env = {**env, **(_LEAVE_ROOM if machine.shared else {})}
    command = [machine.python, str(FRAMEWORK_SCRIPTS / f"{framework}_counters.py")]
    if framework == "torch":
        command += ["mlp", "convnet", "transformer"]
        env |= machine.first_devices(2)
    recording = machine.record(command, env=env)
    count = compare(recording)
    refused = [failure["phase"] for failure in recording.process["failed_allocations"]]
    # Under a limit, this backend refuses by itself and tells nobody.
    unheard = machine.shared and "cudaMallocAsync" in env.get("PYTORCH_CUDA_ALLOC_CONF", "")
    if "out_of_memory" not in refused and not unheard:
        raise Failed("the request that ran out of memory is not among the failed allocations")
    return (
        f"{count} figures equal its own counters, in {len(recording.printed)} steps; "
        f"{_outside_the_pool(recording, machine)}"
    )


def _caching_off(machine: Machine) -> str:
    command = [machine.python, str(_SIZES), "spikes", "cuda"]
    recording = machine.record(command, env={"PYTORCH_NO_CUDA_MEMORY_CACHING": "1"})
    spikes = [34 * _MIB, 102 * _MIB]
    compare_rises(recording, {"cuda0.used": spikes, "cuda0.driver": spikes})
    return "each tensor is a block of the driver"


def _beside_the_pool(machine: Machine) -> str:
    recording = machine.record([machine.python, _SIZES, "outside_the_pool", "cuda"])
    rises_mib = {"allocated": 32, "reserved": 0, "driver": 48, "used": 32 + 48}
    compare_rises(recording, {f"cuda0.{name}": [mib * _MIB] for name, mib in rises_mib.items()})
    return "a cached tensor and a block of the driver add up in cuda0.used"


def _graph(machine: Machine) -> str:
    count = compare(machine.record([machine.python, _SIZES, "graph", "cuda"]))
    return f"the capture succeeds, and {count} figures equal its own counters"


def _profiler(machine: Machine) -> str:
    command = [machine.python, str(_SIZES), "profiled", "cuda"]
    alone, recorded = machine.run(command), machine.record(command).output
    if f"aten::empty 0 {3 * _MIB}\n" not in alone:
        raise Failed("the profiler does not see the tensor, even without truepeak")
    if recorded != alone:
        raise Failed("torch.profiler or memory_stats() gives other figures under truepeak")
    return "torch.profiler and memory_stats() give the same as without truepeak"


def _scopes(machine: Machine) -> str:
    # Without it, newer versions take a workspace for each call.
    env = {"TORCH_CUBLAS_WORKSPACE_CACHE": "1"}
    recording = machine.record([machine.python, FRAMEWORK_SCRIPTS / "torch_scopes.py"], env=env)
    (expected,) = recording.printed
    held = {
        scope["name"]: scope["memory"].get("cuda0.allocated", {}).get("current", 0)
        for scope in recording.process["scopes"]
    }
    if {name: size for name, size in held.items() if size or name in expected} != expected:
        raise Failed(f"the scopes should hold {expected} of cuda0.allocated, not {held}")
    shared = size_text(expected["(shared)"])
    return f"two models that train at once each hold their own tensors, and {shared} is shared"


def _keras(machine: Machine) -> str:
    if "keras" not in machine.frameworks:
        raise Skipped(f"{machine.python} has no keras")
    recording = machine.record([machine.python, KERAS_CONV], env={"KERAS_BACKEND": "torch"})
    used = [step["memory"].get("cuda0.used") for step in recording.process["steps"]]
    spikes = [memory["peak"] - memory["end"] if memory else 0 for memory in used]
    if len(spikes) != 3 or min(spikes) < _ACTIVATION_BYTES:
        raise Failed(f"3 steps should each show {_ACTIVATION_BYTES:,} B or more, not {spikes}")
    return f"each of 3 steps peaks {size_text(min(spikes))} or more above its end"


def _check(name: str, framework: str, run: Callable[[Machine], str]) -> Check:
    def run_if_present(machine: Machine) -> str:
        with needing(framework, machine):
            return run(machine)

    # The first import from a cold disk can take a minute.
    return Check(name, run_if_present, limit_seconds=120)


def _against_counters(name: str, framework: str, **env: str) -> Check:
    return _check(name, framework, partial(_counters, framework, env))


def _torch_mode(name: str, setting: str) -> Check:
    return _against_counters(f"PyTorch: {name}", "torch", PYTORCH_CUDA_ALLOC_CONF=setting)


MAIN_CHECKS = [
    _against_counters("PyTorch: default", "torch"),
    _torch_mode("expandable segments", "expandable_segments:True"),
    _against_counters("JAX", "jax"),
    _against_counters("TensorFlow", "tensorflow"),
]
FURTHER_CHECKS = [
    _torch_mode("cudaMallocAsync", "backend:cudaMallocAsync"),
    _check("PyTorch: caching off", "torch", _caching_off),
    _check("PyTorch: beside the pool", "torch", _beside_the_pool),
    _check("PyTorch: CUDA graph", "torch", _graph),
    _check("PyTorch: profiler", "torch", _profiler),
    _check("PyTorch: scopes", "torch", _scopes),
    _check("Keras", "torch", _keras),
]
