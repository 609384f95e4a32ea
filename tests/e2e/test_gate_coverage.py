"""With no option, the gate fails each way in which memory can rise, and passes a healthy job."""

import itertools
import re
import sys

import pytest
from gate_support import at, figure, job, keep, starting
from trace_files import Trace, python_frame

from harness import KIB, MIB, TRUEPEAK, execute, python

JOB = """
    import mmap, multiprocessing, os, sys, time, truepeak
    case = sys.argv[1]
    count, mib = {"more": (6, 30), "few": (2, 30), "large": (2, 90)}.get(case, (2, 1))
    fork = multiprocessing.get_context("fork")
    ready, requests, replies = fork.Barrier(count + 1), fork.SimpleQueue(), fork.SimpleQueue()
    def work():
        kept = [bytes(mib << 20)]
        ready.wait()
        while requests.get():
            kept.append(bytes(1 << 20 if case == "leaky" else 0))  # in a worker
            replies.put(True)
    model, kept = bytes(200 << 20), None
    workers = [fork.Process(target=work) for _ in range(count)]
    for worker in workers:
        worker.start()
    ready.wait()
    for step in range(12):
        with truepeak.step():
            requests.put(True)
            replies.get()
            if case == "objects":
                for i in range(50_000):
                    kept = (kept, float(i))
            if case == "shared":
                kept = (kept, mmap.mmap(-1, 50 << 20))
    for worker in workers:
        requests.put(False)
    for worker in workers:
        worker.join()
    os._exit(0)
"""


@pytest.mark.parametrize(
    ("before", "after", "start_of_failure", "end_of_failure"),
    [
        ("tiny", "objects", "train host.mapped growth 0 -> 4.", ""),
        ("tiny", "shared", "train host.shared growth 0 -> 50.0 MiB", "at <string>:26"),
        ("few", "more", "run job.host.heap 26", ""),
        ("tiny", "large", "workers host.heap 0 -> 90.0 MiB", "+90.0 MiB at <string>:8"),
        ("tiny", "leaky", "train host.heap growth", "a step at <string>:11"),
    ],
)
def test_a_real_regression_fails(gate, record, before, after, start_of_failure, end_of_failure):
    def run(case):
        return record(*python(JOB), case).folder

    gate.learn(run(before))

    assert gate.failures(run(before)) == []
    failures = gate.failures(run(after))
    assert any(f.startswith(start_of_failure) and f.endswith(end_of_failure) for f in failures), (
        failures
    )


def with_pinned(size_mib):
    block = {"address": 1 << 40, "size_bytes": size_mib * MIB, "memory": "PINNED"}
    trace = job(finish=False)
    return trace.event(at(trace, 8), cuda_allocate=block).finish()


class TestWhatTheBaselineLacks:
    def test_much_of_a_new_kind_of_memory_fails_and_a_little_passes(self, gate):
        gate.learn(job())

        assert gate.failures(with_pinned(16)) == []
        assert gate.failures(with_pinned(400)) == [
            "run host.pinned 0 -> 400 MiB (shutdown): +400 MiB at train.py:8"
        ]

    def test_its_figure_of_0_can_be_removed_like_any_other(self, gate):
        gate.learn(job())
        baseline = gate.read()
        baseline["figures"].remove(figure(baseline, None, "run", "host.pinned"))
        gate.write(baseline)

        assert gate.failures(with_pinned(400)) == []

    def test_memory_that_is_gone_is_no_obstacle(self, gate):
        gate.learn(with_pinned(400))

        assert gate.failures(job()) == []

    def test_a_new_phase_that_leaks_fails(self, gate):
        def with_validation(leak_bytes):
            trace = job(finish=False)
            for _ in range(20):
                keep(trace.begin("validation"), leak_bytes, at(trace, 6)).end()
            return trace.finish()

        gate.learn(job())

        assert gate.failures(with_validation(100 * KIB)) == []
        failure = gate.failures(with_validation(4 * MIB))[0]
        assert failure.startswith("validation host.heap growth 4.00 MiB a step is over the limit")


class TestRenewing:
    def test_a_file_of_the_main_series_gains_the_others(self, gate):
        peak = {"series": "host.heap", "kind": "run", "bytes": "300 MiB"}
        absent = ["cuda.used", "host.tensors"]
        gate.write({"truepeak_baseline": 1, "absent": absent, "figures": [peak]})
        assert gate.failures(with_pinned(400)) == []

        gate.learn(job())

        assert gate.failures(with_pinned(400)) != []

    def test_series_that_were_chosen_stay(self, gate):
        gate.learn(job(), options=["--series", "host.heap"])
        gate.learn(job())

        assert gate.failures(with_pinned(400)) == []


def test_workers_whose_peaks_happen_to_coincide_pass(gate):
    def run(second_spike_ns, size_mib=90):
        workers = [Trace(pid, parent_pid=100, start_ns=1005) for pid in (101, 102)]
        for worker, time_ns in zip(workers, (9000, second_spike_ns), strict=True):
            worker.at(time_ns).allocate(0x10, size_mib * MIB).at(time_ns + 500).free(0x10)
        main = keep(Trace(), 100 * MIB, 0).begin().end().at(20_000).finish()
        return [main, *(worker.at(15_000).finish() for worker in workers)]

    gate.learn(run(12_000))

    assert gate.failures(run(9000)) == []
    assert re.search(
        r"job.host.heap +peak +190 MiB +340 MiB .* FAIL", gate.check(run(9000, 120)).stdout
    )


class TestColdCaches:
    @staticmethod
    def compiling(small_mib, large_mib=0):
        """A job that compiles a module as it starts, in small blocks."""
        trace = Trace()
        caller = "SourceLoader.source_to_code" if small_mib else "SourceLoader.get_data"
        keep(trace, 100 * MIB, at(trace, 1)).allocate(0x20, small_mib * MIB)
        trace.spike(100 * KIB, trace.stack(python_frame("<frozen importlib>", 9, caller)))
        trace.spike(large_mib * MIB, at(trace, 5)).free(0x20)
        return trace.step(MIB).step(MIB).finish()

    def test_compiling_python_source_is_allowed_for_and_hides_no_large_block(self, gate):
        gate.learn(self.compiling(0))

        assert gate.failures(self.compiling(20)) == []
        assert gate.failures(self.compiling(1, large_mib=20)) != []
        assert gate.failures(self.compiling(20), "--tolerance=2%") != []

    def test_a_baseline_that_was_as_cold_gives_no_more_room(self, gate):
        gate.learn(self.compiling(1))

        assert gate.failures(self.compiling(20)) != []

    def test_on_a_real_module(self, gate, record, tmp_path):
        lines = (f"def f{n}(x):\n    return [x * {n} + 1, (x, {n})]\n" for n in range(2000))
        (tmp_path / "large.py").write_text("".join(lines))
        env = {"PYTHONPATH": tmp_path, "PYTHONDONTWRITEBYTECODE": ""}
        cold, warm = (record(sys.executable, "-c", "import large", env=env) for _ in range(2))
        assert cold.main["peaks"]["host.heap"] > warm.main["peaks"]["host.heap"] + 4 * MIB

        gate.learn(warm.folder)

        assert gate.failures(cold.folder) == []

    @pytest.mark.parametrize(
        "argv",
        [
            ["/usr/lib/gcc/x86_64-linux-gnu/12/cc1plus", "kernel.cpp"],
            ["x86_64-conda-linux-gnu-g++-13"],
            ["/opt/triton/bin/ptxas"],
            ["python", "/venv/torch/_inductor/compile_worker/__main__.py"],
            [
                "python",
                "-c",
                f'from ctypes import cdll\ncdll.LoadLibrary("/t/c{"a" * 51}.main.so")',
            ],
        ],
    )
    def test_a_compiler_is_neither_gated_nor_the_headline(self, gate, argv):
        compiler = Trace(101, parent_pid=100, start_ns=1005, argv=argv)
        run = gate.run([job(), keep(compiler, 900 * MIB, 0).at(1500).finish()])
        gate.learn(job())

        assert gate.failures(run, "--max=host.heap=300MiB") == []
        report = gate.report(run)
        assert report.startswith("truepeak: peak 300.0 MiB of host.heap (train step 0)")
        assert "job total 1.17 GiB" in report and "1 compiler" in report

    @pytest.mark.parametrize(
        "argv", [["save-as"], ["python", "-c", 'cdll.LoadLibrary("libcodec.so")']]
    )
    def test_a_program_that_only_resembles_one_is_gated(self, gate, argv):
        child = keep(Trace(101, parent_pid=100, start_ns=1005, argv=argv), 900 * MIB, 0)

        assert gate.failures([job(), child.finish()], "--max=host.heap=300MiB") != []

    def test_a_compiler_that_is_the_job_is_gated(self, gate):
        compiler = keep(Trace(argv=["cc1plus"]), 900 * MIB, 0).finish()

        assert gate.failures(compiler, "--max=host.heap=300MiB") != []


def test_a_ring_buffer_is_no_growth_and_excuses_no_spike(gate):
    def ring(steps, spike_mib=0):
        trace = Trace()
        for slot in range(100):
            trace.allocate(16 + 16 * slot, MIB, at(trace, 1))
        for step in range(steps):
            trace.begin().free(16 + 16 * step).allocate(16 + 16 * step, MIB, at(trace, 2))
            trace.spike(spike_mib * MIB * (step == steps - 1), at(trace, 3)).end()
        return trace.finish()

    assert gate.failures(ring(20), "--max-growth=host.heap=100KiB") == []
    gate.learn(ring(20))
    failure = gate.failures(ring(100, 70))[0]
    assert re.fullmatch(r"train host.heap 100 -> 170 MiB \(step 99\): [^,]+ at train.py:3", failure)


def test_a_sawtooth_in_the_baseline_excuses_no_lasting_leak(gate):
    def run(steps, cycle_mib=0, leak_bytes=0):
        trace = keep(Trace(), 100 * MIB, 0)
        for step in range(steps):
            trace.begin().allocate(16 + 16 * (step % 10), cycle_mib * MIB, at(trace, 2))
            for slot in range(10 * (step % 10 == 9)):
                trace.free(16 + 16 * slot)
            keep(trace, leak_bytes, at(trace, 4)).end()
        return trace.finish()

    gate.learn(run(45, cycle_mib=4))

    assert gate.failures(run(90, cycle_mib=4)) == []
    assert "sawtooth 4.00 MiB a step" in gate.failures(run(45, 4), "--max-growth=host.heap=1m")[0]
    for cycle_mib in (0, 4):
        failures = gate.failures(run(200, cycle_mib, leak_bytes=512 * KIB))
        assert any("growth 0 -> 512 KiB a step" in failure for failure in failures)


def test_a_side_series_that_never_pauses_fails_in_a_short_run(gate):
    def run(leak_bytes):
        trace = keep(Trace(), 100 * MIB, 0)
        for step in range(1, 11):
            block = {"address": step << 40, "size_bytes": leak_bytes, "memory": "PINNED"}
            trace.begin().event(at(trace, 8), cuda_allocate=block).end()
        return trace.finish()

    gate.learn(run(1))

    assert gate.failures(run(MIB))[0].startswith("train host.pinned growth 1 B -> 1.00 MiB a step")


def test_a_limit_on_growth_sees_a_leak_that_begins_late(gate):
    trace = Trace()
    for step in range(100):
        keep(trace.begin(), 10 * MIB * (step >= 80), at(trace, 4)).end()

    result = gate.check(trace.finish(), "--max-growth=host.heap=1MiB")

    assert starting("FAIL ", result) == [
        "train host.heap growth 10.0 MiB a step is over the limit of 1.00 MiB (steps 79 to 99):"
        " 10.0 MiB a step at train.py:4"
    ]


def test_thousands_of_phases_take_little_memory(gate):
    trace = Trace()
    for phase, _ in itertools.product(range(4000), range(4)):
        keep(trace.begin(f"request-{phase}"), 2 * KIB, 0).end()
    run = gate.run(trace.finish())

    for command in (["baseline", "-o"], ["check", "--baseline"], ["diff"]):
        words = [TRUEPEAK, *command, gate.file, run, "-j", 1]
        result = execute("prlimit", f"--data={300 * MIB}", *words)
        assert result.returncode == 0, result.stderr
