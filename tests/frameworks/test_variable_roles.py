"""The roles of Keras's variables and of a JAX step's arguments, on the simulated runtime."""

import pytest
from framework_support import ONE_DEVICE, PYTHON, SCRIPTS, printed

from harness import CUDASIM, MIB

NAMED = ("parameters", "optimizer_state", "buffers")


@pytest.mark.parametrize("backend", ["tensorflow", "jax", "torch"])
def test_kerass_variables_have_their_roles(record, backend):
    env = ONE_DEVICE | {"KERAS_BACKEND": backend}
    run = record(CUDASIM, PYTHON, SCRIPTS / "keras_roles.py", env=env)

    own, roles = printed(run)["own"], printed(run)["roles"]
    for role in NAMED:
        # The BFC allocator hands out a free block whole, unless it is twice what was asked for.
        most = own[role] if backend == "torch" else 2 * own[role] - 1
        assert own[role] <= roles[role] <= most, role
    assert roles["temporaries"] > 0
    assert run.warning_codes <= {"asynchronous_steps"}


def test_a_jax_steps_arguments_have_their_roles(record):
    run = record(CUDASIM, PYTHON, SCRIPTS / "jax_roles.py", env=ONE_DEVICE)

    found = {
        name: [roles.get(role, 0) / MIB for role in (*NAMED, "temporaries")]
        for name, roles in printed(run).items()
    }
    assert found["donated"] == [2, 4, 1, pytest.approx(64, abs=0.01)]
    assert found["replaced"] == [2, 2, 0, pytest.approx(64, abs=0.01)]
    assert found["ahead_of_time"][:3] == [2, 4, 1]
    assert run.warning_codes <= {"asynchronous_steps"}
