"""What the summary's first lines say beside the peak."""

from monitor_support import MACHINE, actor
from trace_files import Trace, write_run

from harness import MIB, python, truepeak


def summary(record, source):
    return record(*python(source), quiet=False, check=False).stderr


def test_a_crash_is_named_with_its_step(record):
    text = summary(
        record,
        """
        import truepeak
        with truepeak.step():
            raise SystemExit(len(bytearray(64 << 20)) >> 24)
        """,
    )

    assert "of host.heap (train step 0, partial)\n" in text
    assert "the process exited with code 4 in train step 0\n" in text
    assert "a sample at the end" not in text


def test_python_objects_that_dwarf_the_heap_are_pointed_out(record):
    chain = "chain = None\nfor _ in range(2 << 20): chain = (chain, bytes(200))"

    assert "more was outside the heap: host.mapped reached" in summary(record, chain)


def test_untouched_mappings_are_not(record):
    untouched = "import mmap; mmap.mmap(-1, 1 << 30, mmap.MAP_PRIVATE)"

    assert "outside the heap" not in summary(record, untouched)


def test_a_pool_that_is_closed_as_usual_is_no_alarm(record):
    text = summary(
        record,
        """
        import multiprocessing
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            pool.apply(exec, ["bytearray(64 << 20)"])
        """,
    )

    assert "peak 6" in text
    assert "the process was killed" not in text


def test_the_fullest_device_leads_and_one_hardly_touched_is_left_out(record):
    script = f"device 0 alloc 1000 device 1 begin alloc {300 * MIB} end"
    run = record("sh", "-c", '"$@"; true', "sh", *actor(script), env=MACHINE, quiet=False)

    assert run.stderr.startswith("truepeak: peak 300.0 MiB of cuda1.used (train step 0)\n")
    # The simulated NVML charges 64 MiB for a context.
    assert "nvidia-smi showed up to 364.0 MiB (sampled), with 64.0 MiB for contexts" in run.stderr
    assert "cuda0" not in run.stderr
    narrowed = truepeak("report", run.folder, "--series", "cuda.driver").stdout
    assert narrowed.startswith("truepeak: peak 300.0 MiB of cuda1.driver")


def test_unified_memory_is_named_beside_the_peak(record):
    run = record(*actor(f"device 0 managed {300 * MIB}"), env=MACHINE, quiet=False)

    assert "unified memory reached 300.0 MiB of cuda0.managed" in run.stderr


def test_pinned_memory_that_dwarfs_the_rest_is_named_with_its_line(record):
    script = f"device 0 pinned {300 * MIB} begin alloc {MIB} end"
    remarks = record(*actor(script), env=MACHINE, quiet=False).stderr.split("\n\n")[0]

    assert "pinned memory reached 300.0 MiB of host.pinned (train step 0), all from" in remarks


def test_a_little_pinned_memory_is_not(record):
    run = record(*actor(f"device 0 pinned {MIB} begin alloc {MIB} end"), env=MACHINE, quiet=False)

    assert "pinned memory" not in run.stderr


def test_shared_memory_is_named_with_its_line_and_summed_over_processes(record):
    source = """
        import mmap, os
        mine = mmap.mmap(-1, 100 << 20)
        if os.fork() == 0:
            its = mmap.mmap(-1, 60 << 20)
            os._exit(0)
        os.wait()
    """
    (line,) = [line for line in summary(record, source).splitlines() if "shared memory" in line]

    assert "reached 100.0 MiB of host.shared" in line
    assert line.endswith("all from <string>:3  <module>; job total 160.0 MiB")


def test_what_pools_and_nvidia_smi_reached_is_of_the_whole_run(tmp_path):
    """Each step strands a slab of 100 MiB, and the first has the largest tensor."""
    trace = Trace().event(device_sample={"process_bytes": 64 * MIB})
    for step, size_mib in enumerate([90, 80, 80], 1):
        trace.begin().event(cuda_allocate={"address": step << 32, "size_bytes": 100 * MIB})
        tensor = {"pool": 1, "address": step << 32}
        trace.event(pool_allocate=tensor | {"size_bytes": size_mib * MIB, "place": "ON_DEVICE"})
        trace.event(pool_free=tensor).end()

    lines = truepeak("report", write_run(tmp_path, trace.finish())).stdout.splitlines()

    assert lines[0].endswith("(train step 0), pool reserved up to 300.0 MiB")
    assert lines[2].strip() == (
        "nvidia-smi showed up to 364.0 MiB (sampled), with 64.0 MiB for contexts and code"
        " (train step 2)"
    )
