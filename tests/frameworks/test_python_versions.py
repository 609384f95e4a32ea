"""Python's frames are private to each version, so each one is run."""

import pytest

from explain_support import assert_python_stacks_are_the_interpreters_own, holders
from harness import CACHE, ROOT, compile_c
from scope_support import peaks_in_mib

PYTHONS = CACHE / "pythons"
KNOWN = ["3.10", "3.11", "3.12", "3.13", "3.13t", "3.14", "3.14t", "3.15"]


@pytest.mark.parametrize("version", KNOWN)
def test_frames_are_those_that_python_itself_reports(record, version):
    run = record(PYTHONS / version / "bin" / "python", ROOT / "tests/programs/python_stacks.py")

    assert_python_stacks_are_the_interpreters_own(run)


@pytest.mark.parametrize("version", KNOWN)
def test_a_layer_is_found_in_the_frame_that_calls_it(record, version):
    source = """
from ctypes import pythonapi as c
module = "class Block:\\n  def _wrapped_call_impl(self, n): return c.malloc(n)"
exec(compile(module, "/site-packages/torch/nn/modules/module.py", "exec"))
Block()._wrapped_call_impl(50 << 20)
"""
    run = record(PYTHONS / version / "bin" / "python", "-c", source)

    assert holders(run.folder)[0]["label"] == "<string>:5  <module>  Block  forward"


def test_an_older_version_has_native_stacks_and_a_warning(record):
    run = record(PYTHONS / "3.9" / "bin" / "python", "-c", "bytearray(50 << 20)")

    assert run.warning_codes == {"python_stacks_missing"}
    assert holders(run.folder)[0]["binary"].endswith("python3.9")


def test_a_python_that_is_loaded_later_is_found_and_may_be_unloaded(record, tmp_path):
    source = """
        #include <dlfcn.h>
        #include <stdlib.h>
        int main(int argc, char** argv) {
          void* python = dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL);
          ((void (*)(void))dlsym(python, "Py_Initialize"))();
          ((int (*)(char*))dlsym(python, "PyRun_SimpleString"))("\\nbytearray(50 << 20)");
          ((void (*)(void))dlsym(python, "Py_Finalize"))();
          dlclose(python);
          return malloc(1 << 20) == 0;
        }
    """
    home = PYTHONS / "3.12"
    host = compile_c(tmp_path / "host", source)
    run = record(host, home / "lib" / "libpython3.12.so", env={"PYTHONHOME": home})

    assert holders(run.folder)[0]["label"] == "<string>:2  <module>"


@pytest.mark.parametrize("version", KNOWN)
def test_the_scope_is_read_from_the_context(record, version):
    run = record(PYTHONS / version / "bin" / "python", ROOT / "tests/programs/python_scopes.py")

    assert peaks_in_mib(run.main).items() >= {"a": 60, "b": 120, "c": 7}.items()


def test_an_older_version_has_a_scope_for_each_thread(record):
    source = "import truepeak\nwith truepeak.scope('a'): bytes(5 << 20)\nbytes(9 << 20)"
    run = record(PYTHONS / "3.9" / "bin" / "python", "-c", source)

    assert peaks_in_mib(run.main) == {"a": 5, "(none)": 9}
