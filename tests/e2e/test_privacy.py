"""What a run folder gives away, and what a command leaves outside it."""

import base64
import json
import os
import re
import signal
import stat
import subprocess
import sys

import pytest

from harness import MIB, ROOT, TRUEPEAK, compile_c, python, start, truepeak
from programs.actor import ACTOR, Job, steps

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
        assert stat.S_IMODE(buffers.stat().st_mode) == 0o700
        job.resume()
        job.finish()
    assert list(buffers.iterdir()) == []


SCRIPT = steps(*[f"malloc 0 {MIB} free 0"] * 5)
# Each command that writes whole files, with the suffix of one.
WRITERS = {
    "baseline": (["baseline", "RUN", "-o", "out/baseline.json"], ".json"),
    "check": (["check", "RUN", "--max", "host.heap=1GiB", "--junit", "out/junit.xml"], ".xml"),
    "export": (["export", "RUN", "--to", "perfetto", "-o", "out/steps.pftrace"], ".pftrace"),
    "reduce": (["reduce", "RUN", "-o", "out"], ".trace"),
    "run": (["run", "-q", "-o", "out", "--", ACTOR, SCRIPT], ".symbols"),
}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recorded") / "run"
    assert truepeak("run", "-q", "-o", folder, "--", ACTOR, SCRIPT).returncode == 0
    return folder


@pytest.fixture
def held_writer(run, tmp_path, tmp_path_factory):
    """Starts a command, and returns it once it has written a draft and not yet renamed it."""
    source = """
        #include <unistd.h>
        int fsync(int fd) { char byte; write(1, "held\\n", 5); return read(0, &byte, 1) < 0; }"""
    hold = compile_c(tmp_path_factory.mktemp("hold") / "hold.so", source, "-shared", "-fPIC")

    def hold_at_a_draft(name, number=signal.SIGTERM, disposition=signal.SIG_DFL):
        process = start(
            TRUEPEAK,
            *(run if word == "RUN" else word for word in WRITERS[name][0]),
            env={"LD_PRELOAD": hold},
            cwd=tmp_path,
            stderr=subprocess.DEVNULL,
            umask=0o022,
            preexec_fn=lambda: signal.signal(number, disposition),
        )
        assert "held\n" in process.stdout
        return process

    return hold_at_a_draft


def modes_of(folder, pattern):
    return {stat.S_IMODE(path.stat().st_mode) for path in folder.rglob(pattern)}


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT], ids=["SIGTERM", "SIGINT"])
@pytest.mark.parametrize("name", WRITERS)
def test_a_draft_is_private_and_a_signal_removes_it(held_writer, tmp_path, name, number):
    with held_writer(name, number) as process:
        assert modes_of(tmp_path, ".truepeak-*") == {0o600}
        process.send_signal(number)
        # `run` keeps the exit code of its command.
        assert process.wait() == (0 if name == "run" else -number)
    assert not [*tmp_path.rglob(".truepeak-*"), *tmp_path.rglob(f"*{WRITERS[name][1]}")]


@pytest.mark.parametrize("name", WRITERS)
def test_a_finished_file_follows_the_umask_and_an_ignored_signal_stays_ignored(
    held_writer, tmp_path, name
):
    with held_writer(name, signal.SIGHUP, signal.SIG_IGN) as process:
        process.send_signal(signal.SIGHUP)
        process.communicate()
    assert process.returncode == 0
    assert modes_of(tmp_path, f"*{WRITERS[name][1]}") == {0o644}
    assert not list(tmp_path.rglob(".truepeak-*"))


def test_no_command_leaves_a_file_that_it_was_not_asked_for(run, tmp_path):
    folders = {name: tmp_path / name for name in ("HOME", "TMPDIR", "XDG_CACHE_HOME", "PWD")}
    for folder in folders.values():
        folder.mkdir()
    test = tmp_path / "test_it.py"
    test.write_text("import pytest\n@pytest.mark.peak_memory('1GiB')\ndef test_it(): pass")
    plugin = {"PYTHONPATH": ROOT / "python", "PYTEST_PLUGINS": "truepeak.pytest_plugin"}
    pytest_command = [sys.executable, "-B", "-m", "pytest", "-p", "no:cacheprovider", test]
    before = set(os.listdir(run))
    for arguments in (
        ["run", "-o", tmp_path / "recorded", "--", *pytest_command],
        ["report", run, "-o", tmp_path / "report.html"],
        ["explain", run],
        ["check", run, "--max", "host.heap=1GiB"],
        ["export", run, "--to", "tensorboard", "-o", tmp_path / "board"],
        ["reduce", run, "-o", tmp_path / "reduced"],
        ["doctor", "--", sys.executable, "-c", "pass"],
    ):
        result = truepeak(*arguments, env=folders | plugin, cwd=folders["PWD"])
        assert result.returncode == 0, result.stdout + result.stderr
        assert [path for folder in folders.values() for path in folder.iterdir()] == []
    assert set(os.listdir(run)) == before
