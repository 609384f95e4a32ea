"""`check` and `diff` say which roles and layers have changed."""

import json

import pytest
from gate_support import figure
from trace_files import layer_label, python_frame
from trainer_runs import Job, training

from harness import MIB, truepeak

PEAK = "train cuda.used 229 -> 417 MiB (cuda0, step 1): "


def larger():
    """Takes 120 MiB more in the layers, and 34 more in each pass of the loss."""
    return training(act_mib=40, lengths=(132, 132, 132))


def test_under_a_trainer_a_rise_is_put_down_to_a_role_and_a_layer(gate):
    gate.learn(training())

    blame = "+154 MiB of activations, 120 in h.*.act (under train.py:9)"
    assert PEAK + blame in gate.failures(larger())


def test_so_is_a_figure_over_a_limit(gate):
    (failure,) = gate.failures(training(act_mib=200), "--max", "cuda.used=100MiB")

    assert failure.endswith(": 837 MiB of activations, 800 in h.*.act (under train.py:9)")


def test_a_baseline_without_roles_still_names_the_line(gate):
    gate.learn(training())
    baseline = gate.read()
    assert figure(baseline, "train", "peak", "cuda.used")["roles"]["activations"] == 77 * MIB
    for one in baseline["figures"]:
        one.pop("roles", None)
        one.pop("layers", None)
    gate.write(baseline)

    assert PEAK + "+188 MiB at train.py:9" in gate.failures(larger())
    text = truepeak("diff", gate.file, gate.run(larger()), "--by", "role").stdout
    assert "note: no figure has roles on both sides" in text


def test_a_misspelt_role_is_refused(gate):
    gate.learn(training())
    gate.file.write_text(gate.file.read_text().replace("activations", "activation"))

    assert "there is no role 'activation'" in gate.refusal(training())


def test_markdown_quotes_the_line_and_folds_what_passed(gate):
    source = gate.folder / "model.py"
    source.write_text("logits = head(x) | <b>\n")

    def job(size_mib):
        planted = Job().begin()
        frames = [python_frame(str(source), 1, "main"), layer_label("head")]
        planted.release([planted.tensor(size_mib, frames, "ACTIVATIONS")])
        return planted.end().finish()

    gate.learn(job(10))
    gate.check(job(50), "--markdown", gate.folder / "a.md")

    shown, folded = (gate.folder / "a.md").read_text().split("<details><summary>")
    assert r"| model.py:1 | logits = head(x) \| \<b\> | activations in head |" in shown
    assert "| FAIL |" in shown and "| ok |" not in shown
    assert "| ok |" in folded and "FAIL" not in folded and folded.endswith("\n</details>\n")


@pytest.mark.parametrize("from_a_baseline", [False, True])
@pytest.mark.parametrize(
    ("grouping", "expected_mib"),
    [
        ("line", {"main": (189, 377)}),
        ("role", {"activations": (77, 231), "temporaries": (32, 66)}),
        (
            "layer",
            {
                "h.*.act  activations": (40, 160),
                "cross_entropy  activations": (32, 66),
                "cross_entropy  temporaries": (32, 66),
            },
        ),
    ],
)
def test_diff_by(gate, from_a_baseline, grouping, expected_mib):
    gate.learn(training())
    before = gate.file if from_a_baseline else gate.run(training())

    result = truepeak("diff", before, gate.run(larger()), "--by", grouping, "--format", "json")

    holders = figure(json.loads(result.stdout), "train", "peak", "cuda.used")["holders"]
    assert {h["name"]: (h["before"] / MIB, h["after"] / MIB) for h in holders} == expected_mib


def test_diff_goes_by_layer_where_one_line_runs_the_model(gate):
    sides = gate.run(training()), gate.run(larger())

    assert "160 MiB  h.*.act  activations\n" in truepeak("diff", *sides).stdout
    assert "377 MiB  train.py:9  main\n" in truepeak("diff", *sides, "--by", "line").stdout
