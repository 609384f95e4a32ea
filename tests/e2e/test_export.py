"""What holds for `truepeak export` in every format: usage, warnings, and care for files."""

import resource
import subprocess

import pytest
from export_support import export, training, with_lost_events
from trace_files import Trace, write_run

from harness import TRUEPEAK, compile_c, truepeak

FILE_FORMATS = ["perfetto", "pprof"]
FORMATS = [*FILE_FORMATS, "tensorboard"]


@pytest.fixture
def run(tmp_path):
    return write_run(tmp_path / "run", training())


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def refusal(tmp_path, *arguments, **options):
    """The error of an export that must fail and change nothing."""
    before = contents(tmp_path)
    result = truepeak("export", *arguments, cwd=tmp_path, **options)
    assert (result.returncode, result.stdout) == (2, ""), result.stderr
    assert contents(tmp_path) == before
    return result.stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("run -o out", "--to is required"),
        ("run --to perfetto", "--output is required"),
        ("--to perfetto -o out", "RUN is required"),
        ("run --to chrome -o out", "perfetto,pprof,tensorboard,pytorch-snapshot"),
        ("nowhere --to perfetto -o out", "nowhere: No such file"),
        ("run --to perfetto -o out --series host.hep", "no series 'host.hep'; it has host.heap"),
        ("run --to tensorboard -o out --phase test", "no phase 'test'"),
        ("run --to tensorboard -o out --rank 3", "no rank '3'"),
        ("run --to perfetto -o out --step train:1", "--step and --pid are only for --to pprof"),
        ("run --to tensorboard -o out --pid 100", "--step and --pid are only for --to pprof"),
        ("run --to perfetto -o run", "cannot write run: Is a directory"),
        ("run --to pprof -o new/", "cannot write new/: Is a directory"),
    ],
)
def test_wrong_usage_names_the_cause(run, tmp_path, arguments, cause):
    assert cause in refusal(tmp_path, *arguments.split())


@pytest.mark.parametrize("to", FORMATS)
def test_a_run_with_no_readable_trace_is_an_error(tmp_path, to):
    (tmp_path / "node1-100-0.trace").write_text("not a trace" * 10)
    assert "node1-100-0.trace" in refusal(tmp_path, ".", "--to", to, "-o", "out")


@pytest.mark.parametrize("to", ["pprof", "tensorboard"])
def test_a_program_that_was_not_recorded_is_an_error(record, tmp_path, to):
    run = record(compile_c(tmp_path / "static", "int main(void) {}", "-static")).folder
    assert "statically linked" in refusal(tmp_path, run, "--to", to, "-o", "out")


@pytest.mark.parametrize("to", FORMATS)
def test_a_trace_that_is_cut_short_is_exported_with_a_warning(tmp_path, to):
    path = Trace().step(1000).flush().step(2000).finish().write(tmp_path / "run")
    path.write_bytes(path.read_bytes()[:-80])
    assert f"truepeak: incomplete: {path}" in export(path.parent, to, tmp_path / "out")


@pytest.mark.parametrize("to", FORMATS)
def test_warnings_go_to_stderr(run, tmp_path, to):
    assert export(run, to, tmp_path / "whole") == ""
    stderr = export(write_run(tmp_path / "lossy", with_lost_events()), to, tmp_path / "out")
    assert stderr.startswith("truepeak: incomplete: ") and "the disk was full" in stderr


@pytest.mark.parametrize("to", FORMATS)
@pytest.mark.parametrize("name", ["run/node1-100-0.trace", "run/new.trace", "link", "renamed"])
def test_never_writes_over_or_among_traces(run, tmp_path, to, name):
    trace = run / "node1-100-0.trace"
    (tmp_path / "link").symlink_to(trace)
    (tmp_path / "renamed").write_bytes(trace.read_bytes())
    assert "a run's file" in refusal(tmp_path, run, "--to", to, "-o", name)


@pytest.mark.parametrize("to", FORMATS)
def test_a_failed_write_leaves_the_earlier_export_and_nothing_new(run, tmp_path, to):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    export(run, to, tmp_path / "earlier")
    for output in ("earlier", "new/folder/out"):
        error = refusal(tmp_path, run, "--to", to, "-o", output, preexec_fn=limit_file_size)
        assert f"cannot write {output}" in error and "File too large" in error


def test_no_rank_is_written_unless_all_can_be(tmp_path):
    write_run(tmp_path / "run", training(rank=0), training(101, rank=1))
    (tmp_path / "logs").mkdir()
    (tmp_path / "logs" / "rank1").write_text("mine")
    assert "Not a directory" in refusal(tmp_path, "run", "--to", "tensorboard", "-o", "logs")


@pytest.mark.parametrize("to", FILE_FORMATS)
def test_writes_through_a_link_or_into_a_pipe(run, tmp_path, to):
    private = tmp_path / "private"
    private.touch(0o600)
    (tmp_path / "link").symlink_to(private)
    export(run, to, tmp_path / "link")
    command = [TRUEPEAK, "export", run, "--to", to, "-o", "/dev/stdout"]
    piped = subprocess.run(command, capture_output=True, check=True).stdout

    assert (tmp_path / "link").is_symlink()
    assert private.stat().st_mode & 0o777 == 0o600
    assert private.read_bytes() == piped != b""
