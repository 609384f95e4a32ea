from framework_support import (
    CPU_ONLY,
    PYTHON,
    SCRIPTS,
    processes_by_case,
    python_path,
    step_names,
    train_steps,
)

from harness import MIB, ROOT, WORKLOADS, execute, figures

LOOPS = [PYTHON, SCRIPTS / "jax_loops.py"]
MARK = 256 * MIB

THREE_ITERATIONS = [
    "jitted",
    "not_jitted",
    "jitted_anew_each_time",
    "momentum_among_helpers",
    "compiled_ahead",
    "mapped_over_devices",
    "per_example",
    "traced_ahead",
    "nested",
    "accumulation",
    "accumulation_not_jitted",
    "accumulation_by_scan",
    "accumulation_in_mixed_precision",
    "frozen_twin",
    "two_models",
    "static_switch",
    "switch_by_none",
    "gradient_in_a_gradient",
    "gradients_of_the_input",
    "single_array",
    "numpy_in_place",
    "checking_leaks",
]


def iterations_of(process):
    """For each step, the iterations in which it began and ended, counting from 1."""
    return [(heap["start"] // MARK, heap["end"] // MARK) for heap in figures(process)]


def test_each_iteration_of_a_loop_is_one_step_and_nothing_else_is(record):
    without = ["inference", "scan_outside_jit"]
    cases = [*THREE_ITERATIONS, *without, "explicit"]
    processes = processes_by_case(
        record(*LOOPS, *cases, env=CPU_ONLY, options=["--stacks", "none"])
    )

    assert {case: iterations_of(process) for case, process in processes.items()} == {
        **{case: [(1, 1), (1, 2), (2, 3)] for case in THREE_ITERATIONS},
        **{case: [] for case in without},
        "explicit": [(1, 1), (2, 2), (3, 3)],
    }
    assert {
        (step["phase"], step["source"], step["asynchronous"], step["partial"])
        for case in THREE_ITERATIONS
        for step in processes[case]["steps"]
    } == {("train", "optimizer", True, False)}
    assert {step["source"] for step in processes["explicit"]["steps"]} == {"explicit"}


def test_with_sync_steps_each_step_of_the_workload_has_its_activations(record_once):
    run = record_once(PYTHON, WORKLOADS / "jax_loop.py", env=CPU_ONLY, options=["--sync-steps"])

    assert step_names(run.main) == train_steps(5)
    assert not any(step["asynchronous"] for step in run.main["steps"])
    assert run.warning_codes == set()
    for heap in figures(run.main):
        assert heap["peak"] - max(heap["start"], heap["end"]) >= 64 * MIB


def test_the_program_sees_the_same_functions_and_keeps_fast_dispatch(record):
    plain = execute(*LOOPS, "describe", env=CPU_ONLY | python_path(ROOT / "python"))
    run = record(*LOOPS, "describe", env=CPU_ONLY)

    assert step_names(processes_by_case(run)["describe"]) == train_steps(5)
    assert "slow calls:" in plain.stdout
    assert run.stdout == plain.stdout


def test_ctrl_c_while_waiting_for_a_step_reaches_the_program(record):
    run = record(*LOOPS, "interrupted", env=CPU_ONLY, options=["--sync-steps"])

    assert "interrupted in iteration 1" in run.stderr


def test_steps_can_be_turned_off(record):
    run = record(*LOOPS, "jitted", env=CPU_ONLY, options=["--steps", "none"])

    assert processes_by_case(run)["jitted"]["steps"] == []
