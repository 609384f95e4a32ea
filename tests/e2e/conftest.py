import pytest

pytest.register_assert_rewrite("gate_support")

from gate_support import Gate  # noqa: E402


@pytest.fixture
def gate(tmp_path):
    return Gate(tmp_path)
