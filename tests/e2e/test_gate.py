"""What `truepeak check` passes, fails and will not judge."""

import shlex
import signal
import sys

import pytest
from gate_support import CANNOT_JUDGE, REGRESSED, SPIKE, SPIKE_FAILURE, at, job, keep, starting
from trace_files import Trace, python_frame

from harness import KIB, MIB, TRUEPEAK, python, truepeak


def worker(size_bytes):
    trace = Trace(101, parent_pid=100, start_ns=1005)
    return trace.spike(size_bytes, at(trace, 9, "/job/data.py"))


def on_devices(*sizes_mib):
    trace = Trace()
    for _ in range(2):
        trace.begin()
        for device, size_mib in enumerate(sizes_mib):
            address = (device + 1) << 40
            block = {"address": address, "size_bytes": size_mib * MIB, "ordinal": device}
            trace.event(at(trace, 7), cuda_allocate=block).event(cuda_free={"address": address})
        trace.end()
    return trace.finish()


class TestPhases:
    def test_a_spike_is_told_with_its_step_and_line(self, gate):
        gate.learn(job())
        run = gate.run(job(extra=SPIKE))

        result = gate.check(run)

        assert result.returncode == REGRESSED
        assert result.stdout.splitlines() == [
            "FAIL " + SPIKE_FAILURE,
            "",
            "phase     series     figure       baseline      now     limit  result",
            "train     host.heap  warm-up       300 MiB  300 MiB   306 MiB  ok",
            "train     host.heap  peak          280 MiB  421 MiB   286 MiB  FAIL",
            "train     host.heap  growth/step       0 B      0 B  64.0 KiB  ok",
            "startup   host.heap  peak          100 MiB  100 MiB   115 MiB  ok",
            "between   host.heap  peak          100 MiB  100 MiB   115 MiB  ok",
            "shutdown  host.heap  peak          100 MiB  100 MiB   115 MiB  ok",
            "run       host.heap  peak          300 MiB  421 MiB   306 MiB  FAIL",
            "",
            "truepeak: 2 of 7 checks failed",
            f"more: truepeak explain {run} --step train:3 --series host.heap",
        ]

    def test_the_same_job_passes_and_so_does_a_smaller_one(self, gate):
        gate.learn(job(extra=SPIKE))

        assert gate.check(job(extra=SPIKE)).stdout.endswith("truepeak: 7 checks passed\n")
        assert gate.failures(job()) == []

    def test_a_large_validation_peak_hides_nothing_in_training(self, gate):
        gate.learn(job(validation=900 * MIB))

        assert gate.failures(job(validation=900 * MIB, extra=SPIKE)) == [SPIKE_FAILURE]

    def test_warm_up_and_steady_steps_hide_nothing_of_each_other(self, gate):
        gate.learn(job())

        assert gate.failures(job(extra={2: 15 * MIB})) == [
            "train host.heap 280 -> 295 MiB (step 2): +15.0 MiB at train.py:3"
        ]
        assert gate.failures(job(extra={0: 15 * MIB})) == [
            "train host.heap 300 -> 315 MiB (warm-up step 0): +15.0 MiB at train.py:3"
        ]

    def test_the_warm_up_can_be_longer(self, gate):
        gate.learn(job(extra={1: 500 * MIB}), options=["--warmup-steps", 2])

        assert gate.failures(job(extra={1: 500 * MIB} | SPIKE)) == [SPIKE_FAILURE]
        assert "made with --warmup-steps 2, not 3" in gate.refusal(job(), "--warmup-steps", 3)

    def test_time_outside_steps_is_gated_too(self, gate):
        gate.learn(job())

        assert gate.failures(job(load=50 * MIB)) == [
            "startup host.heap 100 -> 150 MiB: +50.0 MiB at train.py:5"
        ]

    def test_a_job_without_steps_is_gated_by_its_whole_peak(self, gate):
        assert "no steps, so only its whole peak" in gate.learn(job(steps=0)).stderr

        assert gate.failures(job(steps=0)) == []
        assert gate.failures(job(steps=0, load=2048 * MIB)) == [
            "run host.heap 100 MiB -> 2.10 GiB: +2.00 GiB at train.py:5"
        ]

    def test_a_new_phase_is_shown_and_held_by_the_runs_peak(self, gate):
        gate.learn(job())

        assert gate.failures(job(validation=MIB)) == []
        assert gate.check(job(validation=MIB)).stdout.count("new, not gated") == 2
        assert gate.failures(job(validation=400 * MIB)) == [
            "run host.heap 300 -> 500 MiB (validation step 0): +400 MiB at train.py:6"
        ]


class TestGrowth:
    def test_a_leak_fails_though_no_peak_does(self, gate):
        gate.learn(job())

        assert gate.failures(job(leak=256 * KIB)) == [
            "train host.heap growth 0 -> 256 KiB a step (steps 1 to 5):"
            " +256 KiB a step at train.py:4"
        ]

    def test_a_known_leak_passes_in_a_longer_run_but_a_faster_one_does_not(self, gate):
        gate.learn(job(leak=MIB))

        assert gate.failures(job(leak=MIB, steps=100)) == []
        assert "note: train has 100 steps, and in the baseline 6" in (
            gate.check(job(leak=MIB, steps=100)).stdout
        )
        assert any("growth 1.00 -> 2.00 MiB" in line for line in gate.failures(job(leak=2 * MIB)))
        assert gate.failures(job(leak=MIB, steps=100, extra=SPIKE))

    def test_a_known_leak_does_not_excuse_a_peak_that_comes_before_it(self, gate):
        def epochs(count, first_mib=0):
            trace = Trace()
            for epoch in range(count):
                trace.step((100 + first_mib * (epoch == 0)) * MIB, "train", at(trace, 1))
                keep(trace, 10 * MIB, at(trace, 2)).step(MIB, "validation", at(trace, 3))
            return trace.finish()

        gate.learn(epochs(4))

        assert gate.failures(epochs(20)) == []
        assert gate.failures(epochs(20, first_mib=50)) == [
            "train host.heap 100 -> 150 MiB (warm-up step 0): +50.0 MiB at train.py:1"
        ]

    def test_batches_of_random_sizes_are_no_leak_and_hide_none(self, gate):
        def varied(sizes_mib, leak=0):
            trace = Trace().allocate(0x10, MIB, 0)
            for size_mib in sizes_mib:
                trace.begin().free(0x10).allocate(0x10, size_mib * MIB, at(trace, 1))
                keep(trace, leak, at(trace, 2)).end()
            return trace.finish()

        sizes_mib = [16] * 10 + [8, 14, 9, 15, 10, 12, 16, 11, 13, 14]
        gate.learn(varied([16] * 20))

        assert gate.failures(varied(sizes_mib)) == []
        assert gate.failures(varied(sizes_mib, leak=128 * KIB), "--tolerance=1g") == [
            "train host.heap growth 0 -> 128 KiB a step (steps 1 to 19):"
            " +128 KiB a step at train.py:2"
        ]

    def test_it_has_a_tolerance_of_its_own(self, gate):
        gate.learn(job())

        assert gate.failures(job(leak=MIB), "--tolerance", "1GiB")
        assert not gate.failures(job(leak=MIB), "--tolerance=1GiB", "--growth-tolerance=1MiB")


class TestTolerances:
    @pytest.mark.parametrize(
        ("noises_mib", "options", "allowed_bytes"),
        [
            # The highest run, and twice the spread.
            ([0, 4], [], 12 * MIB),
            ([0], ["--tolerance", "host.heap=5%", "--tolerance", "1%"], 14 * MIB),
        ],
    )
    def test_the_limit_is_exact(self, gate, noises_mib, options, allowed_bytes):
        gate.learn(*(job(extra={3: noise * MIB}) for noise in noises_mib))

        assert gate.failures(job(extra={2: allowed_bytes}), *options) == []
        assert gate.failures(job(extra={2: allowed_bytes + 1}), *options) != []

    def test_a_sampled_series_is_marked_and_gets_more_room(self, gate):
        gate.learn(job(resident=100 * MIB), options=["--series", "host.resident"])

        assert gate.failures(job(resident=110 * MIB)) == []
        failures = gate.failures(job(resident=111 * MIB))
        assert "train host.resident (sampled) 100 -> 111 MiB (step 1)" in failures

    def test_runs_that_differ_much_get_a_warning(self, gate):
        warnings = gate.learn(job(), job(extra=SPIKE)).stderr

        assert "train host.heap peak varies from 280 MiB to 421 MiB" in warnings

    def test_one_that_would_do_nothing_is_refused(self, gate):
        assert "--baseline" in gate.refusal(job(), "--max=host.heap=1g", "--tolerance=2%")
        gate.learn(job())
        assert "the gated series are" in gate.refusal(job(), "--tolerance=cuda.driver=2%")
        assert "'2' is not a tolerance" in gate.refusal(job(), "--tolerance=2")


class TestLimits:
    def test_they_count_warm_up_and_name_the_largest_holders(self, gate):
        run = gate.run(job(validation=400 * MIB))

        assert gate.failures(run, "--max", "host.heap=500MiB", "--max=train:host.heap=300M") == []
        assert gate.failures(run, "--max", "train:host.heap = 299 MiB") == [
            "train host.heap 300 MiB is over the limit of 299 MiB (step 0):"
            " 200 MiB at train.py:2, 100 MiB at train.py:1"
        ]
        assert gate.failures(run, "--max", "host.heap=0.4g") == [
            "run host.heap 500 MiB is over the limit of 410 MiB (validation step 0):"
            " 400 MiB at train.py:6"
        ]

    def test_growth(self, gate):
        run = gate.run(job(leak=MIB))

        assert gate.failures(run, "--max-growth", "train:host.heap=1MiB") == []
        assert gate.failures(run, "--max-growth", "host.heap=1MB") == [
            "train host.heap growth 1.00 MiB a step is over the limit of 977 KiB (steps 1 to 5):"
            " 1.00 MiB a step at train.py:4"
        ]

    def test_they_hold_beside_a_baseline(self, gate):
        gate.learn(job())

        assert len(gate.failures(job(), "--max", "host.heap=1MiB")) == 1
        assert gate.failures(job(extra=SPIKE), "--max", "host.resident=1g") == [SPIKE_FAILURE]

    @pytest.mark.parametrize(
        ("option", "message"),
        [
            ("--max=trian:host.heap=1g", "no phase 'trian'; it has train, startup, between"),
            ("--max=10GiB", "--max 10GiB: write [PHASE:]SERIES=SIZE"),
            ("--warmup-steps=2", "nothing to check against"),
        ],
    )
    def test_a_mistake_is_refused_with_the_valid_forms(self, gate, option, message):
        assert message in gate.refusal(job(), option)


class TestProcesses:
    @staticmethod
    def ranks(count, extra=None):
        """`extra` is the last one's."""
        extras = [None] * (count - 1) + [extra]
        return [job(pid=100 + r, rank=r, extra=extras[r]) for r in range(count)]

    def test_the_worst_rank_is_judged_and_named(self, gate):
        gate.learn(self.ranks(3))

        assert gate.failures(self.ranks(3)) == []
        assert gate.failures(self.ranks(3, SPIKE)) == [SPIKE_FAILURE.replace("(", "(rank 2, ")]

    def test_a_leak_is_found_in_a_rank_that_is_not_the_largest(self, gate):
        large = job(pid=101, rank=1, extra=SPIKE)
        gate.learn([job(rank=0), large])

        (failure,) = gate.failures([job(rank=0, leak=128 * KIB), large])
        assert "growth 0 -> 128 KiB a step (rank 0, " in failure

    def test_a_missing_rank_does_not_pass(self, gate):
        gate.learn(self.ranks(3))

        assert gate.obstacles(self.ranks(2)) == ["this run has 2 of the baseline's 3 ranks"]

    def test_a_job_of_one_rank_is_like_a_job_of_none(self, gate):
        gate.learn(self.ranks(1))

        assert gate.failures(job()) == []

    def test_the_folders_of_several_nodes_are_one_job(self, gate):
        gate.learn(self.ranks(2))
        nodes = [gate.run(job(rank=rank, host=f"node{rank}")) for rank in range(2)]

        assert gate.failures(*nodes) == []

    def test_workers_are_gated_though_smaller_than_their_parent(self, gate):
        gate.learn([job(), worker(8 * MIB).finish()])
        larger = gate.run([job(), worker(20 * MIB).finish()])

        assert gate.failures(larger) == [
            "workers host.heap 8.00 -> 20.0 MiB (pid 101): +12.0 MiB at data.py:9"
        ]
        assert len(gate.failures(larger, "--tolerance=1g", "--max=workers:host.heap=19m")) == 1
        assert gate.failures(job()) == []

    def test_a_worker_that_its_pool_terminates_is_no_obstacle(self, gate):
        stopped = worker(8 * MIB).finish("SIGNALED", code=signal.SIGTERM)

        assert gate.failures([job(), stopped], "--max=host.heap=1g") == []

    def test_the_jobs_total_on_request(self, gate):
        gate.learn(self.ranks(2), options=["--series", "job.host.heap"])

        assert gate.failures(self.ranks(3)) == ["run job.host.heap 600 -> 900 MiB"]

    def test_the_fullest_device_is_judged_and_named(self, gate):
        gate.learn(on_devices(100, 50))

        assert gate.failures(on_devices(50, 100)) == []
        assert gate.failures(on_devices(100, 150))[1] == (
            "train cuda.used 100 -> 150 MiB (cuda1, step 1): +50.0 MiB at train.py:7"
        )
        assert len(gate.failures(on_devices(100, 60), "--max=cuda1.used=50MiB")) == 1

    @pytest.mark.parametrize("change", [{"extra": SPIKE}, {"leak": 128 * KIB}, {"load": 90 * MIB}])
    def test_the_command_that_it_suggests_shows_the_same_line(self, gate, change):
        gate.learn(self.ranks(2))

        result = gate.check([job(rank=0), job(pid=101, rank=1, **change)])

        (command,) = starting("more: truepeak ", result)
        line = starting("FAIL ", result)[0].split()[-1]
        assert f" {line} " in truepeak(*shlex.split(command)).stdout


class TestWhatIsMissingNeverPasses:
    @pytest.mark.parametrize(
        ("end", "words"),
        [
            ({"code": 1}, "exited with code 1"),
            ({"kind": "SIGNALED", "code": signal.SIGKILL}, "was killed by SIGKILL"),
            (None, "did not exit, and was probably killed"),
        ],
    )
    def test_a_job_that_did_not_end_well(self, gate, end, words):
        gate.learn(job())
        trace = job(finish=False).begin()
        run = gate.run(trace.finish(**end) if end else trace)

        assert gate.obstacles(run) == [f"python train.py (pid 100) {words} in train step 6"]
        assert gate.obstacles(run, "--max=never-reached:host.heap=1g")
        assert words in gate.try_to_learn(run).stderr

    def test_a_killed_job_still_shows_what_was_over(self, gate):
        gate.learn(job())

        result = gate.check(job(extra=SPIKE, finish=False).finish("SIGNALED", code=signal.SIGKILL))

        assert result.returncode == CANNOT_JUDGE
        assert starting("so far: ", result) == [SPIKE_FAILURE]
        assert result.stdout.endswith(" --oom\n")

    def test_one_failed_rank(self, gate):
        ranks = [job(rank=0), job(pid=101, rank=1, finish=False).finish(code=7)]

        (obstacle,) = gate.obstacles(ranks, "--max=host.heap=1g")
        assert obstacle.endswith("of rank 1 exited with code 7")

    @pytest.mark.parametrize("steps", ["", "import truepeak\nwith truepeak.step(): pass"])
    def test_a_kill_that_a_shell_hides(self, gate, record, steps):
        program = python(f"{steps}\nkept = bytes(9 << 20)\nimport os\nos.kill(os.getpid(), 9)")
        run = record("sh", "-c", shlex.join(program) + "; true")

        assert "was killed by SIGKILL" in gate.obstacles(run.folder, "--max=host.heap=1g")[0]

    @pytest.mark.parametrize(
        ("end", "words"),
        [
            ({"code": 1}, "exited with code 1"),
            ({"kind": "SIGNALED", "code": signal.SIGKILL}, "was killed by SIGKILL"),
        ],
    )
    def test_a_trainer_without_steps_whose_script_ignores_its_end(self, gate, end, words):
        def run(size_mib, **end):
            return [job(steps=0), worker(size_mib * MIB).finish(**end)]

        gate.learn(run(900))

        assert words in gate.obstacles(run(200, **end))[0]
        assert gate.failures(run(200, kind="SIGNALED", code=signal.SIGTERM)) == []
        assert gate.failures(run(8, **end), "--max=host.heap=1g") == []

    def test_a_trainer_without_steps_that_its_script_never_started(self, gate):
        gate.learn([job(steps=0), worker(900 * MIB).finish()])
        assert gate.obstacles(job(steps=0)) == ["this run has no worker with host.heap"]

        gate.learn([job(steps=0), worker(8 * MIB).finish()])
        assert gate.failures(job(steps=0)) == []

    def test_a_missing_program_that_a_pipe_hides(self, gate, record):
        run = record("bash", "-c", "./no-such-trainer | cat")

        assert "exited with code 127" in gate.obstacles(run.folder, "--max=host.heap=1g")[0]

    def test_a_job_that_is_still_running(self, record):
        check = f"{shlex.quote(str(TRUEPEAK))} check $TRUEPEAK_OUTPUT --max host.heap=1g"
        run = record("sh", "-c", check + "; echo exit $?")

        assert "is still running" in run.stdout
        assert run.stdout.endswith("exit 3\n")

    def test_lost_events(self, gate):
        gate.learn(job())
        run = gate.run(job(extra=SPIKE))
        (path,) = run.iterdir()
        path.write_bytes(path.read_bytes()[:-10])

        assert "events were lost, so its figures may be wrong" in gate.obstacles(run)
        assert "so far" not in gate.check(run).stdout

    def test_a_phase(self, gate):
        gate.learn(job(validation=MIB))

        (obstacle,) = gate.obstacles(job())
        assert obstacle.startswith("this run has no phase 'validation'; it has train")
        assert gate.obstacles(job(steps=0)) == ["this run has no steps"]
        assert gate.failures(job(extra=SPIKE)) == [SPIKE_FAILURE]

    def test_steps(self, gate):
        gate.learn(job())

        assert gate.obstacles(job(steps=3)) == ["growth needs 4 whole steps of train"]
        assert "train has no step after its warm-up" in gate.obstacles(job(steps=1))

    def test_what_a_limit_is_for(self, gate):
        obstacles = gate.obstacles(job(), "--max=host.heap=1g", "--max=cuda.used=1g")

        assert obstacles == ["cuda.used was not measured in this run"]

    def test_a_series_that_vanishes_or_appears(self, gate):
        gate.learn(on_devices(100))
        assert gate.obstacles(on_devices()) == ["cuda.used was not measured in this run"]
        assert gate.failures(on_devices(), "--series", "host.heap") == []

        gate.learn(on_devices())
        assert "the baseline has no cuda.used" in gate.obstacles(on_devices(100))[0]

    def test_a_series_that_is_asked_for_and_that_neither_has(self, gate):
        gate.learn(job())

        assert (
            "the baseline has no series 'cuda.used'; it has cuda.managed, host.heap, "
            in gate.refusal(job(), "--series=host.heap", "--series=cuda.used")
        )

    def test_a_heap_that_is_hidden_behind_a_shell_that_is_not(self, gate):
        hidden = job(pid=101, parent_pid=100, start_ns=1005, finish=False)
        hidden.event(notice={"code": "heap_hidden", "message": "it has its own malloc"})
        run = [Trace(argv=["sh"]).spike(KIB).finish(), hidden.finish()]

        assert gate.obstacles(run, "--max=host.heap=1g") == [
            "host.heap was not measured in this run"
        ]

    def test_asynchronous_steps(self, gate):
        queued = gate.run(job(asynchronous=True))
        remedy = ["this run's steps are asynchronous; record with --sync-steps"]
        assert gate.obstacles(queued, "--max=train:host.heap=1g") == remedy
        assert gate.failures(queued, "--max=host.heap=1g") == []

        gate.learn(job())
        assert gate.obstacles(job(asynchronous=True, extra=SPIKE)) == remedy

        gate.learn(queued)
        assert not any("phase" in figure for figure in gate.read()["figures"])
        assert "no phase was judged" in gate.check(queued).stdout
        assert gate.failures(job(asynchronous=True, extra=SPIKE))[0].startswith("run host.heap")
        assert "make the baseline again" in gate.obstacles(job())[0]


class TestBlame:
    SCRIPT = """\
import truepeak
def forward():
    first = bytes(30 << 20)
    second = bytes(50 << 20)
    return len(first) + len(second)
for _ in range(2):
    with truepeak.step():
        forward()
"""
    NEW_LINE = "    extra = bytes(9 << 20)\n"

    @pytest.mark.parametrize(
        ("edits", "name", "blamed"),
        [
            ({"import": "\n" * 40 + "import", "(50": "(59"}, "train.py", "train.py:44"),
            ({"    ret": NEW_LINE + "    ret", "forward": "run", "\n": "\r\n"}, "b.py", "b.py:5"),
        ],
        ids=["moved-and-larger", "renamed"],
    )
    def test_a_line_that_only_moved_is_not_blamed(self, gate, record, edits, name, blamed):
        def run(checkout, name, source):
            path = gate.folder / checkout / name
            path.parent.mkdir()
            path.write_bytes(source.encode())
            folder = record(sys.executable, path).folder
            path.unlink()
            return folder

        gate.learn(run("laptop", "train.py", self.SCRIPT))
        source = self.SCRIPT
        for old, new in edits.items():
            source = source.replace(old, new)

        steady = gate.failures(run("ci", name, source))[1]

        assert steady.endswith(f"(step 1): +9.00 MiB at {blamed}")
        assert str(gate.folder) not in gate.file.read_text()

    def test_a_line_that_is_too_small_for_the_baseline_is_not_taken_for_new(self, gate):
        def many_lines(stackless_mib):
            trace = keep(Trace(), stackless_mib * MIB, 0)
            for number in range(1, 41):
                keep(trace, (100 - number) * MIB, at(trace, number, function=f"f{number}"))
            return trace.finish()

        gate.learn(many_lines(200))

        (failure,) = gate.failures(many_lines(210), "--tolerance=0")
        assert failure.endswith(": +10.0 MiB in small blocks")

    @staticmethod
    def two_humps(*, spike=0, gradients=400, held_on=False, before=0):
        """Line 1 takes 500 MiB and frees it, unless `held_on`. Then lines 2 and 3 take theirs."""
        trace = Trace()
        for _ in range(2):
            trace.begin().allocate(0x10, 500 * MIB, at(trace, 1))
            if not held_on:
                trace.free(0x10)
            # Two calls on one line.
            for address, caller in [(0x20, "a"), (0x30, "b")]:
                frames = (python_frame("/job/train.py", 2, name) for name in (caller, "main"))
                trace.allocate(address, gradients * MIB // 2, trace.stack(*frames))
            trace.spike(spike * MIB, at(trace, 3)).free(0x10).free(0x20).free(0x30).end()
        return trace.step(before * MIB, "validation", at(trace, 3)).finish()

    @pytest.mark.parametrize(
        ("change", "failure"),
        [
            ({"spike": 150}, "550 MiB (step 1): +150 MiB at train.py:3"),
            ({"gradients": 600}, "600 MiB (step 1): +200 MiB at train.py:2"),
            ({"held_on": True}, "900 MiB (step 1): +400 MiB at train.py:2"),
        ],
        ids=["new-line", "larger-line", "live-together"],
    )
    def test_a_peak_at_another_moment_blames_only_what_changed(self, gate, change, failure):
        # What a line holds in another phase does not excuse it.
        gate.learn(self.two_humps(before=300))

        assert gate.failures(self.two_humps(**change))[1] == "train host.heap 500 -> " + failure

    def test_without_stacks_in_the_baseline_no_gain_is_claimed(self, gate):
        gate.learn(Trace(stacks="NO_STACKS").spike(50 * MIB).finish())

        result = gate.check(job(steps=0))

        assert starting("FAIL ", result) == [
            "run host.heap 50.0 -> 100 MiB: the largest part is 100 MiB at train.py:1"
        ]
        assert "lines cannot be compared" in result.stdout
