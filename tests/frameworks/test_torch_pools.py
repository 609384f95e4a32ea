"""PyTorch's allocators: its real CUDA builds on the simulated runtime, and its CPU tensors."""

import pytest
from framework_support import (
    CPU_ONLY,
    OLD_TORCH_PYTHON,
    ONE_DEVICE,
    PYTHON,
    SCRIPTS,
    TWO_DEVICES,
    assert_equals_its_own_counters,
    assert_used_is_allocated_throughout,
    printed_counters,
)

from harness import BUILD, CUDASIM, MIB, execute, figures
from summary_support import SUMMARY

COUNTERS = [SCRIPTS / "torch_counters.py", "mlp", "convnet", "transformer"]
SIZES = SCRIPTS / "torch_sizes.py"

both_releases = pytest.mark.parametrize("python", [PYTHON, OLD_TORCH_PYTHON], ids=["new", "old"])


def peaks_in_mib(run, series):
    return [memory["peak"] / MIB for memory in figures(run.main, series)]


@both_releases
@pytest.mark.parametrize("mode", ["", "expandable_segments:True", "backend:cudaMallocAsync"])
def test_each_step_equals_pytorchs_own_counters(record, python, mode):
    run = record(CUDASIM, python, *COUNTERS, env=TWO_DEVICES | {"PYTORCH_CUDA_ALLOC_CONF": mode})

    assert len(run.main["steps"]) == 3 * 3 * 2 + 4
    assert_equals_its_own_counters(run)
    assert_used_is_allocated_throughout(run.main)
    failure = run.main["failed_allocations"][-1]
    assert (failure["phase"], failure["bytes"]) == ("out_of_memory", 16 << 30)
    # PyTorch raised one error, in that step. The one before it needed only a retry.
    failed = [one for one in run.main["failed_allocations"] if one["outcome"] == "failed"]
    assert {(one["phase"], one["bytes"]) for one in failed} == {("out_of_memory", 16 << 30)}


def test_the_counters_are_the_same_without_truepeak_and_the_summary_names_the_failure(record):
    command = [CUDASIM, PYTHON, *COUNTERS]
    run = record(*command, env=ONE_DEVICE, quiet=False)

    alone, _ = printed_counters(execute(*command, env=ONE_DEVICE))
    assert printed_counters(run)[0] == alone != []
    assert "of cuda0.used (retry step 0), pool reserved 10." in run.stderr
    assert "a request for 16.00 GiB of cuda0.allocated failed in out_of_memory step 0" in run.stderr
    # Once in the step `retry`, and once before it gave up.
    assert run.main["devices"][0]["allocation_retries"] == 2
    assert "PyTorch emptied its cache 2 times" in run.stderr


def test_the_profiler_sees_the_same_without_truepeak(record):
    command = [CUDASIM, PYTHON, SIZES, "profiled", "cuda"]
    output = record(*command, env=ONE_DEVICE).stdout

    assert f"aten::empty {3 * MIB} 0\n" in output
    assert f"aten::empty 0 {3 * MIB}\n" in output
    assert output == execute(*command, env=ONE_DEVICE).stdout


@both_releases
def test_with_caching_off_each_tensor_is_a_block_of_the_driver(record, python):
    env = ONE_DEVICE | {"PYTORCH_NO_CUDA_MEMORY_CACHING": 1}
    run = record(CUDASIM, python, SIZES, "spikes", "cuda", env=env)

    assert peaks_in_mib(run, "cuda0.used") == peaks_in_mib(run, "cuda0.driver") == [38, 106]
    assert run.warning_codes == set()


@both_releases
def test_cpu_tensors_are_counted_apart_from_the_heap(record, python):
    run = record(CUDASIM, python, SIZES, "spikes", "cpu", env=CPU_ONLY, quiet=False)

    assert peaks_in_mib(run, "host.tensors") == [38, 106]
    assert "host.tensors" in run.stderr


def test_memory_from_outside_the_pool_is_in_used(record):
    run = record(CUDASIM, PYTHON, SIZES, "outside_the_pool", "cuda", env=ONE_DEVICE)

    assert peaks_in_mib(run, "cuda0.allocated") == [4 + 32]
    assert peaks_in_mib(run, "cuda0.used") == [4 + 32 + 48]
    # A tensor of 4 MiB takes a segment of 20.
    assert peaks_in_mib(run, "cuda0.reserved") == [20 + 200]
    assert peaks_in_mib(run, "cuda0.driver") == [20 + 200 + 48]


def test_active_and_inactive_bytes_are_sampled(record):
    run = record(CUDASIM, PYTHON, SIZES, "fragments", "cuda", env=ONE_DEVICE)

    assert_equals_its_own_counters(run)
    assert run.report["series"]["cuda0.inactive"] == {"accuracy": "sampled"}


@both_releases
@pytest.mark.parametrize("options", [[], SUMMARY], ids=["full", "summary"])
def test_a_tensor_that_a_stream_still_needs_is_used_as_pytorch_counts_it_active(
    record, python, options
):
    run = record(CUDASIM, python, SCRIPTS / "torch_streams.py", env=ONE_DEVICE, options=options)

    assert_equals_its_own_counters(run)
    assert peaks_in_mib(run, "cuda0.allocated") == [64, 64, 64, 16]
    assert peaks_in_mib(run, "cuda0.used") == [64, 3 * 64, 64 + 64, 16]


@pytest.mark.parametrize("options", [[], SUMMARY], ids=["full", "summary"])
def test_a_pool_that_sleeps_uses_nothing_until_it_wakes(record, options):
    allocator = BUILD / "tests" / "cuda_programs" / "libsleeping_allocator.so"
    command = [CUDASIM, PYTHON, SCRIPTS / "torch_sleep.py", allocator]
    run = record(*command, env=ONE_DEVICE, options=options)

    assert_equals_its_own_counters(run)
    assert peaks_in_mib(run, "cuda0.used") == [600 + 200, 600, 100, 600, 600]


def test_cuda_is_not_started_for_a_program_that_does_not_use_it(record):
    run = record(CUDASIM, PYTHON, SIZES, "untouched", "cpu", env=ONE_DEVICE)

    assert run.stdout == "False\n"
    assert (len(run.main["steps"]), run.main["devices"]) == (2, [])
