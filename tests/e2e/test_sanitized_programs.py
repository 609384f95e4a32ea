"""A program that is built with a sanitizer runs as it does alone, and is named as unrecorded."""

import pytest

from doctor_support import doctor
from harness import compile_c, execute, python

SOURCE = """
#include <stdio.h>
#include <stdlib.h>
int main(void) {
  const char* preload = getenv("LD_PRELOAD");
  free(malloc(100));
  printf("preloaded: %s\\n", preload != NULL ? preload : "nothing");
  return 7;
}
"""
ALONE = "preloaded: nothing\n"
# With the name that doctor gives. GCC's static runtimes lose theirs when stripped.
BUILDS = {
    "gcc -fsanitize=address": "AddressSanitizer",
    "gcc -fsanitize=thread": "ThreadSanitizer",
    "gcc -fsanitize=leak": "LeakSanitizer",
    "gcc -fsanitize=address -static-libasan": "AddressSanitizer",
    "gcc -fsanitize=thread -static-libtsan -s -no-pie": "a sanitizer",
    "clang -fsanitize=address -s": "AddressSanitizer",
    "clang -fsanitize=address -shared-libsan -rpath {runtimes}": "AddressSanitizer",
    "clang -fsanitize=thread -s": "ThreadSanitizer",
    "clang -fsanitize=memory -s": "MemorySanitizer",
    "clang -fsanitize=leak -s": "LeakSanitizer",
}


def build(folder, command):
    if "{runtimes}" in command:
        command = command.format(runtimes=execute("clang", "-print-runtime-dir").stdout.strip())
    result = execute(*command.split(), "-x", "c", "-", "-o", folder / "checked", input=SOURCE)
    assert result.returncode == 0, result.stderr
    return folder / "checked"


@pytest.fixture(scope="module")
def checked(tmp_path_factory):
    return build(tmp_path_factory.mktemp("sanitized"), "gcc -fsanitize=address")


@pytest.mark.parametrize("command", BUILDS)
def test_as_the_command(record, tmp_path, command):
    program = build(tmp_path, command)

    run = record(program, check=False)

    assert (run.returncode, run.stdout, run.stderr) == (7, ALONE, "")
    assert (run.report["complete"], run.warning_codes) == (False, {"sanitized_binary"})
    found = doctor(program, env={"PATH": tmp_path, "CUDA_VISIBLE_DEVICES": ""})["program"]
    assert found.startswith(f"PROBLEM {program} is built with {BUILDS[command]},")


@pytest.mark.parametrize(
    "start",
    [
        "subprocess.run([path])",
        "subprocess.run([path], env={})",
        "subprocess.run(['/lib64/ld-linux-x86-64.so.2', path])",
        "os.waitpid(os.posix_spawn(path, [path], os.environ), 0)",
        "os.spawnv(os.P_WAIT, path, [path])",
        "os.system(path)",
        "scripts = path + '.1', path + '.2'\n"
        "for script, interpreter in zip(scripts, [path, scripts[0]]):\n"
        "    open(script, 'w').write(f'#!{interpreter}'); os.chmod(script, 0o755)\n"
        "subprocess.run([scripts[1]])",
    ],
)
def test_as_a_child(record, checked, start):
    run = record(*python(f"import os, subprocess; path = {str(checked)!r}; {start}"))

    assert (run.stdout, run.stderr) == (ALONE, "")
    assert (run.report["complete"], run.warning_codes) == (True, {"sanitized_binary"})


@pytest.mark.parametrize(
    "change", ["addchdir_np(&actions, argv[1])", "addfchdir_np(&actions, open(argv[1], 0))"]
)
def test_as_a_child_that_is_spawned_in_another_directory(record, tmp_path, checked, change):
    source = f"""
        #define _GNU_SOURCE
        #include <fcntl.h>
        #include <spawn.h>
        #include <sys/wait.h>
        #include <unistd.h>
        int main(int argc, char** argv) {{
          posix_spawn_file_actions_t actions;
          posix_spawn_file_actions_init(&actions);
          posix_spawn_file_actions_addclose(&actions, 0);
          posix_spawn_file_actions_{change};
          return posix_spawn(NULL, "./checked", &actions, NULL, argv, environ) || wait(NULL) < 0;
        }}"""

    run = record(compile_c(tmp_path / "launcher", source), checked.parent)

    assert (run.stdout, run.stderr, run.warning_codes) == (ALONE, "", {"sanitized_binary"})


@pytest.mark.parametrize("found_by", ["runpath", "rpath", "variable"])
def test_a_plain_program_whose_library_needs_a_sanitized_one(record, tmp_path, found_by):
    folder = tmp_path / "lib"
    linking = ["-Wl,--no-as-needed", f"-L{folder}", f"-Wl,-rpath-link,{folder}"]
    search = {
        "runpath": ["-Wl,--enable-new-dtags,-rpath,$ORIGIN/lib:$ORIGIN"],
        "rpath": ["-Wl,--disable-new-dtags,-rpath,${ORIGIN}/lib"],
    }.get(found_by, [])
    compile_c(folder / "libinner.so", "int inner;", "-shared", "-fPIC", "-fsanitize=leak")
    compile_c(folder / "libouter.so", "int outer;", "-shared", *linking, "-linner", *search)
    compile_c(tmp_path / "plain", SOURCE, *linking, "-louter", *search)
    link = tmp_path / "bin" / "plain"
    link.parent.mkdir()
    link.symlink_to(tmp_path / "plain")

    run = record(link, check=False, env={} if search else {"LD_LIBRARY_PATH": folder})

    assert (run.returncode, run.stdout, run.warning_codes) == (7, ALONE, {"sanitized_binary"})


def test_it_keeps_the_other_preloads(record, tmp_path):
    program = build(tmp_path, "gcc -fsanitize=leak")

    run = record("sh", "-c", f"LD_PRELOAD=$LD_PRELOAD:libm.so.6 {program}; true")

    assert run.stdout == "preloaded: libm.so.6\n"


@pytest.mark.parametrize(
    "start", ["env LD_PRELOAD={}", "env /lib64/ld-linux-x86-64.so.2 --preload {}"]
)
def test_a_runtime_that_is_preloaded_into_a_plain_program(record, start):
    runtime = execute("gcc", "-print-file-name=libasan.so").stdout.strip()

    run = record(*start.format(runtime).split(), "/bin/echo", "ok")

    assert (run.stdout, run.stderr) == ("ok\n", "")
    assert run.warning_codes == {"sanitized_binary"}


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_undefined_behaviour_sanitizer_leaves_malloc_alone_and_is_recorded(
    record, tmp_path, compiler
):
    run = record(build(tmp_path, f"{compiler} -fsanitize=undefined"), check=False)

    assert (run.returncode, run.report["warnings"]) == (7, [])
    assert run.main["peaks"]["host.heap"] >= 100
