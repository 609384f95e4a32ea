"""The gate on real training loops. TRUEPEAK_GATE_RUNS=10 is the long form."""

import os
import re
import signal

import pytest
from framework_support import (
    CPU_ONLY,
    ONE_DEVICE,
    PYTHON,
    SCRIPTS,
    SMALL_BATCH,
    TORCH_LOOP,
    torch_loop,
)

from explain_support import line_with, sizes_by_label
from harness import CUDASIM, TRUEPEAK, WORKLOADS, start, truepeak

RUNS = int(os.environ.get("TRUEPEAK_GATE_RUNS", 1))
SPIKE_LINE, LEAK_LINE = (
    line_with(t, TORCH_LOOP.read_text()) for t in ("torch.ones", "history.app")
)


def learn(tmp_path, run):
    """Returns a function that checks a run against this one, and gives the output."""
    path = tmp_path / "memory.json"
    result = truepeak("baseline", run.folder, "-o", path)
    assert result.returncode == 0, result.stderr
    assert path.stat().st_size < 32 << 10

    def check(folder, code):
        result = truepeak("check", folder, "--baseline", path)
        assert result.returncode == code, result.stdout + result.stderr
        return result.stdout

    return check


def assert_blames(text, series, spike):
    failure = (
        rf"\d+(\.\d+)? -> \d+ MiB \((cuda0, )?step 3\): \+256 MiB at torch_loop.py:{SPIKE_LINE}"
        if spike
        else rf"growth .* a step .*: \+1.00 MiB a step at torch_loop.py:{LEAK_LINE}"
    )
    assert re.search(rf"^FAIL train {series} {failure}$", text, re.MULTILINE), text


def kill_after_a_step(folder):
    source = f"import os; print(os.getpid()); exec(open({str(TORCH_LOOP)!r}).read())"
    command = [PYTHON, "-u", "-c", source, *SMALL_BATCH, "--steps", 1000, "--workers", 0]
    with start(TRUEPEAK, "run", "-q", "-o", folder, "--", *command, env=CPU_ONLY) as job:
        pid = int(job.stdout.readline())
        job.stdout.readline()
        os.kill(pid, signal.SIGKILL)
        job.communicate()
    return folder


def test_a_pytorch_loop_passes_until_it_spikes_leaks_or_is_killed(record, record_once, tmp_path):
    def loop(*options):
        return torch_loop(record_once, "cpu", *options)

    check = learn(tmp_path, loop())

    for _ in range(RUNS):
        check(torch_loop(record, "cpu").folder, 0)
    assert_blames(check(loop("--spike-step", 3).folder, 1), "host.heap", spike=True)
    assert_blames(check(loop("--leak").folder, 1), "host.heap", spike=False)
    assert "was killed by SIGKILL" in check(kill_after_a_step(tmp_path / "killed"), 3)


def test_on_a_gpu_the_lines_are_the_same(record_once, tmp_path):
    def loop(*options):
        return torch_loop(record_once, "cuda", *options)

    text = learn(tmp_path, loop())(loop("--spike-step", 3, "--leak").folder, 1)

    assert_blames(text, "cuda.used", spike=True)
    assert_blames(text, "cuda.used", spike=False)


def test_a_cold_compile_cache_passes_a_warm_baseline(record, tmp_path):
    env = CPU_ONLY | {"TMPDIR": tmp_path}
    cold, warm = (record(PYTHON, SCRIPTS / "compile_cpu.py", env=env, quiet=False) for _ in "12")

    assert any(process["argv"][0].endswith("cc1plus") for process in cold.report["processes"])
    assert re.search(r"^truepeak: peak .* \(train step \d\)$", cold.stderr, re.M)
    learn(tmp_path, warm)(cold.folder, 0)


def test_a_jax_loop_passes_with_sync_steps_and_is_not_judged_without(record, record_once, tmp_path):
    def loop(*options, recorder=record):
        return recorder(PYTHON, WORKLOADS / "jax_loop.py", env=CPU_ONLY, options=options)

    check = learn(tmp_path, loop("--sync-steps", recorder=record_once))

    for _ in range(RUNS):
        assert re.search(
            r"^train +host.heap +peak .* ok$", check(loop("--sync-steps").folder, 0), re.M
        )
    assert "record with --sync-steps" in check(loop().folder, 3)


def test_under_a_trainer_lost_checkpointing_is_blamed_on_the_layers(record, tmp_path):
    script = SCRIPTS / "huggingface_checkpointing.py"
    line = f"{script.name}:{line_with('trainer.train()', script.read_text())}"
    before, after = (
        record(CUDASIM, PYTHON, script, flag, tmp_path / "out", env=ONE_DEVICE) for flag in (1, 0)
    )

    text = learn(tmp_path, before)(after.folder, 1)

    blame = rf"\+\d+ MiB of activations, \d+ in transformer\.h\.\*\.mlp\.act \(under {line}\)"
    assert re.search(rf"^FAIL train cuda.used .*step 1\): {blame}$", text, re.MULTILINE), text
    sizes = sizes_by_label(after.folder, "--step", "train:1")
    # The loss keeps the log-probabilities of 8 rows of 256 tokens, as 32-bit floats.
    loss = sizes[f"cross_entropy  GPT2LMHeadModel  forward  under {line}"]
    assert loss == pytest.approx(8 * 256 * 8000 * 4, rel=0.03)
    assert any(label.startswith("transformer.h.*.mlp.act (NewGELUActivation)") for label in sizes)
