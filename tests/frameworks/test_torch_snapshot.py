"""`export --to pytorch-snapshot` against PyTorch's own snapshot of the same moment."""

import json

from framework_support import CPU_ONLY, ONE_DEVICE, PYTHON, SCRIPTS

from harness import CUDASIM, execute, truepeak

SCRIPT = SCRIPTS / "torch_snapshot.py"
MODES = {"plain": "", "expandable": "expandable_segments:True"}


def test_pytorchs_tools_read_the_same_pool_and_history_from_the_export(record, tmp_path):
    paths = []
    for name, mode in MODES.items():
        own, exported = tmp_path / f"{name}-own", tmp_path / f"{name}-exported"
        env = ONE_DEVICE | {"PYTORCH_CUDA_ALLOC_CONF": mode}
        run = record(CUDASIM, PYTHON, SCRIPT, "train", own, env=env, check=False)
        assert own.exists(), run.stderr
        truepeak("export", run.folder, "--to", "pytorch-snapshot", "-o", exported, check=True)
        paths += [own, exported]

    result = execute(PYTHON, SCRIPT, "read", *paths, env=CPU_ONLY)
    assert result.returncode == 0, result.stderr
    plain, plain_exported, expandable, expandable_exported = map(
        json.loads, result.stdout.splitlines()
    )
    assert len(plain["actions"]) > 100 and plain["refused"] == [1 << 40]
    assert plain_exported == plain
    assert expandable_exported == expandable
