"""`--summary` on real frameworks, against their own counters and a full recording."""

import pytest
from framework_support import (
    ONE_DEVICE,
    PYTHON,
    SCRIPTS,
    assert_equals_its_own_counters,
    torch_loop,
)

from explain_support import holders
from harness import CUDASIM, KIB
from summary_support import SUMMARY, assert_same_run, trace_bytes


@pytest.mark.parametrize(
    "script", [["torch_counters.py", "mlp", "transformer"], ["tensorflow_counters.py"]], ids=str
)
def test_each_step_equals_the_frameworks_own_counters(record, script):
    command = [CUDASIM, PYTHON, SCRIPTS / script[0], *script[1:]]
    assert_equals_its_own_counters(record(*command, env=ONE_DEVICE, options=SUMMARY))


def test_a_training_loop_has_the_figures_and_the_cause_of_a_full_recording(record):
    def train(steps, *options):
        return torch_loop(record, "cuda", "--steps", steps, "--workers", 0, options=options)

    full, summary, longer = train(20), train(20, *SUMMARY), train(120, *SUMMARY)

    assert_same_run(summary, full)
    assert holders(summary.folder) == holders(full.folder)
    assert trace_bytes(longer.folder) - trace_bytes(summary.folder) < 100 * 2 * KIB
