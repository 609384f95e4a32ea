"""What a peak is made of, what is blamed under a trainer, and `explain --at`."""

import pytest
from gate_support import refusal
from test_explain_oom import summary_of
from trace_files import Trace, layer_label, native_frame, write_run
from trainer_runs import LOSS, NCCL, SLAB, TRAINER, Job, layer, library, own, training

from explain_support import explain, holders, sizes_by_label
from harness import MIB, report_of, truepeak

ROLES_MIB = {"optimizer_state": 80, "activations": 77, "parameters": 40, "temporaries": 32}


def in_bytes(sizes_mib):
    return {name: size * MIB for name, size in sizes_mib.items()}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return write_run(tmp_path_factory.mktemp("training"), training())


def test_roles_come_first_and_the_trainers_line_is_named_once(run):
    assert truepeak("explain", run).stdout.splitlines() == [
        "truepeak: 229.0 MiB of cuda0.used was live at the peak (train step 0)",
        "          that step's batch was ids 8x64",
        "",
        "    live  share  role             largest parts",
        "80.0 MiB  34.9%  optimizer state  all in Adam.step",
        "77.0 MiB  33.6%  activations      40.0 MiB in h.*.act, 32.0 MiB in cross_entropy",
        "40.0 MiB  17.5%  parameters       all at train.py:2",
        "32.0 MiB  14.0%  temporaries      all in cross_entropy",
        "",
        "    live  share  blocks  role             held by",
        "80.0 MiB  34.9%       1  optimizer state  Adam.step  optimizer",
        "40.0 MiB  17.5%       4  activations      h.*.act (Gelu)  forward  (4 alike)",
        "40.0 MiB  17.5%       1  parameters       train.py:2  main",
        "32.0 MiB  14.0%       1  temporaries      cross_entropy  Gpt  backward",
        "32.0 MiB  14.0%       1  activations      cross_entropy  Gpt  forward",
        " 5.0 MiB   2.2%       1  activations      head  forward",
        "",
        "layers and functions without a line ran under train.py:9",
    ]


@pytest.mark.parametrize("grouping", ["line", "layer", "stack", "role"])
def test_each_holder_has_a_role_and_they_add_up(run, grouping):
    answer = explain(run, "--by", grouping)

    sums = dict.fromkeys(ROLES_MIB, 0)
    for holder in answer["holders"]:
        sums[holder["role"]] += holder["bytes"]
    assert sums == answer["roles"] == in_bytes(ROLES_MIB)


def test_a_holder_under_a_trainer_keeps_the_users_line(run):
    (joined,) = [holder for holder in holders(run) if holder["layer"] == "h.*.act"]

    assert (joined["file"], joined["line"], joined["layer_class"]) == ("/job/train.py", 9, "Gelu")
    assert holders(run)[0]["library_function"] == "Adam.step"


def test_parameters_are_not_outside_any_layer(run):
    assert sizes_by_label(run, "--by", "layer")["parameters"] == 40 * MIB


def test_a_line_with_two_roles_is_two_holders_but_a_scope_is_one(tmp_path):
    job = Job()
    job.tensor(3, [own(1)], "PARAMETERS")
    job.tensor(2, [own(1)], "BUFFERS")
    run = write_run(tmp_path, job.finish())

    assert [(h["line"], h["role"]) for h in holders(run)] == [(1, "parameters"), (1, "buffers")]
    assert [(h["bytes"], h["role"]) for h in holders(run, "--by", "scope")] == [(5 * MIB, None)]


def test_a_line_that_leaks_blocks_of_two_roles_is_one_grower(tmp_path):
    job = Job()
    for _ in range(8):
        job.begin()
        job.tensor(3, [own(1)], "ACTIVATIONS")
        job.tensor(1, [own(1)], "KV_CACHE")
        job.end()

    (grower,) = holders(write_run(tmp_path, job.finish()), "--growth")

    assert (grower["bytes"], grower["role"]) == (4 * MIB, "activations")


def test_a_block_without_a_label_goes_by_its_stack(tmp_path):
    job = Job()
    job.tensor(1, [own(1)], "PARAMETERS")
    job.tensor(2, LOSS)
    job.tensor(4, [own(2)])
    outside_the_pool = {
        8: NCCL,
        16: (*LOSS, native_frame("/env/lib/libcublasLt.so.13", 0x10)),
        32: (*LOSS, native_frame("/job/extension.so", 0x10)),
    }
    for size_mib, frames in outside_the_pool.items():
        block = {"address": (1 + size_mib) * SLAB, "size_bytes": size_mib * MIB}
        job.event(job.stack(*frames), cuda_allocate=block)

    assert sizes_by_label(write_run(tmp_path, job.finish()), "--by", "role") == in_bytes(
        {"parameters": 1, "temporaries": 2, "communication": 8, "workspace": 16, "other": 4 + 32}
    )


def test_without_labels_nothing_is_guessed(tmp_path):
    job = Job()
    job.tensor(2, LOSS)
    run = write_run(tmp_path, job.finish())

    assert (explain(run)["roles"], holders(run)[0]["role"]) == (None, "other")
    assert "role" not in truepeak("explain", run).stdout
    assert "hint: no block here has a label" in truepeak("explain", run, "--by", "role").stdout


def test_on_the_cpu_roles_are_those_of_the_tensors(record, tmp_path):
    job = Trace()
    job.allocate(0x1000, 8 * MIB, job.stack(own(1)))
    job.event(job.stack(own(1)), pool_allocate={"address": 0x1000, "size_bytes": 6 * MIB})
    job.event(block_role={"address": 0x1000, "role": "PARAMETERS"})

    summary = summary_of(record, tmp_path, job.finish())

    assert "tensors, at their own peak of 6.0 MiB\n     6.0 MiB 100.0%  parameters" in summary
    answer = explain(tmp_path / "planted", "--by", "role")
    assert (answer["series"], answer["roles"]) == ("host.tensors", {"parameters": 6 * MIB})


@pytest.mark.parametrize(
    ("frames", "label"),
    [
        # Only the framework is under the line.
        ((own(1), library("torch/nn/functional.py", "cross_entropy")), "train.py:1  main"),
        # No framework is.
        ((own(1), library("pandas/io.py", "read_csv")), "train.py:1  main"),
        # The line is part of a layer.
        (
            (
                *(*TRAINER, layer_label("mix"), own(5, "Mix.forward")),
                *(library("einops/einops.py", "rearrange"), library("torch/_tensor.py", "flip")),
            ),
            "train.py:5  Mix.forward  mix  forward",
        ),
        # A trainer's own work, which only PyTorch's allocator shows to be a tensor.
        (
            (
                *(*TRAINER, library("coach/tools.py", "concat_logits")),
                *(library("coach/tools.py", "_pad"), native_frame("/usr/lib/libc10_cuda.so", 8)),
            ),
            "concat_logits  under train.py:9",
        ),
        # PyTorch's layers are known better than the functions that they call.
        (
            (
                *layer("norm", "LayerNorm", "torch/nn/modules/normalization.py"),
                library("torch/nn/functional.py", "layer_norm"),
            ),
            "norm  forward  under train.py:9",
        ),
    ],
)
def test_the_users_line_leads_unless_it_only_hands_over(tmp_path, frames, label):
    job = Job()
    job.tensor(1, frames)

    assert list(sizes_by_label(write_run(tmp_path, job.finish()))) == [label]


def test_layers_of_different_classes_are_not_merged(tmp_path):
    job = Job()
    for n in range(8):
        job.tensor(4, layer(f"features.{n}", "Conv2d" if n % 2 else "_BatchNorm"))

    assert sizes_by_label(write_run(tmp_path, job.finish())) == {
        f"features.* ({name})  forward  under train.py:9  (4 alike)": 16 * MIB
        for name in ("Conv2d", "BatchNorm")
    }


def test_the_exit_report_lists_the_users_own_lines_after_the_roles(record, tmp_path):
    job = Job()
    job.tensor(3, [own(1)], "PARAMETERS")
    job.tensor(1, [own(2), layer_label("head")], "KV_CACHE")

    assert (
        "the peak by role\n"
        "     3.0 MiB  75.0%  parameters  all at train.py:1\n"
        "     1.0 MiB  25.0%  KV cache    all at train.py:2 in head\n"
        "\n"
        "live at the peak\n"
        "     3.0 MiB  train.py:1  main\n"
    ) in summary_of(record, tmp_path, job.finish())


class TestBatches:
    def test_each_step_has_its_own_and_the_highest_is_compared(self, record, tmp_path):
        summary = summary_of(record, tmp_path, training(lengths=(60, 64, 200, 70)))

        assert "that step's batch was ids 8x200; a typical one is ids 8x64\n" in summary
        assert "train:2  cuda0.used  120.0 MiB  365.0 MiB  120.0 MiB  ids 8x200\n" in summary
        steps = report_of(tmp_path / "planted")["processes"][0]["steps"]
        assert [step["batch"] for step in steps] == [f"ids 8x{n}" for n in (60, 64, 200, 70)]
        assert explain(tmp_path / "planted", "--step", "train:1")["batch"] == "ids 8x64"

    def test_the_exit_report_is_silent_about_the_usual_one(self, record, tmp_path):
        summary = summary_of(record, tmp_path, training(lengths=(64, 64, 64, 8)))

        assert "batch was" not in summary
        assert "live at the peak\n    80.0 MiB  34.9%  optimizer state  all in Adam" in summary


def test_after_running_out_the_exit_report_leads_with_that(record, tmp_path):
    lines = summary_of(record, tmp_path, training(lengths=[64] * 30, fails=True)).splitlines()

    assert lines[:4] == [
        "truepeak: out of memory in train step 29 (pid 100): 1.50 GiB more was asked for,"
        " with 229.0 MiB of cuda0.used live on a 2.00 GiB card",
        "          asked for by cross_entropy  Gpt  backward  under train.py:9",
        "          that step's batch was ids 8x64",
        "          a sample at the end of the previous step would have read 120.0 MiB",
    ]
    assert "    40.0 MiB  17.5%  parameters       all at train.py:2" in lines
    assert len(lines) <= 40


class TestAt:
    @pytest.mark.parametrize(
        ("time", "size_mib", "step", "outside"),
        [
            ("500ms", 120, None, "startup"),
            ("2.25s", 197, 1, None),
            ("2.6s", 229, 1, None),
            ("2900ms", 120, None, "between"),
        ],
    )
    def test_any_moment(self, run, time, size_mib, step, outside):
        answer = explain(run, "--at", time)

        assert answer["bytes"] == sum(answer["roles"].values()) == size_mib * MIB
        assert (answer["step"] and answer["step"]["index"]) == step
        assert answer["outside_steps"] == outside

    def test_in_text(self, run):
        assert truepeak("explain", run, "--at", "2250ms").stdout.startswith(
            "truepeak: 197.0 MiB of cuda0.used was live at 2.25s (train step 1)\n"
        )

    @pytest.mark.parametrize(
        ("options", "message"),
        [
            (["--at", "4s"], "outside the run: pid 100 was recorded from 0s to 3.799s"),
            (["--at", "inf"], "outside the run"),
            (["--at", "12"], "such as 12.5s"),
            (["--at=-1s"], "such as 12.5s"),
            (["--at", "1s", "--step", "train"], "excludes"),
        ],
    )
    def test_a_wrong_time_is_refused(self, run, options, message):
        assert message in refusal(truepeak("explain", run, *options))

    def test_a_summary_has_roles_but_no_moments(self, run, tmp_path):
        assert truepeak("reduce", run, "-o", tmp_path / "small").returncode == 0

        assert explain(tmp_path / "small")["roles"] == in_bytes(ROLES_MIB)
        assert "is a summary" in refusal(truepeak("explain", tmp_path / "small", "--at", "2s"))
