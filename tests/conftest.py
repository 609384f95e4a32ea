import itertools

import pytest

pytest.register_assert_rewrite("harness")

from harness import Recording, truepeak  # noqa: E402


@pytest.fixture
def record(tmp_path):
    """Runs a command under `truepeak run`, in a new folder each time."""
    numbers = itertools.count()

    def run(*command, env=None, options=(), check=True, quiet=True):
        folder = tmp_path / f"run-{next(numbers)}"
        flags = ["-q", *options] if quiet else options
        result = truepeak("run", *flags, "-o", folder, "--", *command, env=env)
        assert not check or result.returncode == 0, result.stdout + result.stderr
        return Recording(result, folder)

    return run
