"""With the tests' own interpreter. tests/frameworks has every other version."""

import os
import shutil
import sys
import sysconfig

from explain_support import assert_python_stacks_are_the_interpreters_own, holders
from harness import MIB, ROOT, compile_c, execute, python

SCRIPTS = ROOT / "tests" / "programs"


def test_frames_are_those_that_python_itself_reports(record):
    run = record(sys.executable, SCRIPTS / "python_stacks.py")

    assert_python_stacks_are_the_interpreters_own(run)


def test_an_isolated_interpreter_has_stacks_too(record):
    run = record(*python("x = 1\nblock = bytearray(50 << 20)", "-I", "-S"))

    assert holders(run.folder)[0]["label"] == "<string>:2  <module>"


def test_the_users_line_stands_for_a_librarys_unless_that_is_asked_for(record, tmp_path):
    script = tmp_path / "train.py"
    script.write_text("import copy\nblock = bytearray(1 << 20)\nbig = copy.copy(block * 50)\n")
    run = record(sys.executable, script)

    own = holders(run.folder)[0]
    assert (own["label"], own["count"]) == ("train.py:3  <module>", 2)
    assert own["source"] == "big = copy.copy(block * 50)"
    unfolded = holders(run.folder, "--library-frames")[:2]
    library = os.path.join(sysconfig.get_path("stdlib"), "copy.py")
    assert {holder["file"] for holder in unfolded} == {str(script), library}


def test_a_copy_of_the_run_keeps_its_lines_when_the_script_is_gone(record, tmp_path):
    script = tmp_path / "train.py"
    script.write_text("\n\nblock = bytearray(50 << 20)\n")
    copy = shutil.copytree(record(sys.executable, script).folder, tmp_path / "copy")
    script.unlink()

    first = holders(copy)[0]
    assert (first["line"], first["source"]) == (3, "block = bytearray(50 << 20)")


def test_a_script_that_was_edited_is_not_quoted(record, tmp_path):
    script = tmp_path / "train.py"
    script.write_text("block = bytearray(50 << 20)\n")
    run = record(sys.executable, script)
    next(run.folder.glob("*.symbols")).unlink()
    assert holders(run.folder)[0]["source"] == "block = bytearray(50 << 20)"

    script.write_text("import os\nblock = bytearray(50 << 20)\n")

    first = holders(run.folder)[0]
    assert (first["label"], first["source"]) == ("train.py:1  <module>", None)


def test_a_script_that_was_edited_while_it_ran_is_not_quoted(record, tmp_path):
    (tmp_path / "train.py").write_text("import time, model\ntime.sleep(0.05)\nmodel.edit()")
    (tmp_path / "model.py").write_text(
        "def edit():\n  with open(__file__, 'w') as f: f.write('a\\nb\\nc')\n  bytes(50 << 20)"
    )
    run = record(sys.executable, "-B", tmp_path / "train.py")

    first = holders(run.folder)[0]
    assert (first["label"], first["source"]) == ("model.py:3  edit", None)


def test_generated_code_and_launchers_are_not_the_users(record, tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin" / "tool").write_text("import copy\ncopy.copy(bytearray(1) * (50 << 20))")
    (tmp_path / "train.py").write_text("eval('bytes(50 << 20)')")

    launched = holders(record(sys.executable, tmp_path / "bin" / "tool").folder)[:2]
    assert {holder["label"].split(":")[0] for holder in launched} == {"tool", "copy.py"}
    generated = holders(record(sys.executable, tmp_path / "train.py").folder)[0]
    assert generated["label"] == "train.py:1  <module>"


def test_a_dataclass_is_blamed_on_the_line_that_makes_it(record, tmp_path):
    source = """import dataclasses, functools
@dataclasses.dataclass
class Batch:
    data: bytes = dataclasses.field(default_factory=functools.partial(bytes, 50 << 20))
batch = Batch()"""
    (tmp_path / "train.py").write_text(source)

    run = record(sys.executable, tmp_path / "train.py", "-c", "config.yaml")
    assert holders(run.folder)[0]["label"] == "train.py:5  <module>"
    # 3.10 has no qualified names, by which a generated function is told from those of -c.
    inline = holders(record(*python(source)).folder)[0]
    assert inline["line"] == (5 if sys.version_info >= (3, 11) else 3)


def test_a_package_in_a_target_folder_is_not_the_users_though_its_neighbour_is(record, tmp_path):
    target = tmp_path / "deps"
    for folder in ("tables", "tables-1.0.dist-info"):
        (target / folder).mkdir(parents=True)
    native = "#include <stdlib.h>\nvoid* make(void) { return malloc(30 << 20); }"
    (target / "tables" / "native.c").write_text(native)
    library = target / "tables" / "native.so"
    built = execute("gcc", "-g", "-shared", "-fPIC", library.with_suffix(".c"), "-o", library)
    assert built.returncode == 0, built.stderr
    (target / "tables" / "__init__.py").write_text("def make(): return bytes(50 << 20)")
    (target / "tables-1.0.dist-info" / "RECORD").write_text(
        "tables/__init__.py,sha256=abc,34\r\ntables/native.so,sha256=abc,15000\r\n"
    )
    (target / "train.py").write_text(
        f"import ctypes, tables\nkept = tables.make()\nctypes.CDLL('{library}').make()"
    )
    run = record(sys.executable, target / "train.py")
    shutil.rmtree(target)

    labels = [holder["label"] for holder in holders(run.folder)[:2]]
    assert labels == ["train.py:2  <module>", "train.py:3  <module>"]


def test_a_very_deep_stack_keeps_its_inner_end(record):
    source = "def f(n): return f(n - 1) if n else g()\ndef g(): return bytearray(50 << 20)\nf(900)"
    run = record(*python(source))

    labels = [frame["label"] for frame in holders(run.folder, "--by", "stack")[0]["stack"]]
    assert (labels[0], labels[-2:]) == ("...", ["<string>:1 f", "<string>:2 g"])


def test_python_scopes_label_their_own_thread(record):
    run = record(
        *python("""
            import threading, truepeak
            kept = []
            with truepeak.scope("model-a"):
                kept.append(bytes(30 << 20))
                thread = threading.Thread(target=lambda: kept.append(bytes(20 << 20)))
                thread.start()
                thread.join()
        """)
    )

    found = holders(run.folder, "--by", "scope")[:2]
    assert [(h["label"], h["bytes"] // MIB) for h in found] == [
        ("model-a", 30),
        ("(unknown)", 20),
    ]


def test_daemon_threads_may_allocate_while_python_exits(record, tmp_path):
    source = "#include <stdlib.h>\nvoid churn(void) { for (;;) free(malloc(100000)); }"
    library = compile_c(tmp_path / "churn.so", source, "-shared", "-fPIC", "-fno-builtin")

    runs = [record(sys.executable, SCRIPTS / "python_daemons.py", library) for _ in range(10)]

    assert [run.stderr for run in runs] == [""] * 10
