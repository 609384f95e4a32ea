import pytest
from framework_support import (
    CPU_ONLY,
    PYTHON,
    SCRIPTS,
    SMALL_BATCH,
    TORCH_LOOP,
    processes_by_case,
    step_names,
    torch_loop,
    train_steps,
)

from harness import MIB, execute, figures

OPTIMIZERS = [PYTHON, SCRIPTS / "torch_optimizers.py"]
EAGER = ["subclass", "two_optimizers", "accumulation"]
COMPILED = ["compiled_around_a_module", "compiled_sequence", "exported", "compiled_step"]


def peaks(process):
    return [heap["peak"] for heap in figures(process)]


def assert_each_step_has_its_spike(process):
    assert step_names(process) == train_steps(4)
    spikes = [(heap["peak"] - heap["end"]) / MIB for heap in figures(process)]
    assert spikes == pytest.approx([32, 64, 96, 128], abs=2)


def test_a_plain_loop_has_steps_and_workers_and_a_spike_raises_one_step(record_once):
    plain = torch_loop(record_once, "cpu")
    spiked = torch_loop(record_once, "cpu", "--spike-step", 3)

    assert step_names(plain.main) == step_names(spiked.main) == train_steps(6)
    assert plain.report["complete"]
    workers = [p for p in plain.report["processes"] if p["works_for"] == plain.main["id"]]
    # Each sample is cut from a document of 8 MiB.
    assert [worker["peaks"]["host.heap"] >= 8 * MIB for worker in workers] == [True, True]

    before, after = peaks(plain.main), peaks(spiked.main)
    spiked_step = figures(spiked.main)[3]
    assert after.pop(3) > before.pop(3) + 100 * MIB
    assert spiked_step["peak"] - spiked_step["end"] >= 255 * MIB
    assert after == pytest.approx(before, rel=0.01)


def test_torchrun_reports_both_ranks(record):
    torchrun = [PYTHON, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    run = record(
        *torchrun, "--nproc_per_node=2", TORCH_LOOP, *SMALL_BATCH, env=CPU_ONLY, quiet=False
    )

    ranks = {p["rank"]: p for p in run.report["processes"] if p["role"] == "main"}
    assert {rank: step_names(p) for rank, p in ranks.items()} == {
        0: train_steps(6),
        1: train_steps(6),
    }
    assert "launcher" in {process["role"] for process in run.report["processes"]}
    largest = max(process["peaks"]["host.heap"] for process in ranks.values())
    assert run.report["job"]["peaks"]["host.heap"] > largest
    assert "(rank " in run.stderr


@pytest.fixture(scope="module")
def optimizers(record_once):
    cases = [*EAGER, "spike_before_the_first_forward", "compiled", *COMPILED]
    run = record_once(*OPTIMIZERS, *cases, env=CPU_ONLY)
    assert run.warning_codes == set()
    return run


@pytest.mark.parametrize("case", EAGER)
def test_an_iteration_is_one_step(optimizers, case):
    assert_each_step_has_its_spike(processes_by_case(optimizers)[case])


def test_the_first_step_starts_at_the_first_forward_pass(optimizers):
    process = processes_by_case(optimizers)["spike_before_the_first_forward"]

    assert_each_step_has_its_spike(process)
    assert process["outside_steps"]["startup"]["host.heap"]["peak"] >= 512 * MIB


def test_torch_compile_makes_the_same_graphs_and_warnings(optimizers):
    assert optimizers.stdout.startswith("1 graphs;")
    assert optimizers.stdout == execute(*OPTIMIZERS, "compiled", env=CPU_ONLY).stdout
    assert_each_step_has_its_spike(processes_by_case(optimizers)["compiled"])


@pytest.mark.parametrize("case", COMPILED)
def test_the_compiler_works_as_it_would_have(optimizers, case):
    assert step_names(processes_by_case(optimizers)[case]) == train_steps(4)


def test_a_step_inside_a_full_graph_runs_unseen_with_a_warning(record):
    run = record(*OPTIMIZERS, "step_in_a_full_graph", env=CPU_ONLY)

    assert run.main["steps"] == []
    assert run.warning_codes == {"step_hook_failed"}


def test_steps_none_leaves_the_optimizer_alone(record):
    run = record(*OPTIMIZERS, "accumulation", env=CPU_ONLY, options=["--steps", "none"])

    assert run.main["steps"] == []
    assert run.main["peaks"]["host.heap"] >= 128 * MIB
