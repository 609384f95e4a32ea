"""The Python package, and how it gets into an interpreter. No framework is needed here."""

import pytest

from harness import MIB, ROOT, execute, figures, python

PACKAGE = {"PYTHONPATH": ROOT / "python"}


def test_markers_give_steps_with_phases_and_epochs(record):
    run = record(
        *python("""
            import truepeak
            for phase, epoch, mib in [("train", 0, 16), ("validation", 0, 48), ("train", 1, 32)]:
                with truepeak.step(phase, epoch=epoch):
                    bytearray(mib << 20)
        """)
    )

    assert [(s["phase"], s["index"], s["epoch"], s["source"]) for s in run.main["steps"]] == [
        ("train", 0, 0, "explicit"),
        ("validation", 0, 0, "explicit"),
        ("train", 1, 1, "explicit"),
    ]
    assert [(heap["peak"] - heap["end"]) / MIB for heap in figures(run.main)] == pytest.approx(
        [16, 48, 32], abs=0.1
    )


def test_an_exception_cuts_the_step_short_and_reaches_the_program(record):
    run = record(
        *python("""
            import truepeak
            try:
                with truepeak.step():
                    raise KeyError("mine")
            except KeyError as error:
                print(error)
        """)
    )

    assert run.stdout == "'mine'\n"
    assert [step["partial"] for step in run.main["steps"]] == [True]


def test_the_package_does_nothing_in_a_process_that_is_not_recorded(record):
    command = python("""
        import truepeak
        with truepeak.step("train"), truepeak.scope("a"):
            print(truepeak.is_recording())
    """)

    assert execute(*command, env=PACKAGE).stdout == "False\n"
    assert record(*command).stdout == "True\n"


@pytest.mark.parametrize(
    ("call", "error"),
    [
        ("step(3)", "TypeError: phase must be a string, not int"),
        ("step(epoch=-1)", "ValueError: epoch must not be negative, but is -1"),
        ("scope(None)", "TypeError: name must be a string, not NoneType"),
    ],
)
def test_a_wrong_argument_is_named(call, error):
    result = execute(*python(f"import truepeak\nwith truepeak.{call}: pass"), env=PACKAGE)

    assert result.stderr.splitlines()[-1] == error


@pytest.mark.parametrize("has_its_own", [False, True])
def test_the_program_keeps_its_paths_and_its_sitecustomize(record, tmp_path, has_its_own):
    (tmp_path / "sitecustomize.py").write_text("print('customized')")
    env = {"PYTHONPATH": tmp_path} if has_its_own else {}
    command = python("""
        import os, sys
        print(sys.path, os.environ.get("PYTHONPATH"), sys.modules.get("sitecustomize"))
    """)

    run = record(*command, env=env)

    assert run.stdout == execute(*command, env=env).stdout
    assert run.stdout.startswith("customized") == has_its_own
    assert run.stderr == ""


def test_a_step_that_another_has_ended_does_not_end_that_one(record):
    run = record(
        *python("""
            import asyncio, truepeak
            @truepeak.step("serve")
            async def handle(turns, mib):
                for _ in range(turns):
                    await asyncio.sleep(0)
                bytes(mib << 20)
            async def main():
                await asyncio.gather(handle(1, 0), handle(2, 64))
            asyncio.run(main())
        """)
    )

    assert [heap["peak"] >= 64 * MIB for heap in figures(run.main)] == [False, True]
    assert run.warning_codes == {"steps_overlap"}


def test_a_child_interpreter_gets_the_package_too(record):
    child = "import truepeak\nwith truepeak.step('child'): pass"
    run = record(
        *python(
            f"import subprocess, sys; subprocess.run([sys.executable, '-c', {child!r}], env={{}})"
        )
    )

    assert [step["phase"] for step in run.main["steps"]] == ["child"]


@pytest.mark.parametrize("flag", ["-I", "-E", "-S"])
def test_an_isolated_interpreter_is_still_measured(record, flag):
    run = record(*python("bytearray(64 << 20)", flag))

    assert run.main["peaks"]["host.heap"] >= 64 * MIB
    assert run.stderr == ""


def test_a_framework_that_has_changed_gives_a_warning_and_runs_on(record, tmp_path):
    package = tmp_path / "keras" / "src" / "callbacks"
    package.mkdir(parents=True)
    (tmp_path / "keras" / "__init__.py").touch()
    (package / "callback_list.py").write_text("VALUE = 7")

    run = record(
        *python("from keras.src.callbacks.callback_list import VALUE; print(VALUE)"),
        env={"PYTHONPATH": tmp_path},
    )

    assert (run.stdout, run.stderr) == ("7\n", "")
    assert "step_hook_failed" in run.warning_codes
