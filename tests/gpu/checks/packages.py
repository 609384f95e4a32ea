"""Makes a check that needs Python packages, and is skipped where they are missing."""

import contextlib
from collections.abc import Callable

from checks.check import Check, Failed, Skipped
from checks.machine import FRAMEWORK_SCRIPTS
from checks.runner import Runner

_SEES_A_GPU = {
    "cupy": "cupy.cuda.is_available()",
    "jax": "jax.default_backend() == 'gpu'",
    "tensorflow": "tensorflow.config.list_physical_devices('GPU')",
    "torch": "torch.cuda.is_available()",
}
# Many checks import at once, and the first import from a cold disk can take a minute.
_LIMIT_SECONDS = 150


def _sees_no_gpu(framework: str, runner: Runner) -> bool:
    question = f"import {framework}; print(bool({_SEES_A_GPU[framework]}))"
    with contextlib.suppress(Failed):
        return runner.run([runner.machine.python, "-c", question]).endswith("False\n")
    return False


def needing(packages: str, name: str, run: Callable[[Runner], str], **traits: bool) -> Check:
    """`packages` are separated by spaces, and the first is the framework."""

    def run_if_present(runner: Runner) -> str:
        framework, *_ = wanted = packages.split()
        if missing := [package for package in wanted if package not in runner.machine.packages]:
            raise Skipped(f"{runner.machine.python} has no {' or '.join(missing)}")
        runner.prepend("PYTHONPATH", FRAMEWORK_SCRIPTS)
        runner.variables["HF_HUB_OFFLINE"] = "1"
        try:
            return run(runner)
        except Failed:
            # To ask takes an import, and so comes last.
            if runner.can_go_on and _sees_no_gpu(framework, runner):
                raise Skipped(f"{framework} finds no GPU, even without truepeak") from None
            raise

    return Check(name, run_if_present, _LIMIT_SECONDS, **traits)
