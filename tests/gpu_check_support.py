"""Runs scripts/gpu-check on the simulator, and reads its table back."""

import re

from harness import BUILD, CUDASIM, ROOT, execute

GPU_CHECK = ROOT / "scripts" / "gpu-check"
SIMULATOR = {"TRUEPEAK_BUILD_DIR": BUILD, "CUDA_VISIBLE_DEVICES": "0"}


class Outcome:
    def __init__(self, result):
        self.code, self.stdout, self.stderr = result.returncode, result.stdout, result.stderr
        row = r"^(\S.*?) +(PASS|FAIL|SKIP|FACT) +(.*(?:\n +.*)*)"
        rows = re.findall(row, self.stdout, re.MULTILINE)
        self.results = {name: result for name, result, _ in rows}
        self.details = {name: " ".join(detail.split()) for name, _, detail in rows}


def gpu_check(*arguments, script=GPU_CHECK, env=None, **options):
    command = [CUDASIM, script, *arguments]
    return Outcome(execute(*command, env=SIMULATOR | (env or {}), **options))
