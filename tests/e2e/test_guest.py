"""The recorder is a guest: the program behaves as it does alone, and is still measured."""

import fnmatch
import re
import resource

import pytest

from harness import LIBRARY, MIB, PROGRAMS, ROOT, bare_preload, execute, report_of
from programs.actor import ACTOR, FILL_BUFFERS, PAGE, levels, planted, steps

HAZARDS = PROGRAMS / "hazards"
HAZARD_SPIKE_BYTES = 1000000
IMPOSSIBLE = 1 << 62


def output_of(*command, **options):
    result = execute(*command, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def assert_is_clean(report):
    assert (report["complete"], report["warnings"]) == (True, [])


def test_the_library_needs_only_glibc():
    needed = re.findall(r"\(NEEDED\).*\[(.*)\]", output_of("readelf", "--dynamic", LIBRARY))
    names = {name.split(".so")[0] for name in needed}
    assert "libc" in names
    assert names <= {"libc", "libdl", "libm", "libpthread", "librt", "ld-linux-x86-64"}


def exported_symbols():
    listing = output_of("nm", "--dynamic", "--defined-only", LIBRARY)
    return {line.split()[-1] for line in listing.splitlines()}


def test_the_library_exports_what_is_listed_and_nothing_else():
    text = re.sub(r"/\*.*?\*/", "", (ROOT / "interpose" / "exports.map").read_text(), flags=re.S)
    listed = re.findall(r"(\S+);", text.partition("global:")[2].partition("local:")[0])
    exported = exported_symbols()
    matches = {pattern: fnmatch.filter(exported, pattern) for pattern in listed}
    assert [pattern for pattern, symbols in matches.items() if not symbols] == []
    assert exported == set().union(*matches.values())


def test_the_library_exports_none_of_the_libraries_inside_it():
    exported = exported_symbols()
    assert not [name for name in exported if re.match("_Unwind_|__cxa_|__gxx_|ZSTD|XXH", name)]
    mangled = {name for name in exported if name.startswith("_Z")}
    operators = {name for name in mangled if re.match("_Z(nw|na|dl|da)", name)}
    theirs = "_ZN(2at4cuda|3c10|3tsl|5torch8autograd|10tensorflow|5Eigen15ThreadPoolTemplIN3tsl)"
    framework_hooks = {name for name in mangled if re.match(theirs, name)}
    # The C++ standard has 8 replaceable forms of new, and 12 of delete.
    assert len(operators) == 20
    assert mangled == operators | framework_hooks


def test_the_library_has_no_exception_runtime_and_never_calls_the_programs_new():
    assert "__cxa_throw" not in output_of("nm", LIBRARY)
    assert not re.findall(r"_Z(?:nw|na|dl|da)\w+", output_of("readelf", "-W", "--relocs", LIBRARY))


def test_without_an_output_folder_the_library_says_so_and_does_nothing(tmp_path):
    script = f"{steps(FILL_BUFFERS)} child fork {{ malloc 0 1 }} reap say done"
    result = execute(ACTOR, script, env={"LD_PRELOAD": LIBRARY}, cwd=tmp_path)
    assert (result.returncode, result.stdout) == (0, "done\n")
    assert result.stderr.count("TRUEPEAK_OUTPUT") == 1
    assert not list(tmp_path.iterdir())


def test_every_call_leaves_errno_as_it_does_without_truepeak(record):
    calls = [
        *(
            f"{function} 0 {size}"
            for function in ["malloc", "realloc", "valloc", "pvalloc"]
            for size in [100, IMPOSSIBLE]
        ),
        *(
            f"{function} 0 {first} {size}"
            for function in [
                "calloc",
                "reallocarray",
                "memalign",
                "aligned_alloc",
                "posix_memalign",
            ]
            for first, size in [(64, 128), (64, IMPOSSIBLE), (24, 48)]
            if first == 64 or function == "posix_memalign"
        ),
        "free 0",
        f"map 1 {IMPOSSIBLE} rw private",
        f"map 1 {PAGE} rw shared_file 0",
        f"map 1 {PAGE} rw private",
        f"protect 1 1 {PAGE} r",
        f"protect 1 0 {PAGE} r",
        f"remap 1 {PAGE} 0",
        f"remap 1 {PAGE} {MIB}",
        f"unmap 1 1 {MIB}",
        f"unmap 1 0 {MIB}",
    ]
    tries = " ".join(f"try {call}" for call in calls)
    # A thread's first events, and those that find its buffer full, take the recorder's slow paths.
    script = f"{tries} thread {{ {tries} }} repeat 9000 {{ try malloc 0 1 try free 0 }}"
    alone = output_of(ACTOR, script).splitlines()
    assert {"ok untouched", "failed ENOMEM", "failed EINVAL", "failed EBADF"} <= set(alone)
    assert record(ACTOR, script).stdout.splitlines() == alone


def test_blocks_keep_their_alignment_and_usable_size(record):
    # The actor checks each block's alignment.
    aligned = [
        f"{function} 0 {1 << shift} {1 << shift}"
        for function in ["memalign", "aligned_alloc", "posix_memalign"]
        for shift in range(3, 22)
    ]
    sized = [f"malloc 0 {size} usable_size 0" for size in (0, 24, 25, 1000)]
    assert record(ACTOR, *sized, *aligned).stdout == output_of(ACTOR, *sized, *aligned)


@pytest.mark.parametrize(
    "command",
    [
        ["operators"],
        ["plugin_host", PROGRAMS / "operators_plugin.so"],
        ["operators_tcmalloc"],
        ["operators_jemalloc"],
    ],
    ids=lambda command: command[0],
)
def test_a_failing_new_calls_the_handler_and_then_throws_or_returns_null(record, command):
    run = record(PROGRAMS / command[0], *command[1:], "failures")
    assert run.stdout.splitlines() == ["bad_alloc after 3", "bad_alloc after 3", "null after 3"] * 4
    assert planted(run.main) == [(0, 5000, 0)]


@pytest.mark.parametrize("program", ["operators_own_new", "operators_library_new"])
def test_a_programs_own_operator_new_is_kept_and_counted_by_what_it_takes(record, program):
    run = record(PROGRAMS / program, "forms")
    sizes = [int(line) for line in run.stdout.split()]
    header_bytes, alignment = 32, 4096
    assert planted(run.main)[:6] == [(0, size + header_bytes, 0) for size in sizes[:6]]
    # The aligned forms are the runtime's, which may round up before it calls aligned_alloc.
    for size, (start, peak, end) in zip(sizes[6:], planted(run.main)[6:], strict=True):
        assert (start, end) == (0, 0)
        assert size <= peak < size + alignment
    assert_is_clean(run.report)


def assert_heap_is_absent(report):
    assert [warning["code"] for warning in report["warnings"]] == ["heap_hidden"]
    (process,) = report["processes"]
    (step,) = process["steps"]
    for series in (report["series"], report["job"]["peaks"], process["peaks"], step["memory"]):
        assert "host.heap" not in series


def test_a_programs_own_malloc_gives_a_warning_and_no_heap_figure(record):
    run = record(PROGRAMS / "actor_own_malloc", steps(f"malloc 0 1000 map 1 {MIB} rw private"))
    assert_heap_is_absent(run.report)
    assert levels(run.main, "host.mapped") == [(0, MIB, MIB)]


def test_an_allocator_preloaded_first_gives_a_warning_and_no_heap_figure(tmp_path):
    env = bare_preload(tmp_path / "run") | {"LD_PRELOAD": f"{PROGRAMS / 'jemalloc.so'}:{LIBRARY}"}
    output_of(ACTOR, steps("malloc 0 1000 free 0"), env=env)
    assert_heap_is_absent(report_of(tmp_path / "run"))


@pytest.mark.parametrize("position", [0, 1, 2])
def test_other_preloaded_libraries_still_find_their_next_function(tmp_path, position):
    libraries = [str(PROGRAMS / f"forwarder_{name}.so") for name in ("first", "second")]
    libraries.insert(position, str(LIBRARY))
    env = bare_preload(tmp_path / "run") | {"LD_PRELOAD": ":".join(libraries)}
    output = output_of(ACTOR, "chdir /", steps("malloc 0 54321 free 0"), env=env)
    assert output.split() == ["first", "second"] * 2
    report = report_of(tmp_path / "run")
    assert planted(report["processes"][0]) == [(0, 54321, 0)]
    assert_is_clean(report)


def test_the_wrapper_keeps_what_is_already_preloaded(record):
    env = {"LD_PRELOAD": PROGRAMS / "forwarder_first.so"}
    run = record(ACTOR, "chdir / exec execv { chdir / }", env=env)
    assert run.stdout.split() == ["first", "first"]


def test_allocations_before_and_after_main_count(record):
    process = record(PROGRAMS / "outside_main").main
    assert levels(process) == [(321, 321, 321)]
    assert process["peaks"]["host.heap"] == 654321


@pytest.mark.parametrize("earlier", ["", FILL_BUFFERS], ids=["quiet-thread", "busy-thread"])
def test_allocations_in_a_threads_destructors_count(record, earlier):
    destructor = f"free 0 {FILL_BUFFERS} malloc 1 7000 free 1 malloc 2 5"
    thread = f"thread {{ {earlier} malloc 0 300 at_thread_exit {{ {destructor} }} }}"
    # glibc keeps the first thread's stack and tables for the next.
    run = record(ACTOR, "thread { }", steps(thread))
    assert planted(run.main) == [(0, 7000, 5)]
    assert_is_clean(run.report)


def test_allocations_in_signal_handlers_count(record):
    run = record(HAZARDS, "signal_handlers")
    ((_, peak, end),) = planted(run.main)
    assert peak in (1000, 1000 + 24)
    assert end == 0
    assert levels(run.main, "host.mapped") == [(0, 2000 * PAGE, 2000 * PAGE)]
    assert_is_clean(run.report)


def assert_saw_the_spike(report):
    (process,) = report["processes"]
    start, peak, end = levels(process)[-1]
    assert (peak - start, end - start) == (HAZARD_SPIKE_BYTES, 0)
    assert_is_clean(report)


@pytest.mark.parametrize("scenario", ["tiny_stack", "smallest_thread", "loader_lock", "cancelled"])
def test_recording_works_in_a_tight_spot(record, scenario):
    assert_saw_the_spike(record(HAZARDS, scenario).report)


@pytest.mark.parametrize("how", ["exit", "_exit"])
def test_exiting_while_other_threads_allocate(record, how):
    busy = " ".join(f"give {n} {{ churn 100 post 0 forever {{ churn 100 }} }}" for n in range(4))
    script = f"workers 4 {steps('malloc 0 1000 free 0')} {busy} repeat 4 {{ await 0 }} exit {how} 5"
    for _ in range(10):
        run = record(ACTOR, script, check=False)
        assert (run.returncode, run.stderr) == (5, "")
        assert planted(run.main) == [(0, 1000, 0)]
        assert run.main["end"] == {"kind": "exit", "code": 5}
        assert_is_clean(run.report)


@pytest.mark.parametrize("events", ["", "churn 100"], ids=["few-events", "many-events"])
def test_thousands_of_short_threads_are_counted_and_cost_no_memory(record, events):
    threads = f"repeat 3000 {{ thread {{ {events} malloc 0 100 }} }}"
    run = record(ACTOR, "thread { }", steps(threads))
    assert planted(run.main) == [(0, 300000, 300000)]
    ((start, _, end),) = levels(run.main, "host.resident")
    assert end - start < 8 * MIB
    assert_is_clean(run.report)


def test_many_threads_at_once(record):
    gives = " ".join(f"give {n} {{ await 0 churn 10000 malloc {n} 1000 }}" for n in range(64))
    joins = " ".join(f"join {n}" for n in range(64))
    run = record(ACTOR, "workers 64", steps(f"{gives} repeat 64 {{ post 0 }} {joins}"))
    assert planted(run.main) == [(0, 64000, 64000)]
    assert_is_clean(run.report)


def test_closing_every_descriptor_stops_nothing_and_frees_the_low_numbers(record):
    run = record(HAZARDS, "closed_descriptors")
    assert run.stdout == "3\n"
    assert_saw_the_spike(run.report)


def test_reusing_every_descriptor_leaves_the_programs_file_intact(tmp_path):
    def allow_256_descriptors():
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, 512))

    env = bare_preload(tmp_path / "run")
    output_of(
        HAZARDS, "reused_descriptors", env=env, cwd=tmp_path, preexec_fn=allow_256_descriptors
    )
    assert (tmp_path / "own").read_bytes() == b"x" * (256 - 3)
    assert_saw_the_spike(report_of(tmp_path / "run"))


@pytest.mark.parametrize(
    ("compiler", "language", "standard"),
    [("cc", "c", "c89"), ("cc", "c", "c17"), ("c++", "c++", "c++11"), ("c++", "c++", "c++20")],
)
def test_the_header_compiles_strictly_and_acts_only_when_recorded(
    record, tmp_path, compiler, language, standard
):
    source = ROOT / "tests" / "programs" / "header_user.c"
    program = tmp_path / "program"
    flags = [f"-std={standard}", "-pedantic-errors", "-Wall", "-Wextra", "-Werror", "-O2"]
    output_of(
        compiler, *flags, f"-I{ROOT / 'include'}", "-x", language, source, "-o", program, "-ldl"
    )

    alone = execute(program, cwd=tmp_path)
    assert (alone.returncode, alone.stdout, alone.stderr) == (0, "done\n", "")
    assert list(tmp_path.iterdir()) == [program]

    run = record(program)
    assert run.stdout == "done\n"
    assert [step["phase"] for step in run.main["steps"]] == ["validation"]
    assert planted(run.main) == [(0, 1000, 0)]
