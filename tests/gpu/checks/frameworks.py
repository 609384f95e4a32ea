"""Each framework's pool, against the framework's own peak counters."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from checks.check import Check, Failed, Skipped
from checks.comparison import compare
from checks.machine import ROOT, Machine

COUNTER_SCRIPTS = ROOT / "tests" / "frameworks" / "scripts"

_SEES_A_GPU = {
    "torch": "torch.cuda.is_available()",
    "tensorflow": "tensorflow.config.list_physical_devices('GPU')",
    "jax": "jax.default_backend() == 'gpu'",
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


def _counters(
    framework: str, cases: Sequence[str], env: Mapping[str, str], machine: Machine
) -> str:
    script = COUNTER_SCRIPTS / f"{framework}_counters.py"
    with needing(framework, machine):
        recording = machine.record([machine.python, script, *cases], env=env)
        count = compare(recording)
    return f"{count} peaks equal its own counters, in {len(recording.printed)} steps"


def _check(name: str, framework: str, *cases: str, **env: str) -> Check:
    return Check(name, partial(_counters, framework, cases, env), limit_seconds=90)


_TORCH_CASES = ("mlp", "convnet", "transformer")

CHECKS = [
    _check("PyTorch: default", "torch", *_TORCH_CASES),
    _check(
        "PyTorch: expandable segments",
        "torch",
        *_TORCH_CASES,
        PYTORCH_CUDA_ALLOC_CONF="expandable_segments:True",
    ),
    _check("TensorFlow", "tensorflow"),
    _check("JAX", "jax"),
]
