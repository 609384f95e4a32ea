"""The simulator's ledger, which other tests take for the truth, against PyTorch. No truepeak."""

import json

from framework_support import PYTHON, SCRIPTS, TWO_DEVICES

from harness import CUDASIM, execute


def test_the_ledger_holds_what_pytorch_says_it_has_reserved():
    env = TWO_DEVICES | {"PYTORCH_CUDA_ALLOC_CONF": ""}
    result = execute(CUDASIM, PYTHON, SCRIPTS / "torch_ledger.py", env=env)
    assert result.returncode == 0, result.stderr
    lines = [json.loads(line) for line in result.stdout.splitlines()]

    assert [line["moment"] for line in lines] == ["trained", "cached", "emptied", "out_of_memory"]
    assert [line["ledger"] for line in lines] == [line["own"] for line in lines]
    assert all(current > 0 for _, current in lines[0]["own"])
    peak, current = lines[2]["own"][0]
    assert peak - current >= 1 << 30
