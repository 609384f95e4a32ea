"""Runs scripts/gpu-check on the simulator, and reads its table and its archive back."""

import re
import tempfile
import zipfile
from pathlib import Path

from harness import BUILD, CUDASIM, ROOT, execute

GPU_CHECK = ROOT / "scripts" / "gpu-check"
REPLAY = [CUDASIM, "--driver-only", ROOT / "tests" / "gpu" / "replay_calls.py"]
SIMULATOR = {"TRUEPEAK_BUILD_DIR": BUILD, "CUDA_VISIBLE_DEVICES": "0"}


def files_in(archive):
    with zipfile.ZipFile(archive) as opened:
        return {name: opened.read(name) for name in opened.namelist()}


class Outcome:
    def __init__(self, result, archive):
        self.code, self.stdout, self.stderr = result.returncode, result.stdout, result.stderr
        row = r"^(\S.*?) +(PASS|FAIL|SKIP|FACT) +(.*(?:\n +.*)*)"
        rows = re.findall(row, self.stdout, re.MULTILINE)
        self.results = {name: result for name, result, _ in rows}
        self.details = {name: " ".join(detail.split()) for name, _, detail in rows}
        self.files = files_in(archive) if archive.exists() else {}

    def text(self, name):
        return self.files[name].decode()


def gpu_check(*arguments, script=GPU_CHECK, env=None, **options):
    with tempfile.TemporaryDirectory() as folder:
        archive = Path(folder, "archive.zip")
        command = [CUDASIM, script, "--archive", archive, *arguments]
        return Outcome(execute(*command, env=SIMULATOR | (env or {}), **options), archive)
