import pytest
from framework_support import PYTHON, batches_of, step_names, train_steps
from trainer_support import (
    EVERY_PHASE,
    GIB,
    NOT_RECORDED,
    RANK_NOT_RECORDED,
    Cases,
    near,
    train,
    values,
)

from harness import MIB


@pytest.fixture(scope="module")
def cases(once):
    return once("huggingface", lambda folder: Cases(folder, PYTHON, "huggingface_cases.py"))


def test_each_update_and_evaluated_batch_is_a_step_with_its_phase_and_epoch(cases):
    assert cases.steps("phases") == EVERY_PHASE


def test_recording_changes_no_callback_checkpoint_import_or_output(cases):
    assert step_names(cases.process("language_model")) == train_steps(3)
    assert "trainer_state.json" in cases.value("language_model")["checkpoint"]
    cases.assert_is_unchanged_by_recording("language_model")


def test_a_steps_batch_has_its_shapes(cases):
    batches = batches_of(cases.run, cases.process("language_model"))
    assert batches == 3 * ["input_ids 1x3, labels 1x3"]


@pytest.mark.parametrize(
    ("name", "phases"),
    [
        ("dynamic_cache", "prefill decode decode"),
        ("static_cache", "prefill decode decode"),
        ("beam_search", "prefill decode decode"),
        ("generation_that_fails", "prefill decode? prefill"),
        (
            "generation_in_a_plain_loop",
            "prefill decode prefill decode train train prefill decode train",
        ),
        ("generation_in_a_trainer", "train train validation validation prefill decode"),
        ("generation_in_an_explicit_step", "answer"),
    ],
)
def test_generate_has_a_step_for_each_token_unless_it_is_inside_a_step(cases, name, phases):
    steps = cases.process(name)["steps"]
    assert [step["phase"] + "?" * step["partial"] for step in steps] == phases.split()


def test_the_kv_cache_has_its_role(cases):
    # Keys and values, in 2 layers, for 2 prompts, of 64 floats.
    token_bytes = 2 * 2 * 2 * 64 * 4

    assert cases.value("dynamic_cache") == [tokens * token_bytes for tokens in (5, 6, 7)]
    assert cases.value("beam_search") == [3 * tokens * token_bytes for tokens in (5, 6, 7)]
    assert cases.value("own_decoding") == 5 * token_bytes
    # Each layer also counts its tokens in a tensor.
    assert cases.value("static_cache") == pytest.approx(3 * [32 * token_bytes], abs=16)


def test_recording_changes_no_generated_token(cases):
    cases.assert_is_unchanged_by_recording("generation")


def test_accumulated_batches_are_one_step(cases):
    assert cases.steps("accumulation") == train(16, 24, 32)


def test_a_subclass_may_replace_the_prediction_step(cases):
    assert cases.steps("own_prediction_step") == [
        ("validation", None, 24),
        ("validation", None, 32),
    ]


def test_stopping_early_keeps_the_epochs_and_marks_an_unfinished_update(cases):
    expected = [("train", 0, 16), ("train", 1, 16), ("train", 2, 8, "partial")]
    assert cases.steps("stopped_early") == expected


def test_a_resumed_training_goes_on_from_its_epoch(cases):
    assert cases.steps("resumed") == [("train", 0, 8), ("train", 1, 8), ("train", 2, 16)]


def test_an_exception_ends_its_step_as_partial(cases):
    assert cases.steps("raises") == [
        ("train", 0, 8),
        ("train", 0, 16, "partial"),
        ("validation", None, 32),
        ("validation", None, 40, "partial"),
    ]


def test_the_monitor_equals_a_reset_and_read_in_each_step(cases):
    found = cases.value("on_a_gpu")
    *steps, summary = found["history"]

    assert [peak // MIB for peak in found["peaks"]] == [64, 8, 32]
    assert [log["peak_cuda_memory"] * GIB for log in steps] == found["peaks"]
    assert [log["peak_cuda_memory_so_far"] * GIB // MIB for log in steps] == [64, 64, 64]
    assert summary["train_peak_cuda_memory"] * GIB == found["peaks"][0]
    assert cases.output("on_a_gpu").count("has no logger to write to") == 1


def test_integrations_get_the_highest_peak_since_the_last_log(cases):
    found = cases.value("on_the_host")
    logged = found["logged"]
    training, validation, prediction = (
        cases.heap_peaks("on_the_host", phase) for phase in ("train", "validation", "predict")
    )

    assert [step for step, _ in logged["peak_host_memory"]] == [2, 4]
    assert values(logged["peak_host_memory"]) == near([training[0], training[3]])
    assert values(logged["eval_peak_host_memory"]) == near([max(validation)])
    assert [found["train"]["train_peak_host_memory"]] == near([max(training)])
    assert [found["predict"]["test_peak_host_memory"]] == near(prediction)
    assert found["history"][0]["peak_host_memory"] == logged["peak_host_memory"][0][1]
    assert not found["cuda"]
    assert not [name for name in logged if "cuda" in name]
    assert "truepeak:" not in cases.output("on_the_host")


def test_unrecorded_it_logs_nothing_and_says_what_to_do(cases):
    logged = cases.value("on_the_host", side="twin")["logged"]

    assert "loss" in logged
    assert not [name for name in logged if "memory" in name]
    assert cases.output("on_the_host", side="twin").count(NOT_RECORDED) == 1


def test_a_hyperparameter_search_still_optimizes_the_loss(cases):
    found = cases.value("searched")
    assert found["objective"] == found["loss"]


def test_two_ranks_log_the_highest_though_one_also_logs_by_itself(cases):
    assert cases.steps("two_ranks", 0) == [*train(64, 8), ("validation", 0, 24)]
    assert cases.steps("two_ranks", 1) == [*train(16, 32), ("validation", 0, 32)]

    logged = cases.value("two_ranks")
    first, second = (cases.heap_peaks("two_ranks", "train", rank) for rank in (0, 1))
    validation = cases.heap_peaks("two_ranks", "validation", 1)
    assert values(logged["peak_host_memory"]) == near([first[0], second[1]])
    assert values(logged["eval_peak_host_memory"]) == near(validation)


def test_an_unrecorded_rank_stops_the_figures_but_not_the_job(cases):
    name = "one_rank_unrecorded"
    for logged in (cases.value(name), cases.value(name, 1, "twin")):
        assert "train_runtime" in logged
        assert not [name for name in logged if "memory" in name]
    assert cases.output(name).count(RANK_NOT_RECORDED) == 1
