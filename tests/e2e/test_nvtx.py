"""`--steps nvtx:NAME` makes steps of a program's NVTX ranges."""

import sys

import pytest
from monitor_support import PROGRAMS, message_of

from harness import (
    LIBRARY,
    MIB,
    bare_preload,
    execute,
    figures,
    main_process,
    report_of,
    warning_codes,
)

RANGES = PROGRAMS / "nvtx_ranges"
STEP = ["--steps", "nvtx:step"]
VARIABLE = "NVTX_INJECTION64_PATH"
SHOW_VARIABLE = ["sh", "-c", f"echo ${{{VARIABLE}-unset}}"]


def spikes(process):
    """How many whole MiB each step's heap rose by."""
    return [(step["peak"] - step["start"]) // MIB for step in figures(process)]


def test_every_form_of_range_makes_a_step(record):
    run = record(RANGES, "every_form", options=STEP)
    assert spikes(run.main) == list(range(1, 25))
    steps = run.main["steps"]
    assert {(s["phase"], s["source"], s["partial"]) for s in steps} == {("train", "nvtx", False)}
    assert run.report["warnings"] == []


def test_a_library_may_use_nvtx_while_it_is_loaded(record):
    run = record(RANGES, "every_form", options=STEP, env={"RANGE_AT_LOAD": 1})
    assert (spikes(run.main), run.report["warnings"]) == (list(range(25)), [])


def test_ranges_nest_in_each_thread_and_domain(record):
    run = record(RANGES, "nested", options=STEP)
    assert spikes(run.main) == [7]
    assert run.stdout.strip() == "0 0 1 2 3 3 2 0 0 0 -1 1 0"
    assert run.report["warnings"] == []


def test_overlapping_ranges_are_cut_with_a_warning(record):
    run = record(RANGES, "overlapping", options=STEP)
    assert (spikes(run.main), run.warning_codes) == ([3, 5], {"nvtx_overlap"})


def test_a_forked_child_inherits_no_step(record):
    run = record(RANGES, "forking", options=STEP)
    assert [spikes(process) for process in run.report["processes"]] == [[3], [5]]
    assert run.report["warnings"] == []


def test_wide_names_match_their_utf8_form(record):
    assert spikes(record(RANGES, "beyond_ascii", options=["--steps", "nvtx:é步🐾"]).main) == [1, 2]


def test_explicit_markers_outrank_ranges(record):
    run = record(RANGES, "explicit", options=STEP)
    assert [step["source"] for step in run.main["steps"]] == ["explicit"]
    assert run.report["warnings"] == []


def test_it_works_with_a_bare_preload(tmp_path):
    result = execute(RANGES, "nested", env=bare_preload(tmp_path) | {"TRUEPEAK_STEPS": "nvtx:step"})
    assert result.returncode == 0, result.stderr
    assert spikes(main_process(report_of(tmp_path))) == [7]


def test_launchers_without_ranges_get_no_warning(record):
    launch = f"import os; os.system('{RANGES} nested; true')"
    run = record("bash", "-c", '"$@"; true', "bash", sys.executable, "-c", launch, options=STEP)
    assert (spikes(run.main), run.report["warnings"]) == ([7], [])


@pytest.mark.parametrize(
    ("mode", "hooked", "warnings"),
    [
        ("auto", True, set()),
        ("nvtx:step", False, {"nvtx_range_unseen"}),
        ("nvtx:", True, {"bad_option"}),
    ],
)
def test_python_waits_for_no_framework_if_a_range_is_named(tmp_path, mode, hooked, warnings):
    script = "import sys; print('torch.optim.optimizer' in sys.meta_path[0]._hooks)"
    env = bare_preload(tmp_path) | {"TRUEPEAK_STEPS": mode, "TRUEPEAK_STACKS": "none"}
    assert execute(sys.executable, "-c", script, env=env).stdout == f"{hooked}\n"
    assert warning_codes(report_of(tmp_path)) == warnings


def test_a_name_that_never_comes_gets_a_warning_with_those_that_do(record):
    run = record(RANGES, "nested", options=["--steps", "nvtx:ste"])
    message = message_of(run, "nvtx_range_unseen")
    assert "'ste'" in message
    assert "'epoch', 'loader', 'step', 'steps'" in message
    assert run.main["steps"] == []


def test_a_program_without_ranges_gets_a_warning(record):
    assert record("true", options=STEP).warning_codes == {"nvtx_range_unseen"}


def test_another_tool_keeps_nvtx(record):
    run = record(*SHOW_VARIABLE, options=STEP, env={VARIABLE: "/opt/tool.so"})
    assert run.stdout == "/opt/tool.so\n"
    assert run.warning_codes == {"nvtx_unavailable"}


def test_in_other_modes_nvtx_is_left_alone(record):
    alone = execute(RANGES, "nested").stdout
    assert record(*SHOW_VARIABLE).stdout == "unset\n"
    assert record(RANGES, "nested").stdout == alone
    assert record(RANGES, "nested", env={VARIABLE: LIBRARY}).stdout == alone
