"""The gate judges every healthy job, and no job that failed or has not ended."""

import shlex
import signal
import socket
import subprocess

import pytest
from gate_support import BAD_INPUT, CANNOT_JUDGE, PASSED, job
from trace_files import Trace

from harness import KIB, MIB, PROGRAMS, TRUEPEAK, compile_c, execute, python, report_of, truepeak
from programs.actor import ACTOR, Job, steps
from summary_support import SUMMARY

LIMIT = "--max=host.heap=1GiB"
TRAIN = steps(f"malloc 0 {9 * MIB} free 0")
TRAINER = shlex.join([str(ACTOR), TRAIN])
STEPLESS_TRAINER = shlex.join([str(ACTOR), f"malloc 0 {9 * MIB}"])
LOADER = "/lib64/ld-linux-x86-64.so.2"


def assert_passes(gate, run):
    assert (run.report["complete"], run.report["warnings"]) == (True, [])
    assert gate.failures(run.folder, LIMIT) == []


@pytest.fixture(scope="module")
def broken(tmp_path_factory):
    """Programs that fail before any code of their own runs, and before the recorder's does."""
    folder = tmp_path_factory.mktemp("broken")
    trap = "__attribute__((constructor)) static void Trap(void) { __builtin_trap(); }"
    for name in "traps", "lacks_a_library":
        library = compile_c(folder / f"lib{name}.so", trap, "-shared", "-fPIC")
        flags = ["-Wl,--no-as-needed", "-x", "none", library]
        compile_c(folder / name, "int main(void) { return 0; }", *flags)
    (folder / "liblacks_a_library.so").unlink()
    return folder


class TestAFailedCommand:
    @pytest.mark.parametrize(
        ("name", "code", "words"),
        [
            ("traps", 128 + signal.SIGILL, "was killed by SIGILL"),
            ("lacks_a_library", 127, "exited with code 127"),
        ],
    )
    def test_that_dies_just_after_an_exec(self, gate, record, broken, name, code, words):
        run = record("env", broken / name, check=False, quiet=False)

        assert run.returncode == code
        assert f"the process {words}" in run.stderr
        assert words in gate.obstacles(run.folder, LIMIT)[0]
        assert gate.try_to_learn(run.folder).returncode in (BAD_INPUT, CANNOT_JUDGE)
        assert not gate.file.exists()

    def test_is_in_the_exit_report_though_another_process_has_the_peak(self, gate, record, broken):
        run = record("sh", "-c", f"{TRAINER}; exec {broken / 'traps'}", check=False, quiet=False)

        assert "traps crashed (Illegal instruction)" in run.stderr
        assert "was killed by SIGILL" in gate.obstacles(run.folder, LIMIT)[0]

    @pytest.mark.parametrize("shell", ["sh", "bash"])
    def test_whose_shell_ignores_that(self, gate, record, broken, shell):
        run = record(shell, "-c", f"{broken / 'traps'}; true")

        assert run.warning_codes == {"failed_to_start"}
        assert gate.obstacles(run.folder, LIMIT)

    def test_that_is_one_of_several_programs_of_a_job_without_steps(self, gate, record, broken):
        def after(trainer):
            return record("sh", "-c", f"{trainer}; {broken / 'traps'}; true").folder

        assert "traps crashed" in gate.obstacles(after(STEPLESS_TRAINER), LIMIT)[0]
        assert gate.failures(after(TRAINER), LIMIT) == []

    def test_that_left_no_trace_in_a_shared_folder(self, gate, record, broken):
        folder = record(ACTOR, TRAIN, options=["--run-id", "job"]).folder
        result = truepeak("run", "-o", folder, "--run-id", "job", "--", broken / "traps")

        assert "killed by SIGILL" in result.stderr
        assert "was killed by SIGILL" in gate.obstacles(folder, LIMIT)[0]

    def test_whose_last_program_is_not_recorded(self, gate, record):
        script = f"{TRAINER}; TRUEPEAK_OUTPUT= exec {ACTOR} 'exit exit 5'"
        run = record("sh", "-c", script, check=False)

        assert "exited with code 5" in gate.obstacles(run.folder, LIMIT)[0]

    def test_that_dies_after_its_trace_has_ended(self, gate, record, tmp_path):
        source = """
            #include <stdio.h>
            #include <unistd.h>
            int main(void) {
              int ends[2];
              if (pipe(ends) != 0 || close(ends[0]) != 0 || dup2(ends[1], 1) != 1) return 1;
              return puts("flushed after the exit handlers") < 0;
            }"""
        run = record(compile_c(tmp_path / "writer", source), check=False)

        assert run.returncode == 128 + signal.SIGPIPE
        assert "was killed by SIGPIPE" in gate.obstacles(run.folder, LIMIT)[0]

    def test_a_crash_counts_at_any_size_unless_steps_show_who_works(self, gate):
        def small(**end):
            return Trace(101, parent_pid=100, start_ns=1005).spike(KIB).finish(**end)

        crashed = small(kind="SIGNALED", code=signal.SIGSEGV)

        assert "was killed by SIGSEGV" in gate.obstacles([job(steps=0), crashed], LIMIT)[0]
        assert gate.failures([job(steps=0), small(code=1)], LIMIT) == []
        assert gate.failures([job(), crashed], LIMIT) == []


class TestAJobThatIsStillRunning:
    @pytest.mark.parametrize("setup", [f"malloc 0 {5 * MIB}", TRAIN], ids=["no-steps", "steps"])
    def test_in_a_child_that_is_still_small(self, gate, tmp_path, setup):
        script = f"{setup} child fork {{ post 0 pause malloc 1 {2048 * MIB} }} await 0"
        with Job("run", tmp_path / "run", script) as running:
            running.wait_for_pause()
            assert running.process.wait() == 0
            (obstacle,) = gate.obstacles(tmp_path / "run", LIMIT)
            running.resume()
            running.finish()

        assert obstacle.endswith("is still running")
        assert gate.failures(tmp_path / "run", LIMIT)

    @pytest.mark.parametrize(
        ("argv", "counts"),
        [
            (["/bin/sh", "later.sh"], True),
            (["python3", "evaluate.py"], True),
            (["python3", "-c", "from multiprocessing.resource_tracker import main;main(5)"], False),
        ],
    )
    def test_in_a_small_process_that_may_start_anything(self, gate, tmp_path, argv, counts):
        # Whatever its name, the program runs until its input is closed.
        source = """
            #include <unistd.h>
            int main(void) { char c; return read(0, &c, 1); }"""
        waiter = str(compile_c(tmp_path / "waiter", source))
        script = (
            f"import os; os.system({TRAINER!r}); os.posix_spawn({waiter!r}, {argv}, os.environ)"
        )
        command = [TRUEPEAK, "run", "-q", "-o", tmp_path / "run", "--", *python(script)]
        with subprocess.Popen(command, stdin=subprocess.PIPE) as running:
            assert running.wait() == 0
            result = gate.check(tmp_path / "run", LIMIT)

        assert result.returncode == (CANNOT_JUDGE if counts else PASSED), result.stdout

    def test_is_not_one_whose_helper_is_slow_to_leave(self, gate, record):
        source = """
            import os, time
            if os.fork() == 0:
                os.closerange(0, 3)
                end = time.monotonic() + 0.6
                while time.monotonic() < end: pass
            """
        run = record(*python(source))

        assert not list(run.folder.glob("*.buffers"))
        assert_passes(gate, run)

    def test_is_not_one_with_steps_that_left_a_small_daemon_behind(self, gate, tmp_path):
        with Job("run", tmp_path / "run", f"{TRAIN} spawn posix_spawn {{ pause }}") as running:
            running.wait_for_pause()
            assert running.process.wait() == 0
            assert gate.failures(tmp_path / "run", LIMIT) == []
            running.resume()
            running.finish()

    @pytest.mark.parametrize("seen_parent", [100, 1])
    def test_is_not_one_whose_daemon_started_after_its_parent_had_ended(self, gate, seen_parent):
        trainer = job(finish=False).event(launch={"pid": 101, "path": "/bin/daemon"}).finish()
        daemon = Trace(101, parent_pid=seen_parent, start_ns=9000).spike(KIB)
        run = gate.run([trainer, daemon.finish("SIGNALED", code=signal.SIGTERM)])

        assert gate.failures(run, LIMIT) == []
        assert report_of(run)["processes"][1]["parent_pid"] == 100


class TestTheLoader:
    def test_ldd_lists_what_it_does_alone_and_loses_nothing(self, gate, record):
        def libraries(output):
            return [line.split()[0] for line in output.splitlines()]

        run = record("sh", "-c", f"ldd {ACTOR}; {TRAINER}")

        assert libraries(run.stdout) == libraries(execute("ldd", ACTOR).stdout)
        assert_passes(gate, run)

    def test_no_query_is_taken_for_a_program(self, gate, record):
        # uv runs the first two to learn the version of libc.
        queries = [
            f"[{LOADER!r}]",
            f"[{LOADER!r}, '--version']",
            f"[{LOADER!r}, '--library-path', '/', '--list', '/bin/true']",
            f"[{LOADER!r}, '--verify', '/etc/passwd']",
            "['/bin/true'], env={'LD_TRACE_LOADED_OBJECTS': '1'}",
            "['/bin/true'], env={'LD_DEBUG': 'help'}",
        ]
        calls = [f"subprocess.run({query})" for query in queries]

        assert_passes(gate, record(*python("\n".join(["import subprocess", *calls]))))

    def test_a_program_that_it_is_given_is_recorded(self, gate, record):
        run = record("env", LOADER, "--library-path", "/", ACTOR, TRAIN)

        assert len(run.main["steps"]) == 1
        assert_passes(gate, run)


@pytest.fixture(scope="module")
def slow(tmp_path_factory):
    """It prints a line and then waits in a library's constructor, before the recorder starts."""
    folder = tmp_path_factory.mktemp("slow")
    source = """
        #include <unistd.h>
        __attribute__((constructor)) static void Wait(void) { if (write(1, "\\n", 1)) pause(); }"""
    library = compile_c(folder / "libwait.so", source, "-shared", "-fPIC")
    flags = ["-Wl,--no-as-needed", "-x", "none", library]
    return str(compile_c(folder / "slow", "int main(void) { return 0; }", *flags))


def killing_the_group_of(script):
    """A command that kills a shell and its children at the first line that they print."""
    source = f"""
        import os, subprocess
        shell = subprocess.Popen({script!r}, shell=True, start_new_session=True, stdout=-1)
        shell.stdout.readline()
        os.killpg(shell.pid, 15)
        shell.wait()
        os.system({TRAINER!r})
        """
    return python(source)


class TestAChildThatIsKilledAsItStarts:
    @pytest.mark.parametrize(
        ("how", "options"),
        [("fork", []), ("exec", []), ("spawn", []), ("unreaped", []), ("fork", SUMMARY)],
    )
    def test_at_each_step_of_the_recorders_start(self, gate, record, how, options):
        run = record(PROGRAMS / "killed_at_start", how, options=options)

        assert int(run.stdout) > 10
        assert run.report["complete"], run.report["warnings"]
        assert all("host.heap" in process["peaks"] for process in run.report["processes"])
        assert not list(run.folder.glob("*.buffers"))

    @pytest.mark.parametrize("kill", ["os.kill(pid, 9)", "os.killpg(pid, 15)", "os.kill(pid, 2)"])
    def test_and_is_never_reaped(self, gate, record, slow, kill):
        source = f"import os; pid = os.posix_spawn({slow!r}, ['slow'], {{}}, setsid=True); {kill}"

        assert_passes(gate, record(*python(source)))

    @pytest.mark.parametrize("script", ["{}; true", "{} & wait"], ids=["vfork", "fork"])
    def test_together_with_its_parent(self, gate, record, tmp_path, slow, script):
        run = record(*killing_the_group_of(script.format(slow)))

        assert_passes(gate, run)
        assert truepeak("reduce", run.folder, "-o", tmp_path / "reduced").returncode == 0
        assert gate.failures(tmp_path / "reduced", LIMIT) == []

    def test_at_the_end_of_its_pid_namespace(self, gate, record, slow):
        script = shlex.quote(f"({slow} &) | head -1")
        run = record("sh", "-c", f"{TestPidNamespaces.UNSHARE} --fork sh -c {script}; {TRAINER}")

        assert_passes(gate, run)

    def test_is_not_one_whose_trace_was_deleted(self, record):
        child = shlex.join([str(ACTOR), "forever { say line }"])
        folder = record(*killing_the_group_of(f"{child}; true")).folder
        (killed,) = [p for p in report_of(folder)["processes"] if p["end"]["kind"] == "unknown"]
        (folder / f"{killed['id']}.trace").unlink()

        assert [warning["code"] for warning in report_of(folder)["warnings"]] == ["missing_trace"]


class TestAPipe:
    WRITER = shlex.join([str(ACTOR), f"malloc 0 {6 * MIB} forever {{ say line }}"])

    @pytest.mark.parametrize("trainer", [TRAINER, STEPLESS_TRAINER], ids=["steps", "no-steps"])
    @pytest.mark.parametrize("env", [{}, {"RANK": 0}], ids=["alone", "rank"])
    def test_whose_reader_has_had_enough(self, gate, record, trainer, env):
        run = record("sh", "-c", f"{self.WRITER} | head -1; {trainer}", env=env)

        assert {"kind": "signal", "code": signal.SIGPIPE} in [
            process["end"] for process in run.report["processes"]
        ]
        assert_passes(gate, run)

    def test_whose_reader_failed(self, gate, record):
        run = record("sh", "-c", f"{self.WRITER} | false; {STEPLESS_TRAINER}; true")

        assert "was killed by SIGPIPE" in gate.obstacles(run.folder, LIMIT)[0]

    def test_that_cuts_off_the_largest_process_of_a_job_without_steps(self, gate, record):
        run = record("sh", "-c", f"{self.WRITER} | head -1")

        assert "was killed by SIGPIPE" in gate.obstacles(run.folder, LIMIT)[0]

    def test_that_cuts_off_a_process_with_steps(self, gate, record):
        writer = shlex.join([str(ACTOR), f"{TRAIN} forever {{ say line }}"])
        run = record("sh", "-c", f"{writer} | head -1")

        assert "was killed by SIGPIPE" in gate.obstacles(run.folder, LIMIT)[0]


def test_a_probe_that_fails_in_a_ranks_script_is_not_the_rank(gate, record):
    probe = shlex.join([str(ACTOR), f"malloc 0 {9 * MIB} exit exit 1"])

    assert_passes(gate, record("sh", "-c", f"{probe}; {TRAINER}", env={"RANK": 0}))


def test_a_child_with_a_host_name_of_its_own_stays_on_its_host(gate, record):
    renamed = shlex.quote(f"hostname box; {TRAINER}; true")
    run = record("sh", "-c", f"unshare --user --map-root-user --uts sh -c {renamed}; true")

    assert {process["host"] for process in run.report["processes"]} == {socket.gethostname()}
    assert_passes(gate, run)


class TestPidNamespaces:
    UNSHARE = "unshare --user --map-root-user --pid"

    @pytest.mark.parametrize(
        "command",
        [
            f"--fork {TRAINER}",
            f"--fork --mount-proc {TRAINER}",
            f"--fork --mount-proc sh -c {shlex.quote(f'{TRAINER}; /bin/true')}",
            f"--fork --mount-proc {UNSHARE} --fork {TRAINER}",
            f"{ACTOR} 'spawn vfork {{ {TRAIN} }} reap'",
            f"{ACTOR} 'spawn posix_spawn {{ {TRAIN} }} reap'",
        ],
        ids=["fork", "own-proc", "children", "nested", "vfork", "posix_spawn"],
    )
    def test_a_trainer_in_one(self, gate, record, command):
        run = record("sh", "-c", f"{self.UNSHARE} {command}; true")

        assert run.stderr == ""
        assert len(run.main["steps"]) == 1
        assert_passes(gate, run)

    def two_with_the_same_pids(self, record):
        def trainer(mib):
            worker = f"child fork {{ malloc 0 {mib * MIB} raise {signal.SIGTERM.value} }} reap"
            script = f"{TRAIN} {worker} malloc 0 {mib * MIB}"
            return f"{self.UNSHARE} --fork --mount-proc {ACTOR} '{script}'"

        return record("sh", "-c", f"{trainer(20)} & {trainer(30)}; wait")

    def test_each_worker_stays_with_its_own_trainer(self, gate, record):
        run = self.two_with_the_same_pids(record)

        by_id = {process["id"]: process for process in run.report["processes"]}
        workers = [process for process in by_id.values() if process["role"] == "worker"]
        assert [worker["pid"] for worker in workers] == [2, 2]
        for worker in workers:
            trainer = by_id[worker["works_for"]]
            assert worker["peaks"]["host.heap"] // MIB == trainer["peaks"]["host.heap"] // MIB
            assert worker["end"] == {"kind": "signal", "code": signal.SIGTERM}
        assert_passes(gate, run)

    def test_a_trace_that_is_lost_is_still_missed(self, gate, record):
        run = record("sh", "-c", f"{self.UNSHARE} --fork {TRAINER}; true")
        for path in run.folder.glob("*@*-1-*.trace"):
            path.unlink()

        assert run.warning_codes == {"missing_trace"}
