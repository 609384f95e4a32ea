"""Installations outside the checkout, used as their owner would."""

import json
import os
import subprocess
import sys
from pathlib import Path

from explain_support import line_with
from harness import CACHE, MIB, ROOT, WORKLOADS, environment, execute, main_process

TOOLCHAIN = CACHE / "toolchain" / "env"
TORCH_LOOP = WORKLOADS / "torch_loop.py"
SPIKE_IN_STEP_1 = ("--batch", 2, "--steps", 3, "--spike-step", 1, "--workers", 1)


def output_of(*command, **options):
    result = execute(*command, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def compile_with(*command, env=None):
    """For commands that may compile the whole product, which takes longer than a test may."""
    subprocess.run([str(word) for word in command], env=environment(env), check=True)


def site_packages(prefix):
    (folder,) = prefix.glob("lib/python3.*/site-packages")
    return folder


def repository_of_the_checkout(folder):
    """Unlike a clone, it has the changes that are not yet committed."""
    git = ("git", f"--git-dir={folder}", f"--work-tree={ROOT}")
    output_of("git", "init", "--bare", folder)
    output_of(*git, "add", "--all", cwd=ROOT)
    author = ("-c", "user.name=test", "-c", "user.email=test@example.com")
    output_of(*git, *author, "commit", "--no-gpg-sign", "--no-verify", "--message=All")
    return folder


class Installation:
    def __init__(self, prefix):
        self.prefix = Path(prefix)
        self.command = self.prefix / "bin" / "truepeak"
        self.library = self.prefix / "lib" / "libtruepeak.so"
        self.variables = {"PATH": f"{self.prefix / 'bin'}:{os.environ['PATH']}", "PYTHONPATH": ""}

    def output_of(self, *command, env=None):
        return output_of(*command, env=self.variables | (env or {}), cwd=self.prefix)

    def json_of(self, *arguments, env=None):
        return json.loads(self.output_of("truepeak", *arguments, "--format", "json", env=env))

    def assert_profiles_the_torch_loop(self, python, folder, env=None):
        command = (python, TORCH_LOOP, *SPIKE_IN_STEP_1)
        printed = self.output_of("truepeak", "run", "-o", folder, "--", *command, env=env)
        assert printed.count("loss") == 3

        report = self.json_of("report", folder, env=env)
        assert (report["complete"], report["warnings"]) == (True, [])
        steps = main_process(report)["steps"]
        assert [step["memory"]["host.tensors"]["peak"] > 256 * MIB for step in steps] == [0, 1, 0]

        spike = self.json_of("explain", folder, "--by", "stack", "--library-frames", env=env)
        spike = spike["holders"][0]
        line = line_with("torch.ones", TORCH_LOOP.read_text())
        assert (spike["file"], spike["line"], spike["bytes"]) == (str(TORCH_LOOP), line, 256 * MIB)
        assert any("at::native::ones" in (frame["function"] or "") for frame in spike["stack"])


class VirtualEnvironment(Installation):
    def __init__(self, prefix, python=sys.executable):
        super().__init__(prefix)
        output_of(python, "-m", "venv", prefix)
        self.python = self.prefix / "bin" / "python"

    def pip(self, *arguments, env=None):
        compile_with(self.python, "-m", "pip", "--disable-pip-version-check", *arguments, env=env)

    def borrow_packages(self, name):
        """From an environment of scripts/setup."""
        (site_packages(self.prefix) / f"{name}.pth").write_text(f"{site_packages(CACHE / name)}\n")
