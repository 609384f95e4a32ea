import pytest
from framework_support import COMPOSER, OLD_TORCH_PYTHON
from trainer_support import EVERY_PHASE, NOT_RECORDED, RANK_NOT_RECORDED, Cases, near, train

from harness import MIB

GB = 1e9
HOST_NAMES = {"memory/current_host_mem", "memory/peak_host_mem", "memory/peak_host_mem_so_far"}
OWN_NAMES = HOST_NAMES | {f"memory/peak_{kind}_mem_so_far" for kind in ("allocated", "reserved")}


@pytest.fixture(scope="module")
def cases(once):
    def run(folder):
        no_workspace = {"CUBLAS_WORKSPACE_CONFIG": ":0:0"}
        return Cases(folder, OLD_TORCH_PYTHON, "composer_cases.py", [COMPOSER], no_workspace)

    return once("composer", run)


def test_each_batch_is_a_step_with_its_phase_and_epoch(cases):
    assert cases.steps("phases") == EVERY_PHASE


def test_recording_changes_no_callback_checkpoint_import_or_output(cases):
    cases.assert_is_unchanged_by_recording("phases")


def test_microbatches_are_one_step(cases):
    assert cases.steps("microbatches") == train(16, 24, 32)


def test_early_stopping_leaves_whole_steps(cases):
    assert cases.steps("stopped_early") == train(8, 16)


def test_an_exception_ends_its_step_as_partial(cases):
    failed = [("train", 0, 16, "partial"), ("validation", None, 40, "partial")]
    assert cases.steps("raises") == [*train(8), failed[0], ("validation", None, 32), failed[1]]


def test_the_monitor_has_all_the_names_of_composers_own(cases):
    own_names = set(cases.value("composers_own_monitor"))
    assert set(cases.value("on_a_gpu")["logged"]) == own_names | OWN_NAMES


def test_the_monitor_equals_a_reset_and_read_in_each_batch(cases):
    found = cases.value("on_a_gpu")

    def logged_and_read(name, key):
        logged = [round(value * GB) for value in found["logged"][f"memory/{name}_mem"]]
        return logged, [statistics[key] for statistics in found["statistics"]]

    for kind in ("allocated", "active", "inactive_split", "reserved"):
        for when in ("current", "peak"):
            name = f"{when}_{kind.removesuffix('_split')}"
            logged, read = logged_and_read(name, f"{kind}_bytes.all.{when}")
            assert logged == read, name
    # The second batch's peak is in the optimizer.
    peaks, _ = logged_and_read("peak_allocated", "allocated_bytes.all.peak")
    assert [peak // MIB for peak in peaks] == [64, 16, 32]
    assert found["logged"]["memory/peak_allocated_mem_so_far"] == [peaks[0] / GB] * 3
    assert found["logged"]["memory/alloc_retries"] == [0, 0, 0]


def test_peaks_fall_again_without_a_reset_and_may_have_the_short_names(cases):
    found = cases.value("short_names")
    short = {f"memory/{kind}_mem" for kind in ("allocated", "active", "inactive", "reserved")}

    assert set(found["logged"]) == short | {"memory/alloc_retries"} | OWN_NAMES
    for name in ("memory/allocated_mem", "memory/active_mem"):
        assert [value * GB // MIB for value in found["logged"][name]] == [64, 8]
    assert found["lifetime_peak"] // MIB == 64
    assert cases.output("short_names").count("cannot log nonsense") == 1


def test_without_a_gpu_it_logs_the_hosts_peaks(cases):
    logged = cases.value("on_the_host")
    replayed = cases.heap_peaks("on_the_host", "train")

    assert set(logged) == HOST_NAMES
    assert logged["memory/peak_host_mem"] == near(replayed, GB)
    assert "truepeak:" not in cases.output("on_the_host")


def test_it_says_what_to_do_without_a_recording_or_a_logger(cases):
    assert cases.value("on_the_host", side="twin") == {}
    assert cases.output("on_the_host", side="twin").count(NOT_RECORDED) == 1
    assert "has no logger to write to. Pass Trainer(" in cases.output("without_a_logger")


def test_two_ranks_with_uneven_batches_log_the_least_the_mean_and_the_most(cases):
    assert [cases.steps("two_ranks", rank) for rank in (0, 1)] == [train(64, 8), train(16, 32)]

    logged = cases.value("two_ranks")
    batches = list(zip(*(cases.heap_peaks("two_ranks", "train", r) for r in (0, 1)), strict=True))
    for suffix, summarize in {"min": min, "avg": lambda both: sum(both) / 2, "max": max}.items():
        assert logged[f"memory/peak_host_mem_{suffix}"] == near(map(summarize, batches), GB)


def test_an_unrecorded_rank_stops_the_figures_over_ranks_but_not_the_job(cases):
    name = "one_rank_unrecorded"
    assert set(cases.value(name)) == HOST_NAMES
    assert cases.value(name, 1, "twin") == {}
    assert cases.output(name).count(RANK_NOT_RECORDED) == 1
