"""Secrets stay out of a run's files and of all that is made from them.

tests/unit/base/secrets_test.cc has what counts as a secret.
"""

import gzip
import json
import sys

import pytest
import xxhash
import zstandard
from gate_support import Gate
from trace_files import Trace, python_frame, read_frames, write_run

from explain_support import holders
from harness import MIB, ROOT, compile_c, execute, truepeak

SECRET = "MADE_UP_VALUE"
LINE = f'rows = fetch(50 << 20, token="{SECRET}")'
MASKED_LINE = 'rows = fetch(50 << 20, token="***")'


def content_of(path):
    data = path.read_bytes()
    if path.suffix == ".trace":
        return b"".join(frame.content for frame in read_frames(path))
    if path.suffix == ".symbols":
        return zstandard.decompress(data)
    return gzip.decompress(data) if path.suffix == ".gz" else data


def files_with_the_secret(folder):
    files = [path for path in folder.rglob("*") if path.is_file()]
    assert files
    return [path.name for path in files if SECRET.encode() in content_of(path)]


@pytest.fixture
def recorded(record, tmp_path):
    script = tmp_path / "train.py"
    script.write_text(f"fetch = lambda size, token: None\n{LINE} or bytes(50 << 20)\n")
    command = f"HF_TOKEN={SECRET} {sys.executable} {script} --token {SECRET} --max_tokens 512"
    return record("bash", "-c", f"{command}; echo --password={SECRET}")


def test_a_run_has_no_secret_and_the_program_has_them_all(recorded):
    assert recorded.stdout == f"--password={SECRET}\n"
    assert files_with_the_secret(recorded.folder) == []
    assert recorded.main["argv"][2:] == ["--token", "***", "--max_tokens", "512"]
    assert holders(recorded.folder)[0]["source"] == f"{MASKED_LINE} or bytes(50 << 20)"


def test_a_baseline_hashes_a_line_as_it_is_in_the_file(recorded, tmp_path):
    gate = Gate(tmp_path)
    gate.learn(recorded.folder)

    unspaced = f"{LINE} or bytes(50 << 20)".replace(" ", "")
    assert xxhash.xxh32_hexdigest(unspaced.encode()) in gate.file.read_text()


def test_a_command_that_cannot_be_recorded_is_masked_too(record, tmp_path):
    program = compile_c(tmp_path / "static", "int main(void) {}", "-static")
    run = record(program, f"--token={SECRET}")

    assert files_with_the_secret(run.folder) == []
    assert run.main["argv"] == [str(program), "--token=***"]


@pytest.fixture
def unmasked_run(tmp_path):
    """As a truepeak that masked nothing wrote it."""
    trace = Trace(argv=["train", f"--token={SECRET}"])
    trace.step(50 * MIB, stack=trace.stack(python_frame("/gone/train.py", 2, "main")))
    folder = write_run(tmp_path / "run", trace.finish())
    place = f"positions {{ key: 2 value {{ places {{ source: {json.dumps(LINE)} }} }} }}"
    encode = "protoc --encode truepeak.symbols.SymbolsFile symbols.proto >$0"
    encoded = tmp_path / "encoded"
    text = f'files {{ identity: "/gone/train.py:0:0" {place} }}'
    execute("sh", "-c", encode, encoded, input=text, cwd=ROOT / "proto", check=True)
    (folder / "node1.symbols").write_bytes(zstandard.compress(encoded.read_bytes()))
    assert len(files_with_the_secret(folder)) == 2
    return folder


def test_nothing_that_is_made_from_an_older_run_has_its_secrets(unmasked_run, tmp_path):
    out = tmp_path / "out"
    out.mkdir()
    for command, *options in (
        ["report"],
        ["report", "-o", "report.json"],
        ["report", "-o", "report.html"],
        ["explain", "--format", "json"],
        ["dump"],
        ["export", "--to", "perfetto", "-o", "memory.pftrace"],
        ["export", "--to", "pprof", "-o", "peak.pb.gz"],
        ["export", "--to", "tensorboard", "-o", "logs"],
        ["reduce", "-o", "reduced"],
        ["baseline", "-o", "memory.json"],
    ):
        result = truepeak(command, unmasked_run, *options, cwd=out)
        assert result.returncode == 0, result.stderr
        assert SECRET not in result.stdout + result.stderr, command

    assert files_with_the_secret(out) == []
    assert holders(out / "reduced")[0]["source"] == MASKED_LINE
    unspaced = LINE.replace(" ", "")
    assert xxhash.xxh32_hexdigest(unspaced.encode()) in (out / "memory.json").read_text()
