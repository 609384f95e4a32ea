"""A version of glibc, libunwind or a framework that the recorder does not know: it never crashes
the program, and says what it has to go without."""

import shutil

import pytest

from harness import (
    LIBRARY,
    ROOT,
    bare_preload,
    compile_c,
    execute,
    report_of,
    truepeak,
)

SHARED = ("-w", "-shared", "-fPIC")
GNU = ("-w", "-D_GNU_SOURCE", "-I", ROOT / "include")

REPORT_USAGE = "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE"
REPORT_FAILURE = "_ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE"
SET_EDGE = "_ZN5torch8autograd4impl17set_gradient_edgeERKN2at6TensorENS0_4EdgeE"
EVALUATE = (
    "_ZN5torch8autograd6Engine17evaluate_functionERSt10shared_ptrINS0_9GraphTaskEEPNS0_4NodeERN"
    "S0_11InputBufferERKS2_INS0_10ReadyQueueEE"
)
BFC_ALLOCATE = "_ZN3tsl12BFCAllocator11AllocateRawEmmRKNS_20AllocationAttributesE"
GET_STATE = "_ZN3c1020ThreadLocalDebugInfo7currentEv"
SET_STATE = "_ZN3c1020ThreadLocalDebugInfo22_forceCurrentDebugInfoESt10shared_ptrIS0_E"


def assert_warns_of(report, structure):
    (warning,) = report["warnings"]
    assert warning["code"] == "unknown_layout"
    assert structure in warning["message"]
    assert report["complete"]


def with_library(tmp_path, library_source, program_source, name="libframework.so"):
    library = compile_c(tmp_path / name, library_source, *SHARED, f"-Wl,-soname,{name}")
    linking = ["-x", "none", library, f"-Wl,-rpath,{tmp_path}"]
    return compile_c(tmp_path / "program", program_source, *GNU, *linking)


def test_another_link_map(record, tmp_path):
    # Before any library starts, this lowers l_scope_max, which precedes a pointer to l_scope_mem.
    source = """
        #include <link.h>
        static void change(void) {
          size_t* word = (size_t*)_r_debug.r_map;
          while (word[4] != 4 || word[5] != (size_t)word) ++word;
          word[4] = 3;
        }
        __attribute__((section(".preinit_array"))) void (*early)(void) = change;
        int main(void) {}
    """
    assert_warns_of(record(compile_c(tmp_path / "program", source, *GNU)).report, "link_map")


@pytest.mark.parametrize("row_bytes", [184, 192], ids=["other_fields", "other_size"])
def test_another_libunwind(tmp_path, row_bytes):
    unwinder = f"""
        int _ULx86_64_init_local(void) {{ return 0; }}
        int _ULx86_64_reg_states_iterate(void* cursor, int (*visit)(), void* argument) {{
          char row[{row_bytes}];
          memset(row, 4, sizeof row);
          if (!cursor) dl_iterate_phdr(0, 0);
          return visit(argument, row, sizeof row, 1L, -1L);
        }}
    """
    compile_c(tmp_path / "truepeak" / "libtruepeak-unwind.so", unwinder, *SHARED)
    env = bare_preload(tmp_path / "run") | {"LD_PRELOAD": shutil.copy(LIBRARY, tmp_path)}

    assert execute("sort", "/dev/null", env=env).returncode == 0
    assert_warns_of(report_of(tmp_path / "run"), "libunwind")


def test_another_record_of_a_spawn_action(record, tmp_path):
    # Writes a close, where the recorder expects a change of directory and a pointer to its name.
    library = """
        int posix_spawn_file_actions_addchdir_np(void* actions, const char* folder) {
          return posix_spawn_file_actions_addclose(actions, 9);
        }
    """
    program = """
        #include <spawn.h>
        #include <unistd.h>
        int main(int argc, char** argv) {
          posix_spawn_file_actions_t actions;
          posix_spawn_file_actions_init(&actions);
          posix_spawn_file_actions_addchdir_np(&actions, "/");
          chdir("/bin");
          return posix_spawn(NULL, "./true", &actions, NULL, argv, environ) || wait(NULL) < 0;
        }
    """
    assert_warns_of(record(with_library(tmp_path, library, program)).report, "posix_spawn")


def test_another_edge_of_autograd(record, tmp_path):
    program = f"int main(void) {{ long edge[] = {{1, 0, 0}}; {SET_EDGE}(0, edge); return 0; }}"
    run = record(with_library(tmp_path, f"void {SET_EDGE}() {{}}", program))
    assert_warns_of(run.report, "autograd")


def test_another_annotation_of_tensorflows(record, tmp_path):
    library = f"""
        long words[] = {{1L << 60, 0}};
        void* _ZN3tsl8profiler27ScopedMemoryDebugAnnotation27ThreadMemoryDebugAnnotationEv() {{
          return words;
        }}
        void* {BFC_ALLOCATE}() {{ return words; }}
        long _ZNK3tsl12BFCAllocator13AllocatedSizeEPKv() {{ return 16; }}
    """
    program = f"int main(void) {{ void* self = &self; {BFC_ALLOCATE}(&self, 8L, 16L, 0L); }}"
    run = record(with_library(tmp_path, library, program, "libtensorflow_framework.so.2"))
    assert_warns_of(run.report, "TensorFlow")


@pytest.mark.parametrize(
    "library",
    [
        f"long* {GET_STATE}(long* result) {{ *result = 0; return result; }}",
        f"long state[2]; long* {GET_STATE}() {{ return state; }} void {SET_STATE}() {{}}",
    ],
    ids=["one_word", "by_reference"],
)
def test_another_thread_state_of_pytorchs_is_left_alone(record, tmp_path, library):
    program = f"""
        #include <truepeak.h>
        int main(void) {{
          long words[2] = {{0, 0}};
          truepeak_scope_push("a");
          {GET_STATE}(words);
          printf("%ld %ld", words[0], words[1]);
        }}
    """
    assert record(with_library(tmp_path, library, program)).stdout == "0 0"


def calling(tmp_path, symbol):
    """The command of a program whose plugin calls a function that no library defines."""
    plugin = f"void call() {{ void* any[8] = {{any}}; {symbol}(any, any, any, any, 0L); }}"
    library = compile_c(tmp_path / "libkernels.so", plugin, *SHARED, "-Wl,-z,lazy")
    source = 'int main(int, char** argv) { ((void (*)())dlsym(dlopen(argv[1], 1), "call"))(); }'
    return compile_c(tmp_path / "program", "#include <dlfcn.h>\n" + source), library


@pytest.mark.parametrize(
    "symbol",
    [
        "_ZN2at4cuda24getCurrentCUDABlasHandleEb",
        "_ZN3c109alloc_cpuEm",
        "_ZN3c108free_cpuEPv",
        "_ZN3tsl24AllocatorFactoryRegistry12GetAllocatorEv",
        "_ZN3tsl12BFCAllocator13DeallocateRawEPv",
        BFC_ALLOCATE,
        SET_EDGE,
        EVALUATE,
    ],
)
def test_a_call_that_the_framework_lacks_ends_as_the_loader_would_end_it(tmp_path, symbol):
    command = calling(tmp_path, symbol)
    for result in (execute(*command), truepeak("run", "-o", tmp_path / "run", "--", *command)):
        assert result.returncode == 127
        assert f"undefined symbol: {symbol}" in result.stderr


@pytest.mark.parametrize("symbol", [REPORT_USAGE, REPORT_FAILURE])
def test_a_report_to_a_profiler_that_pytorch_lacks_is_dropped(record, tmp_path, symbol):
    assert record(*calling(tmp_path, symbol)).stderr == ""
