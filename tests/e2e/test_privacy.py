"""What a run folder gives away, and what a run leaves outside it."""

import base64
import json
import re
import stat

import pytest

from harness import ROOT, python, truepeak
from programs.actor import Job

SECRET = "kept-out-of-every-trace"


def texts_in(value):
    """Every string of some JSON, and what each says if it is base64."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        return [text for item in value for text in texts_in(item)]
    if not isinstance(value, str):
        return []
    is_base64 = re.fullmatch(r"[A-Za-z0-9+/]+={0,2}", value) and len(value) % 4 == 0
    return [value, base64.b64decode(value).decode("latin-1")] if is_base64 else [value]


@pytest.mark.parametrize("options", [["--stacks", "all"], ["--summary"]], ids=str)
def test_a_trace_has_only_the_listed_variables_and_no_contents_of_memory(record, options):
    program = "import os; copies = [os.environ['TOKEN'].encode() * n for n in (1, 100, 100_000)]"
    variables = {"TOKEN": SECRET, "TRUEPEAK_TOKEN": SECRET, "RANK": 0, "WORLD_SIZE": 1}
    run = record(*python(program, "-S"), env=variables, options=options)

    lines = map(json.loads, truepeak("dump", run.folder).stdout.splitlines())
    described = [line for line in lines if "heap" not in line]
    texts = texts_in(described)
    assert "<string>" in texts, "the paths of stacks were not searched"
    assert not [text for text in texts if SECRET in text]
    stored = described[0]["process"]["environment"]
    assert sorted(stored) == ["RANK=0", "WORLD_SIZE=1"]
    manual = (ROOT / "docs" / "clusters.md").read_text()
    assert all(f"`{entry.split('=')[0]}`" in manual for entry in stored)


@pytest.mark.parametrize("ending", ["", "raise 9"], ids=["exit", "kill"])
def test_buffers_outside_the_run_are_private_and_are_removed(tmp_path, ending):
    buffers = tmp_path / "buffers"
    variables = {"TRUEPEAK_BUFFER_DIR": buffers}
    with Job(
        "run", tmp_path / "run", f"child fork {{ pause {ending} }} reap {ending}", variables
    ) as job:
        job.wait_for_pause()
        assert [stat.S_IMODE(path.stat().st_mode) for path in buffers.iterdir()] == [0o600] * 2
        job.resume()
        job.finish()
    assert list(buffers.iterdir()) == []
