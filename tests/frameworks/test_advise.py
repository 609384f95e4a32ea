"""Each piece of advice is followed for real, and PyTorch's own counter says how it went."""

import json
import re
import shutil
from dataclasses import dataclass

import pytest
from framework_support import CPU_ONLY, ONE_DEVICE, PYTHON, SCRIPTS, torch_loop

from harness import CUDASIM, MIB, execute, truepeak

ROOMY = 16 << 10

# Jobs of scripts/advice_jobs.py, with the advice that each must get.
WHOLE_RUNS = {
    "trainer": {"checkpoint_activations", "split_batch", "chunk_loss", "shard"},
    "trainer, wide": {"fuse_optimizer", "shard"},
    "trainer, longer batch": {"checkpoint_activations", "split_batch", "chunk_loss"},
    "trainer, evaluating": {"split_evaluation"},
    "trainer, accumulating": {"split_batch", "chunk_loss"},
    "lightning": {"checkpoint_activations", "split_batch", "free_gradients", "shard"},
    "lightning, wide": {"fuse_optimizer", "shard"},
    "lightning, accumulating": {"checkpoint_activations", "split_batch"},
    "lightning, flat": {"checkpoint_activations", "split_batch"},
    "plain": {"checkpoint_activations", "split_batch", "chunk_loss", "shard"},
    "plain, tuned": set(),
    "plain, wide": {"fuse_optimizer", "shard"},
    "plain, features": {"free_outputs", "free_gradients"},
    "plain, evaluating": {"no_grad", "split_evaluation"},
}
# Each is a job, and the MiB of a card that is too small for it.
FAILURES = {
    "in the first loss": ("trainer", 420),
    "in the first backward pass": ("trainer", 500),
    "in the first update": ("trainer, wide", 460),
    "on a longer batch": ("trainer, longer batch", 600),
    "in Lightning's second step": ("lightning", 850),
    "in a plain loop's first step": ("plain, wide and tidy", 1000),
    "in a plain loop's second step": ("plain", 1000),
    "in the first step, with frozen weights": ("plain, frozen and tidy", 1100),
    "by fragmentation": ("plain, fragmented", 1450),
}
TOO_EARLY = ("trainer", 250)
HOPELESS = ("lightning, wide", 260)
LEAKING = ("leaking", 1200)
FULL_OF_WEIGHTS = ("plain, wide", 200)
NEARLY_FULL = ("plain, evaluating", 1200)


def changes_in(suggestion):
    """What a user would take from the words: each change, with its number if it has one."""
    numbers = {
        "split_batch": r"(halve) the batch|split the batch in (\d+)",
        "split_evaluation": r"eval_batch_size=(\d+)|batch_size=(\d+) \w+ the evaluation",
        "shard": r"(\d+) GPUs",
        "chunk_loss": r"(\d+) chunks",
        "checkpoint_activations": r"checkpoint_sequential\(layers, (\d+)",
    }
    words = f"{suggestion['title']} {suggestion['change']}"
    changes = {}
    for name in suggestion["id"].split("+"):
        found = re.search(numbers[name], words) if name in numbers else None
        changes[name] = int(found[found.lastindex].replace("halve", "2")) if found else 1
    return changes


def offers_in(advice):
    return advice["advice"] + ([advice["combination"]] if advice["combination"] else [])


def run_jobs(cases, *recorder):
    """PyTorch's view of each (job, changes, MiB of the card), by the case's repr."""
    cases = list({repr(case): case for case in cases}.values())
    argument = json.dumps([[job, changes, mib * MIB] for job, changes, mib in cases])
    command = [CUDASIM, PYTHON, SCRIPTS / "advice_jobs.py", argument]
    result = (truepeak if recorder else execute)(*recorder, *command, env=ONE_DEVICE)
    assert result.returncode == 0, result.stderr
    lines = map(json.loads, result.stdout.splitlines())
    return {repr(case): line for case, line in zip(cases, lines, strict=True)}


@dataclass
class Trials:
    traces: dict
    advice: dict
    outcomes: dict

    def outcome(self, job, suggestion=None, mib=ROOMY):
        return self.outcomes[repr((job, changes_in(suggestion) if suggestion else {}, mib))]

    def text(self, job, mib=ROOMY):
        return truepeak("advise", self.traces[job, mib]).stdout


def make_trials(folder):
    failures = list(FAILURES.values())
    runs = [(job, ROOMY) for job in WHOLE_RUNS]
    checked = runs + failures
    runs += [(job, ROOMY) for job, _ in failures if job not in WHOLE_RUNS]
    runs += [*failures, TOO_EARLY, HOPELESS, NEARLY_FULL, LEAKING, FULL_OF_WEIGHTS]
    recorder = ["run", "-q", "-o", folder / "run", "--"]
    trials = Trials({}, {}, run_jobs([(job, {}, mib) for job, mib in runs], *recorder))
    for job, mib in runs:
        (trace,) = (folder / "run").glob(f"*-{trials.outcome(job, mib=mib)['pid']}-0.trace")
        result = truepeak("advise", trace, "--format", "json")
        assert result.returncode == 0, result.stderr
        trials.traces[job, mib], trials.advice[job, mib] = trace, json.loads(result.stdout)
    cases = []
    for job, mib in checked:
        for one in offers_in(trials.advice[job, mib]):
            cases.append((job, changes_in(one), mib if one["fits"] == "yes" else ROOMY))
    trials.outcomes |= run_jobs(cases)
    return trials


@pytest.fixture(scope="module")
def trials(once):
    return once("advice", make_trials)


def assert_each_prediction_holds(trials, job, mib):
    """A change that is said to fit is tried on the same card."""
    for one in offers_in(trials.advice[job, mib]):
        outcome = trials.outcome(job, one, mib if one["fits"] == "yes" else ROOMY)
        assert outcome["finished"], one
        assert not one["lower_bound"], one
        assert one["peak_bytes"] == pytest.approx(outcome["peak"], rel=0.1), one


@pytest.mark.parametrize("job", WHOLE_RUNS)
def test_each_predicted_peak_is_within_a_tenth_of_the_real_one(trials, job):
    advice = trials.advice[job, ROOMY]
    assert (advice["series"], advice["basis"]) == ("cuda0.used", "recorded")
    assert advice["bytes"] == advice["needed_bytes"] == trials.outcome(job)["peak"]
    assert {one["id"] for one in advice["advice"]} >= WHOLE_RUNS[job]
    peaks = [one["peak_bytes"] for one in advice["advice"]]
    assert peaks == sorted(peaks)
    assert_each_prediction_holds(trials, job, ROOMY)


@pytest.mark.parametrize("failure", FAILURES)
def test_after_running_out_of_memory_the_first_advice_makes_the_job_finish(trials, failure):
    job, mib = FAILURES[failure]
    advice = trials.advice[job, mib]
    assert not trials.outcome(job, mib=mib)["finished"]
    assert advice["basis"] == "projected"
    assert advice["needed_bytes"] == pytest.approx(trials.outcome(job)["peak"], rel=0.1)
    assert advice["advice"][0]["fits"] == "yes"
    assert_each_prediction_holds(trials, job, mib)


def test_fragmentation_is_met_with_expandable_segments(trials):
    assert trials.advice[FAILURES["by fragmentation"]]["advice"][0]["id"] == "expandable_segments"


def test_a_failure_early_in_the_first_step_gives_only_lower_bounds(trials):
    advice = trials.advice[TOO_EARLY]
    assert advice["basis"] == "lower_bound"
    assert advice["bytes"] < advice["needed_bytes"] < trials.outcome(TOO_EARLY[0])["peak"]
    assert {(one["lower_bound"], one["fits"] == "yes") for one in advice["advice"]} == {
        (True, False)
    }
    assert "would need at least" in trials.text(*TOO_EARLY)


def test_no_change_is_said_to_fit_a_job_that_leaks(trials):
    advice = trials.advice[LEAKING]
    assert advice["leak_bytes_per_step"] == 20 * MIB
    assert {one["fits"] for one in offers_in(advice)} == {"unknown"}
    assert "first stop the leak of 20.0 MiB a step" in trials.text(*LEAKING)


def test_a_model_that_cannot_be_loaded_is_told_so(trials):
    assert trials.advice[FULL_OF_WEIGHTS]["advice"] == []
    assert "the weights alone fill the memory" in trials.text(*FULL_OF_WEIGHTS)


def test_it_says_when_nothing_would_make_the_job_fit(trials):
    assert "no change that truepeak knows would make it fit" in trials.text(*HOPELESS)


def test_a_nearly_full_card_is_told_what_fits(trials):
    assert re.search(r"evaluate without gradients: .* less, fits", trials.text(*NEARLY_FULL))
    assert "fits" not in trials.text(NEARLY_FULL[0])


def test_a_batch_of_one_is_not_halved(trials):
    for mib in ROOMY, 460:
        assert "split_batch" not in json.dumps(trials.advice["trainer, wide", mib])


def test_changes_are_in_the_words_of_the_jobs_framework(trials):
    assert "gradient_checkpointing=True" in trials.text("trainer")
    assert "per_device_train_batch_size=4, gradient_accumulation_steps=2" in trials.text("trainer")
    assert 'optim="adamw_torch_fused"' in trials.text("trainer, wide")
    assert "batch_size=16 in the DataLoader" in trials.text("lightning")
    assert "each layer of net.blocks" in trials.text("lightning")
    assert re.search(r"`del` .* at advice_jobs.py:\d+", trials.text("plain, features"))


def test_a_change_that_has_been_made_is_not_offered_again(trials):
    assert {one["id"] for one in trials.advice["plain, tuned", ROOMY]["advice"]} <= {"split_batch"}
    text = trials.text("trainer, accumulating")
    assert "gradient_checkpointing" not in text
    assert "per_device_train_batch_size=2, gradient_accumulation_steps=4" in text


def test_a_summary_trace_is_refused_with_the_reason(trials, tmp_path):
    (tmp_path / "full").mkdir()
    shutil.copy(trials.traces["plain", ROOMY], tmp_path / "full")
    reduced = truepeak("reduce", tmp_path / "full", "-o", tmp_path / "summary")
    assert reduced.returncode == 0, reduced.stderr
    result = truepeak("advise", tmp_path / "summary")
    assert (result.returncode, result.stdout) == (2, "")
    assert "a summary trace has no lifetimes" in result.stderr


def test_a_job_on_the_cpu_is_advised_on_its_tensors(record):
    run = torch_loop(record, "cpu")
    result = truepeak("advise", run.folder, "--format", "json", env=CPU_ONLY)
    advice = json.loads(result.stdout)
    assert (advice["series"], advice["room_bytes"]) == ("host.tensors", None)
    assert advice["bytes"] == run.main["peaks"]["host.tensors"]
    assert advice["advice"]
    assert "shard" not in {one["id"] for one in advice["advice"]}
