"""What the summary's first lines say beside the peak."""

from monitor_support import MACHINE, actor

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
