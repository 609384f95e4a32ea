import fcntl
import hashlib
import os
import pickle

import pytest
from framework_support import CPU_ONLY, PYTHON, SERVERS

from harness import Recording, execute, truepeak

# Two tests run at once, and OpenMP's idle workers would spin on the cores that the other needs.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")


@pytest.fixture(scope="session")
def once(tmp_path_factory):
    """`once(key, make)` gives `make(folder)`, which runs in only one of pytest's workers."""
    root = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        root = root.parent

    def get(key, make):
        folder = root / f"once-{hashlib.sha1(repr(key).encode()).hexdigest()}"
        with folder.with_suffix(".pickle").open("a+b") as saved:
            fcntl.flock(saved, fcntl.LOCK_EX)
            saved.seek(0)
            if data := saved.read():
                return pickle.loads(data)
            folder.mkdir(exist_ok=True)
            value = make(folder)
            pickle.dump(value, saved)
            return value

    return get


@pytest.fixture(scope="session")
def record_once(once):
    """Like `record` with `quiet=False`, but all tests that ask for the same run share it."""

    def run(*command, env, options=()):
        def make(folder):
            result = truepeak("run", *options, "-o", folder / "run", "--", *command, env=env)
            return Recording(result, folder / "run")

        recording = once((command, env, tuple(options)), make)
        assert recording.returncode == 0, recording.stdout + recording.stderr
        return recording

    return run


@pytest.fixture(scope="session")
def saved_models(once):
    """The folder of the example's ranker/1 and encoder/1."""

    def export(folder):
        result = execute(PYTHON, SERVERS / "export_models.py", folder, env=CPU_ONLY)
        assert result.returncode == 0, result.stderr
        return folder

    return once("saved models", export)
