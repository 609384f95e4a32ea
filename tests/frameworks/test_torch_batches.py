"""What is read at the calls of a PyTorch model: its batches, and its evaluations."""

import json

import pytest
from framework_support import CPU_ONLY, PYTHON, SCRIPTS, batches_of, printed, processes_by_case

from harness import MIB, execute

SCRIPT = [PYTHON, SCRIPTS / "torch_batches.py"]
FLOAT = 4
MODEL_BYTES = 2 * (64 * 64 + 64) * FLOAT


@pytest.fixture(scope="module")
def run(record_once):
    run = record_once(*SCRIPT, env=CPU_ONLY)
    assert run.warning_codes == set()
    return run


def steps_of(run, case):
    """Each as the first letter of its phase, its spike in MiB, and `?` if it is partial."""
    words = []
    for step in processes_by_case(run)[case]["steps"]:
        tensors = step["memory"]["host.tensors"]
        spike = round((tensors["peak"] - tensors["start"]) / MIB)
        words.append(f"{step['phase'][0]}{spike}{'?' * step['partial']}")
    return " ".join(words)


@pytest.mark.parametrize(
    ("case", "steps"),
    [
        ("epochs", "v1 t2 t3 v4 v5 t6 v7 v8"),
        ("evaluation_with_gradients", "t1 v2 v3 t4"),
        ("evaluation_of_a_compiled_model", "t2 v3 v4 t5"),
        ("evaluation_of_a_model_compiled_in_place", "t2 v3 v4 t5"),
        ("evaluation_of_two_parts", "t1 v2 v3 t1 v2 v3"),
        ("evaluation_amid_accumulation", "t1 v3 v4 t5"),
        ("evaluation_that_fails", "t1 v2 v3?"),
    ],
)
def test_each_batch_of_an_evaluation_is_a_step_of_validation(run, case, steps):
    assert steps_of(run, case) == steps


@pytest.mark.parametrize(
    "case", ["teacher", "its_own_teacher", "trained_in_eval_mode", "adversarial_examples"]
)
def test_eval_mode_inside_a_training_step_does_not_cut_it(run, case):
    assert steps_of(run, case) == "t2 t3 t4"


def test_an_update_after_what_seemed_an_evaluation_keeps_its_number_and_is_partial(run):
    assert steps_of(run, "switch_to_eval_mode") == "t1 t0? t3"


@pytest.mark.parametrize(
    ("case", "batches"),
    [
        ("epochs", [f"{rows}x64" for rows in range(1, 9)]),
        ("containers", ["2x64, image 3x4, boxes 5, ids 6x7"]),
        ("fed_by_another", ["8x64"]),
        ("checkpointed", ["8x64"]),
        ("overriding", ["2x64", "3x64", "4x64", "1x64, lazy 0"]),
        ("after_fx", ["1x64", "2x64"]),
        ("own_steps", ["1x64", "2x64"]),
    ],
)
def test_each_batch_has_its_shapes(run, case, batches):
    assert batches_of(run, processes_by_case(run)[case]) == batches


def test_the_batch_is_inputs_and_another_calls_output_is_not(run):
    assert printed(run)["containers"]["inputs"] == (2 * 64 + 3 * 4 + 5 + 6 * 7 + 1) * FLOAT
    assert printed(run)["fed_by_another"]["inputs"] == 8 * 64 * FLOAT


def test_a_parameter_whose_data_was_swapped_is_a_parameter(run):
    # One model in single precision, and one in double.
    assert printed(run)["swapped_data"]["parameters"] == 3 * MODEL_BYTES


def test_compilers_tracers_pickles_and_tracebacks_see_nothing(run):
    alone = execute(*SCRIPT, "what_pytorch_sees", env=CPU_ONLY)

    assert printed(run)["what_pytorch_sees"] == json.loads(alone.stdout)["what_pytorch_sees"]


def test_steps_by_the_clock_have_batches_too(record):
    run = record(*SCRIPT, "epochs", env=CPU_ONLY, options=["--steps", "every:1h"])

    process = processes_by_case(run)["epochs"]
    assert {step["phase"] for step in process["steps"]} <= {"interval"}
    assert batches_of(run, process) == [f"{rows}x64" for rows in range(1, 9)]
