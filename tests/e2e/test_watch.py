"""`truepeak watch`, in a terminal that pyte emulates and into a pipe."""

import contextlib
import fcntl
import os
import random
import re
import select
import signal
import struct
import subprocess
import termios

import pyte
import pytest
from follow_support import RunningTrace, in_scope
from trace_files import Trace

from harness import MIB, TIMEOUT_SECONDS, TRUEPEAK, environment, report_of, start, truepeak
from programs.actor import Job, steps
from prometheus import eventually

ENTER, LEAVE = b"\x1b[?1049h", b"\x1b[?1049l"


class Terminal:
    """Runs a command as the foreground job of a new terminal."""

    def __init__(self, *command, columns=80, rows=24, env=None):
        self._master, self._slave = os.openpty()
        self.screen = pyte.Screen(columns, rows)
        self._stream = pyte.ByteStream(self.screen)
        self.output = b""
        self.resize(columns, rows)
        self.first_settings = self.settings
        usual = {"TERM": "xterm", "LC_ALL": "C.UTF-8", "NO_COLOR": ""}
        self.process = subprocess.Popen(
            ["setsid", "--ctty", *map(str, command)],
            env=environment(usual | (env or {})),
            **dict.fromkeys(("stdin", "stdout", "stderr"), self._slave),
        )

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.process.kill()
        self.process.wait()
        os.close(self._master)
        os.close(self._slave)

    @property
    def settings(self):
        return termios.tcgetattr(self._master)

    def resize(self, columns, rows):
        self.screen.resize(rows, columns)
        fcntl.ioctl(self._master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def type(self, keys):
        os.write(self._master, keys)

    def text(self):
        while select.select([self._master], [], [], 0.02)[0]:
            data = os.read(self._master, 1 << 16)
            self.output += data
            self._stream.feed(data)
        return "\n".join(line.rstrip() for line in self.screen.display)

    def count(self, sequence):
        self.text()
        return self.output.count(sequence)

    def wait_for(self, pattern):
        return eventually(self.text, lambda text: re.search(pattern, text))

    def finish(self):
        """Returns the exit code, and checks that the terminal is as it was."""
        eventually(lambda: (self.text(), self.process.poll()), lambda seen: seen[1] is not None)
        self.text()
        self.assert_restored()
        return self.process.returncode

    def assert_restored(self):
        assert self.settings == self.first_settings
        assert self.output.count(ENTER) == self.output.count(LEAVE) > 0
        assert not self.screen.cursor.hidden
        assert pyte.modes.DECAWM in self.screen.mode


def watch(folder, *options, **terminal):
    return Terminal(TRUEPEAK, "watch", folder, *options, **terminal)


def row(text, first_cell):
    """The cells of the first line that begins so."""
    lines = (re.split(r"\s{2,}", line.strip()) for line in text.split("\n"))
    return next(cells for cells in lines if cells[0] == first_cell)[1:]


def test_it_says_what_grows(tmp_path):
    with watch(tmp_path / "run") as terminal, RunningTrace(tmp_path / "run") as job:
        for step in range(12):
            job.begin().allocate(0x100 + 16 * step, 9 * MIB * (step % 3 == 0)).end()
        job.publish()

        terminal.wait_for("host.heap grows by 3.0 MiB a step in train")


def test_it_shows_scopes_free_bytes_and_steps_and_ends_with_the_job(tmp_path):
    with watch(tmp_path / "run") as terminal:
        terminal.wait_for("waiting for the job to start")
        with RunningTrace(tmp_path / "run") as server:
            server.two_models()
            for mebibytes in (1, 465, 65):
                server.begin().tensor(400, mebibytes * MIB, in_scope(2)).free_tensor(400).end()
            server.begin("validation").publish()
            text = terminal.wait_for(r"(?s)train.py \(pid 100\): validation step 0.*host.heap")
            server.exit()
            assert terminal.finish() == 0
    assert row(text, "series, scope") == ["now", "last 2m", "peak"]
    assert row(text, "cuda0.used")[:3] == ["335.0 MiB", "800.0 MiB", "800.0 MiB"]
    assert row(text, "b")[:3] == ["200.0 MiB", "665.0 MiB", "665.0 MiB"]
    assert [row(text, scope)[0] for scope in ("a", "a/cache")] == ["130.0 MiB", "30.0 MiB"]
    assert row(text, "free in the pool") == ["665.0 MiB"]
    assert row(text, "cuda0.used by step") == ["▄█▅"]
    assert "last 400.0 MiB (train 2), highest 800.0 MiB (train 1)" in text
    assert "train.py (pid 100): exit 0" in terminal.output.rpartition(LEAVE)[2].decode()


def test_many_ranks_fit_any_size_and_the_arrows_choose_one(tmp_path):
    with contextlib.ExitStack() as stack:
        for rank in range(40):
            process = stack.enter_context(RunningTrace(tmp_path, 100 + rank, rank=rank))
            process.step((90 if rank == 25 else 10) * MIB).publish()
        terminal = stack.enter_context(watch(tmp_path, columns=120))
        text = terminal.wait_for(r"(?s)40 running.*\.\.\. and \d+ more.*pid 125, rank 25")
        assert row(text, "> train.py")[:3] == ["25", "after train step 0", "host.heap"]
        terminal.type(b"\x1b[B\x1b[B\x1b[A")
        terminal.wait_for("pid 126, rank 26")

        for columns, rows in ((60, 12), (20, 5), (1, 1), (200, 100)):
            terminal.resize(columns, rows)
            # The frame that was under way may be of the old size.
            later = terminal.count(b"\x1b[H") + 3
            eventually(lambda: terminal.count(b"\x1b[H"), lambda count, n=later: count >= n)
            frame = terminal.output.split(b"\x1b[H")[-2].decode().removesuffix("\n\x1b[J")
            lines = re.sub(r"\x1b\[\d*[mK]|\r", "", frame).split("\n")
            assert len(lines) <= rows
            assert max(map(len, lines)) <= columns
        assert frame.count("after train step 0") == 41
        terminal.type(b"q")
        assert terminal.finish() == 0


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_it_with_the_terminal_restored(tmp_path, how):
    with watch(tmp_path) as terminal:
        terminal.wait_for("waiting")
        assert terminal.settings != terminal.first_settings
        if how == signal.SIGINT:
            terminal.type(b"\x03")
        else:
            terminal.process.send_signal(how)
        assert terminal.finish() == -how


def test_ctrl_z_gives_the_terminal_back_until_it_is_resumed(tmp_path):
    script = f"set -m; {TRUEPEAK} watch {tmp_path}; echo stopped; read; fg"
    with Terminal("bash", "-c", script) as terminal:
        terminal.wait_for("waiting")
        terminal.type(b"\x1a")
        terminal.wait_for("stopped")
        terminal.assert_restored()
        terminal.type(b"\n")
        eventually(lambda: terminal.count(ENTER), 2)
        terminal.type(b"q")
        assert terminal.finish() == 0


def test_warnings_are_shown_and_no_name_can_drive_the_terminal(tmp_path):
    with RunningTrace(tmp_path, argv=["\x1b]0;title\x07"]) as process:
        process.step(MIB, phase="\x1b[2J").event(heap_failure={"size_bytes": 1 << 50})
        # A retry that succeeds is no failure.
        process.event(cuda_failure={"size_bytes": MIB})
        process.event(cuda_allocate={"address": 1 << 40, "size_bytes": MIB})
        process.event(notice={"code": "heap_hidden", "message": "it has its own malloc"}).publish()
        with watch(tmp_path, env={"NO_COLOR": 1, "LC_ALL": "C"}) as terminal:
            text = terminal.wait_for(
                r"(?s)warning: it has its own malloc.*host.resident \(sampled\)"
            )
    assert "?]0;title? (pid 100): after ?[2J step 0" in text
    assert "1 request failed for lack of memory" in text
    assert "host.heap" not in text
    assert terminal.output.isascii()
    assert not re.search(rb"\x1b\[\d*m", terminal.output)


def test_into_a_pipe_it_prints_plain_frames_until_the_job_ends(tmp_path):
    script = steps(f"map 0 {64 * MIB} rw private") + " pause exit exit 3"
    command = [TRUEPEAK, "watch", tmp_path / "run", "--interval", "200ms", "--unit", "B"]
    with start(*command) as watcher, Job("run", tmp_path / "run", script) as job:
        try:
            pid = job.wait_for_pause()
            assert f"actor (pid {pid}): after train step 0\n" in iter(watcher.stdout.readline, "")
            job.resume()
            output = watcher.stdout.read()
            assert watcher.wait(TIMEOUT_SECONDS) == 0
        finally:
            watcher.kill()
    assert "\x1b" not in output
    assert row(output, "host.mapped") == [f"{64 * MIB} B"] * 3
    assert row(output.rpartition(": exit 3\n")[2], "host.mapped")[0] == "-"


def random_job(seed):
    """A trainer with threads, some workers, and children as small as a shell."""
    choose = random.Random(seed).choice

    def size():
        return choose(range(9 * MIB, 99 * MIB))

    def move():
        return choose(
            [
                f"begin train on {choose([0, 1])} {{ malloc 0 {size()} }} free 0 end",
                f"begin train churn {choose([10, 9000])} map 1 {size()} rw private end",
                f"child fork {{ malloc 2 {size()} }} reap",
                f"spawn posix_spawn {{ malloc 2 {size()} }} reap",
                "shell system { malloc 2 100 }",
            ]
        )

    halves = [" ".join(move() for _ in range(8)) for _ in range(2)]
    ending = choose(["", "begin train raise 9", "exit _exit 1", "begin train exec execv { }"])
    return f"workers 2 {steps('')} {halves[0]} pause {halves[1]} {ending}"


@pytest.mark.parametrize("seed", range(4))
def test_its_last_frame_has_the_processes_figures_and_warnings_of_the_report(tmp_path, seed):
    folder = tmp_path / "run"
    env = {"TRUEPEAK_SUMMARY": seed % 2, "TRUEPEAK_STACKS": "some" if seed < 2 else "large"}
    command = [TRUEPEAK, "watch", folder, "--interval", "200ms", "--unit", "B"]
    with start(*command) as watcher, Job("preload", folder, random_job(seed), env=env) as job:
        try:
            job.wait_for_pause()
            assert any("after train step" in line for line in watcher.stdout)
            job.resume()
            frame = watcher.stdout.read().rpartition(f"{folder}: ")[2]
        finally:
            watcher.kill()
    report = report_of(folder)

    listed = [process for process in report["processes"] if process["role"] != "helper"]
    assert frame.startswith(f"{len(report['processes'])} ended")
    rows = re.findall(r"^[> ] actor.* host\.heap.* (\d+) B(?:  \S+)?$", frame, re.MULTILINE)
    assert list(map(int, rows)) == [process["peaks"]["host.heap"] for process in listed]
    chosen = max(listed, key=lambda process: process["peaks"]["host.heap"])
    table = re.findall(r"^(host\.\w+).* (\d+) B(?:  \S+)?$", frame, re.MULTILINE)
    assert {name: int(size) for name, size in table} == {
        name: size for name, size in chosen["peaks"].items() if size
    }
    messages = {warning["message"] for warning in report["warnings"]}
    assert len(re.findall("^(warning|incomplete): ", frame, re.MULTILINE)) == len(messages)
    assert all(message in " ".join(frame.split()) for message in messages)
    assert bool(messages) == (seed < 2)


def test_a_run_that_is_over_gets_one_frame(tmp_path):
    Trace().step(7 * MIB).finish("SIGNALED", code=9).write(tmp_path)
    result = truepeak("watch", tmp_path)
    assert result.returncode == 0
    assert result.stdout.count("train.py (pid 100): killed by SIGKILL") == 1
    assert row(result.stdout, "host.heap")[:3] == ["-", "-", "7.0 MiB"]


def test_a_folder_without_a_readable_trace_is_an_error(tmp_path):
    (tmp_path / "node1-1-0.trace").write_text("something else")
    result = truepeak("watch", tmp_path)
    assert result.returncode == 2
    assert "node1-1-0.trace: not a truepeak trace" in result.stdout
    assert "no trace can be read" in result.stderr


def test_a_bad_interval_is_refused(tmp_path):
    result = truepeak("watch", tmp_path, "--interval", "5")
    assert result.returncode == 2
    assert "--interval '5' is not a duration" in result.stderr
