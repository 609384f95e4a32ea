import re

import pytest
from framework_support import CPU_ONLY, ONE_DEVICE, PYTHON, batches_of, step_names, train_steps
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

from harness import MIB, WORKLOADS

PHASES = ("train", "validation", "test")


@pytest.fixture(scope="module")
def cases(once):
    return once("lightning", lambda folder: Cases(folder, PYTHON, "lightning_cases.py"))


def test_an_unmodified_fit_has_its_batches_and_its_sanity_check_apart(record):
    run = record(PYTHON, WORKLOADS / "lightning_fit.py", env=CPU_ONLY, quiet=False)

    counts = {"sanity": 1, "train": 4, "validation": 2, "test": 2}
    assert step_names(run.main) == [(phase, i) for phase in counts for i in range(counts[phase])]
    assert run.warning_codes == set()
    assert re.search(r"live at the peak\n(.*\n)?.* lightning_fit.py:25 ", run.stderr)


def test_a_step_is_described_by_its_batch_with_the_labels(cases):
    assert batches_of(cases.run, cases.process("images_and_labels"))[0] == "3x4, 3"


@pytest.mark.parametrize("name", ["phases", "old_name"])
def test_each_batch_is_a_step_with_its_phase_and_epoch(cases, name):
    assert cases.steps(name) == [("sanity", None, 24), *EVERY_PHASE]


def test_recording_changes_no_callback_checkpoint_import_or_output(cases):
    cases.assert_is_unchanged_by_recording("phases")


@pytest.mark.parametrize("name", ["accumulation", "two_optimizers", "skipped", "fetches_by_itself"])
def test_only_batches_that_ran_are_steps(cases, name):
    assert cases.steps(name) == train(8, 16, 24)


def test_a_batch_whose_update_the_scaler_skips_is_still_one_step(cases):
    assert cases.value("overflows") == 2, "the scale is halved once"
    assert cases.steps("overflows") == train(8, 16, 24)


def test_a_compiled_module_has_its_steps_and_no_more_graphs(cases):
    assert step_names(cases.process("compiled")) == train_steps(3)
    assert cases.value("compiled") == cases.value("compiled", side="twin") > 0


def test_early_stopping_leaves_whole_steps(cases):
    assert cases.steps("stopped_early") == [("train", 0, 8), ("train", 1, 8)]


def test_an_exception_ends_its_step_as_partial(cases):
    assert cases.steps("raises") == [*train(8), ("train", 0, 16, "partial"), ("test", None, 32)]


def test_the_tuners_trials_are_not_training(cases):
    trials = [("tuning", None, 32), ("tuning", None, 64, "partial")]
    assert cases.steps("tuned") == [*trials, *train(16)]


def test_the_monitor_equals_a_reset_and_read_in_each_batch(cases):
    found = cases.value("on_a_gpu")
    names = [f"{phase}_cuda_memory" for phase in PHASES]
    logged = [(name, value) for name in names for value in values(found["logged"][name])]

    assert [peak // MIB for peak in found["peaks"]] == [64, 8, 32, 128, 16, 24, 4]
    assert [value * GIB for _, value in logged] == found["peaks"]
    shown = zip(logged, found["bar"], strict=True)
    assert [(name, bar[name]) for (name, _), bar in shown] == logged


def test_an_epoch_has_its_peak_and_the_devices_memory(cases):
    found = cases.value("on_a_gpu")
    logged, total = found["logged"], ONE_DEVICE["CUDASIM_DEVICE_BYTES"]
    taken = cases.process("on_a_gpu")["steps"][4]["memory"]["cuda0.driver"]["end"]

    assert logged["avg. peak memory (MB)"] == [[0, max(found["peaks"]) / 1e6]]
    assert logged["avg. free memory (MB)"] == [[0, (total - taken) / 1e6]]
    assert logged["total memory (MB)"] == [[0, total / 1e6]]
    steps = cases.process("on_a_gpu")["steps"][:5]
    assert values(logged["epoch time (s)"])[0] >= (steps[-1]["end_ns"] - steps[0]["start_ns"]) / 1e9
    assert f"total memory (MB) {total / 1e6:.2f}, epoch time (s) " in cases.output("on_a_gpu")


def test_the_programs_peak_statistics_are_kept(cases):
    assert cases.value("keeps_the_statistics") == 512 * MIB


def test_without_a_gpu_it_logs_the_hosts_peaks(cases):
    logged = cases.value("on_the_host")

    for phase in PHASES:
        steps, peaks = zip(*logged[f"{phase}_host_memory"], strict=True)
        assert list(peaks) == near(cases.heap_peaks("on_the_host", phase))
        assert list(steps) == list(range(len(steps)))
    of_epochs = cases.heap_peaks("on_the_host", "validation")[1:4:2]
    assert values(logged["avg. peak memory (MB)"]) == near(of_epochs, unit=1e6)
    assert not [name for name in logged if "cuda" in name]
    assert re.search(r"train_host_memory[=:]\s*0\.0", cases.output("on_the_host"))
    assert "truepeak:" not in cases.output("on_the_host")


def test_no_spike_is_lost_between_two_logs(cases):
    peaks = cases.heap_peaks("logs_seldom", "train")
    steps, logged = zip(*cases.value("logs_seldom")["train_host_memory"], strict=True)

    assert steps == (1, 3, 4)
    assert list(logged) == near([peaks[0], peaks[6], peaks[8]])


def test_the_last_logged_point_still_has_the_spike(cases):
    logged = cases.value("on_a_gpu")["logged"]

    assert [value * GIB // MIB for value in values(logged["train_cuda_memory_so_far"])] == [64] * 3
    assert values(logged["validation_cuda_memory_so_far"])[-1] * GIB // MIB == 128


def test_it_works_under_the_old_name_and_asks_for_a_logger(cases):
    name = "under_the_old_name"
    assert [cases.value(name)] == near(cases.heap_peaks(name, "train")[-1:])
    assert cases.output(name).count("has no logger to write to. Pass one") == 1
    assert "Epoch 0" not in cases.output(name)


def test_unrecorded_it_logs_nothing_and_says_what_to_do(cases):
    assert cases.value("on_the_host", side="twin") == {}
    assert cases.output("on_the_host", side="twin").count(NOT_RECORDED) == 1


def test_a_tpus_counters_need_no_recording_and_are_marked_as_sampled(cases):
    name = "on_a_pretended_tpu"
    logged = cases.value(name, side="twin")

    # The second batch sets no record, so only its ends are seen.
    assert values(logged["train_tpu_memory_sampled"]) == [64 * MIB / GIB, 4 * MIB / GIB]
    assert values(logged["avg. peak memory (MB)"]) == [64 * MIB / 1e6]
    assert values(logged["avg. free memory (MB)"]) == [(GIB - 4 * MIB) / 1e6]
    assert values(logged["total memory (MB)"]) == [GIB / 1e6]
    assert "Epoch 0 (sampled): " in cases.output(name, side="twin")


def test_two_ranks_with_uneven_batches_log_the_highest_and_the_mean(cases):
    assert cases.steps("two_ranks", 0) == [*train(64, 8), ("validation", 0, 24)]
    assert cases.steps("two_ranks", 1) == [
        *train(16, 32),
        *(("validation", 0, n) for n in (8, 40, 48)),
    ]

    logged = cases.value("two_ranks")
    train0, train1 = (cases.heap_peaks("two_ranks", "train", rank) for rank in (0, 1))
    valid0, valid1 = (cases.heap_peaks("two_ranks", "validation", rank) for rank in (0, 1))
    assert values(logged["train_host_memory"]) == near([train0[0], train1[1]])
    assert values(logged["validation_host_memory"]) == near([valid0[0], *valid1[1:]])
    assert values(logged["avg. peak memory (MB)"]) == near([(train0[0] + valid1[2]) / 2], unit=1e6)


def test_an_unrecorded_rank_stops_the_figures_but_not_the_job(cases):
    name = "one_rank_unrecorded"
    assert cases.value(name) == cases.value(name, 1, "twin") == {}
    assert cases.output(name).count(RANK_NOT_RECORDED) == 1


def test_no_rank_waits_for_one_that_has_no_batch(cases):
    name = "one_rank_without_batches"
    assert values(cases.value(name)["test_host_memory"]) == near(cases.heap_peaks(name, "test"))
    assert cases.value(name, 1) == {}
    assert "peaks of rank 0 alone" in cases.output(name)
