import os

import pytest
from framework_support import CPU_ONLY, PYTHON, SERVERS

from harness import execute

# Two tests run at once, and OpenMP's idle workers would spin on the cores that the other needs.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")


@pytest.fixture(scope="session")
def saved_models(tmp_path_factory):
    """The folder of the example's ranker/1 and encoder/1."""
    folder = tmp_path_factory.mktemp("models")
    result = execute(PYTHON, SERVERS / "export_models.py", folder, env=CPU_ONLY)
    assert result.returncode == 0, result.stderr
    return folder
