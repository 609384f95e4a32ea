import shutil

import pytest

from explain_support import explain, holders, line_with, sizes_by_label, the_holder_of
from harness import (
    KIB,
    LIBRARY,
    MIB,
    ROOT,
    bare_preload,
    compile_c,
    execute,
    report_of,
    truepeak,
    warning_codes,
)

SOURCE = ROOT / "tests" / "programs" / "call_chains.c"


def build(path, *flags, source=SOURCE):
    result = execute("gcc", source, "-o", path, "-pthread", f"-I{ROOT}/include", *flags)
    assert result.returncode == 0, result.stderr
    return path


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return build(tmp_path_factory.mktemp("built") / "call_chains", "-O2", "-g")


def functions(holder):
    return [frame["function"] or frame["label"] for frame in holder["stack"]]


@pytest.mark.parametrize("flags", ["-O0", "-O2", "-O2 -fno-omit-frame-pointer", "-O2 -no-pie"])
def test_a_stack_is_the_chain_of_calls(record, tmp_path, flags):
    run = record(build(tmp_path / "call_chains", "-g", *flags.split()))

    found = holders(run.folder, "--by", "stack")
    chains = {size: functions(the_holder_of(size * MIB, found)) for size in range(1, 7)}
    assert chains == {
        1: ["main", "middle", "leaf"],
        2: ["main", "realigned", "middle", "leaf"],
        3: ["main", "large_frame", "middle", "leaf"],
        4: ["in_thread", "middle", "leaf"],
        5: ["...", "in_handler", "middle", "leaf"],
        6: ["main", "grow"],
    }
    lines = [line_with(f"// in {name}", SOURCE.read_text()) for name in chains[1]]
    assert [frame["line"] for frame in the_holder_of(MIB, found)["stack"]] == lines


def test_a_stack_ends_where_its_tables_are_wrong_or_missing(record, program):
    found = holders(record(program).folder, "--by", "stack")

    for size in (8, 9, 10):
        chain = functions(the_holder_of(size * MIB, found))
        assert (chain[0], chain[-1]) == ("...", "leaf")


def test_a_mapping_has_a_stack(record, program):
    run = record(program)

    (mapping,) = [
        h for h in holders(run.folder, "--series", "host.mapped") if h["function"] == "map"
    ]
    assert (mapping["bytes"], mapping["count"]) == (9 * MIB, 1)


@pytest.mark.parametrize(
    ("mode", "with_stacks"), [("none", 0), ("large", 64 * KIB), ("all", 128 * KIB - 1)]
)
def test_the_mode_decides_which_blocks_have_stacks_and_not_the_peak(
    record, program, mode, with_stacks
):
    run = record(program, "sizes", options=["--stacks", mode])
    plain = record(program, "sizes", env={"TRUEPEAK_STACKS": "none"})

    answer = explain(run.folder)
    assert sum(h["bytes"] for h in answer["holders"] if h["function"] == "leaf") == with_stacks
    assert answer["bytes"] == plain.main["peaks"]["host.heap"]


def test_a_wrong_mode_is_refused_or_without_the_wrapper_reported(program, tmp_path):
    refused = truepeak("run", "--stacks", "some", "--", program, cwd=tmp_path)
    execute(program, env=bare_preload(tmp_path / "run") | {"TRUEPEAK_STACKS": "some"})

    assert refused.returncode == 2 and "none,large,all" in refused.stderr
    assert warning_codes(report_of(tmp_path / "run")) == {"bad_option"}
    assert holders(tmp_path / "run")[0]["function"] == "leaf"


def test_a_stack_is_stored_once(record, program):
    def definitions(repeats):
        kinds = {"text", "code_file", "call", "call_path"}
        return sum(
            bool(kinds & event.keys()) for event in record(program, "repeat", repeats).events
        )

    assert definitions(5000) == definitions(1) > 0


def test_a_forked_child_has_the_stacks_that_its_parent_had_stored(record, program):
    run = record(program, "fork")
    child = max(process["pid"] for process in run.report["processes"])

    (holder,) = holders(run.folder, "--pid", child, "--by", "stack")
    assert (holder["bytes"], functions(holder)) == (2 * MIB, ["main", "middle", "leaf"])


def test_scopes_nest(record, program):
    sizes = sizes_by_label(record(program, "scopes").folder, "--by", "scope")

    assert (sizes["server/model-a"], sizes["server"]) == (3 * MIB, 2 * MIB)
    assert MIB <= sizes["outside any scope"] < MIB + 100 * KIB


def test_a_library_at_the_address_of_an_unloaded_one_has_its_own_name(record, program, tmp_path):
    source = "#include <stdlib.h>\nvoid* entry(void) { return malloc(%d << 20); }"
    plugins = [
        compile_c(tmp_path / f"lib{size}.so", source % size, "-shared", "-fPIC") for size in (3, 4)
    ]

    found = holders(record(program, "plugins", *plugins).folder, "--by", "stack")

    innermost = [the_holder_of(size * MIB, found)["stack"][-1]["label"] for size in (3, 4)]
    assert innermost == ["lib3.so entry", "lib4.so entry"]


def test_inlined_library_code_folds_into_the_users_line(record, tmp_path):
    source = tmp_path / "model.cc"
    source.write_text(
        "#include <vector>\n"
        "namespace net { template <typename T> struct Layer {\n"
        "  __attribute__((noinline)) void operator()(int n) { weights = std::vector<T>(n); }\n"
        "  std::vector<T> weights; }; }\n"
        "int main(int n, char**) { net::Layer<char> l; l(n << 20); return l.weights[5]; }\n"
    )
    run = record(build(tmp_path / "model", "-O2", "-g", "-lstdc++", source=source))

    first = holders(run.folder)[0]
    assert first["label"] == "model.cc:3  net::Layer::operator()"
    assert first["source"].endswith("weights = std::vector<T>(n); }")


def test_a_copy_of_the_run_keeps_its_names_when_the_program_is_gone(record, tmp_path):
    (tmp_path / "gone").mkdir()
    source = shutil.copy(SOURCE, tmp_path / "gone")
    run = record(build(tmp_path / "gone" / "program", "-g", source=source))
    copy = shutil.copytree(run.folder, tmp_path / "copy")
    shutil.rmtree(tmp_path / "gone")

    first = holders(copy)[0]
    assert (first["function"], first["source"]) == ("leaf", "kept = malloc(size);  // in leaf")


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_a_program_that_was_rebuilt_does_not_lend_its_names(tmp_path, build_id):
    flag = f"-Wl,--build-id={build_id}"
    execute(build(tmp_path / "program", flag), "scopes", env=bare_preload(tmp_path / "run"))
    assert holders(tmp_path / "run")[0]["label"] == "program  leaf"

    build(tmp_path / "program", flag, "-Dleaf=other")

    assert holders(tmp_path / "run")[0]["label"].startswith("program  0x")


def test_a_damaged_symbols_file_is_a_warning(record, program):
    run = record(program)
    symbols = next(run.folder.glob("*.symbols"))
    symbols.write_bytes(symbols.read_bytes()[:-9])

    answer = explain(run.folder)
    assert warning_codes(answer) == {"corrupt_symbols"}
    assert answer["holders"][0]["function"] == "leaf"


def test_the_unwinder_takes_no_library_name_of_the_programs(record, tmp_path):
    source = """
        #include <dlfcn.h>
        int main(void) {
          return dlopen("libunwind.so.8", RTLD_NOW | RTLD_NOLOAD) != 0 ||
                 dlopen("liblzma.so.5", RTLD_NOW | RTLD_NOLOAD) != 0 ||
                 dlsym(RTLD_DEFAULT, "_Unwind_RaiseException") != 0;
        }
    """
    program = compile_c(tmp_path / "probe", source, "-D_GNU_SOURCE")

    assert record(program, check=False).returncode == 0


def test_a_stack_is_taken_while_another_thread_holds_the_loaders_lock(record, tmp_path):
    source = """
        #include <link.h>
        #include <pthread.h>
        #include <stdlib.h>
        static void* work(void* unused) { return malloc(5 << 20); }
        static int visit(struct dl_phdr_info* object, size_t size, void* unused) {
          pthread_t thread;
          pthread_create(&thread, 0, work, 0);
          return pthread_join(thread, 0) == 0;
        }
        int main(void) { return dl_iterate_phdr(visit, 0) != 1; }
    """
    run = record(compile_c(tmp_path / "locked", source, "-D_GNU_SOURCE", "-pthread"))

    assert holders(run.folder)[0]["label"] == "locked  work"


def test_a_recorder_without_its_unwinder_says_so_and_still_counts(program, tmp_path):
    alone = shutil.copy(LIBRARY, tmp_path)
    result = execute(program, "scopes", env=bare_preload(tmp_path / "run") | {"LD_PRELOAD": alone})

    answer = explain(tmp_path / "run", "--by", "scope")
    assert result.returncode == 0
    assert "native_stacks_missing" in warning_codes(answer)
    assert answer["holders"][0]["bytes"] == 3 * MIB
