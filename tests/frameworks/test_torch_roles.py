"""The roles at a peak, against the tensors' own storages and what saved_tensors_hooks sees."""

import json

import pytest
from framework_support import OLD_TORCH_PYTHON, ONE_DEVICE, PYTHON, SCRIPTS

from explain_support import holders
from harness import CUDASIM
from summary_support import SUMMARY

MARK_BYTES = 2 << 30
BY_IDENTITY = ["parameters", "buffers", "gradients", "optimizer_state"]
PLAIN = ["plain", "tied", "frozen", "lora", "ema", "autocast", "accumulation", "two_passes"]
PLAIN += ["checkpoint", "compiled", "ddp", "fsdp2"]
TRAINERS = ["trainer", "trainer_checkpoint", "lightning"]


def roles_at(folder, step):
    found = holders(folder, "--step", step, "--series", "cuda0.used", "--by", "role")
    return {holder["role"]: holder["bytes"] for holder in found}


@pytest.mark.parametrize(
    ("python", "cases", "options"),
    [
        (PYTHON, PLAIN, []),
        (PYTHON, TRAINERS, []),
        (OLD_TORCH_PYTHON, ["plain", "autocast", "accumulation"], SUMMARY),
    ],
    ids=["plain", "trainers", "old-summary"],
)
def test_roles_equal_the_tensors_own_blocks(record, python, cases, options):
    command = [CUDASIM, python, SCRIPTS / "torch_roles.py", *cases]
    run = record(*command, env=ONE_DEVICE, options=options)

    marks = [json.loads(line) for line in run.stdout.splitlines()]
    assert len(marks) == sum(1 if case in TRAINERS else 2 for case in cases)
    assert run.warning_codes == set()
    for mark in marks:
        roles, true, where = roles_at(run.folder, mark["step"]), mark["true"], mark["step"]
        assert roles == mark["live"], where
        assert [roles.get(role, 0) for role in BY_IDENTITY] == [true[r] for r in BY_IDENTITY], where
        assert roles.get("activations", 0) == pytest.approx(true["activations"], rel=0.02), where
        assert roles.get("other", 0) < 0.05 * (sum(roles.values()) - MARK_BYTES), where
        if where.startswith("ddp"):
            assert roles["communication"] >= true["parameters"] * 0.9
