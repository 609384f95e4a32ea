"""Real launchers of PyTorch's: torchrun on one node and on two, and Lightning's own."""

import socket

import pytest
from framework_support import CPU_ONLY, PYTHON

from harness import MIB, TIMEOUT_SECONDS, TRUEPEAK, execute, report_of, start, truepeak

TORCHRUN = [PYTHON, "-m", "torch.distributed.run", "--local-addr=127.0.0.1", "--nproc-per-node=2"]
LOOPBACK = CPU_ONLY | {"GLOO_SOCKET_IFNAME": "lo"}
# Rank N's step rises by 100 (N + 1) MiB. Given a folder, rank 1 fails once both have stepped.
RANK = """
import os, pathlib, sys, time, truepeak
rank = int(os.environ["RANK"])
with truepeak.step("train"):
    bytes(100 * (rank + 1) << 20)
if sys.argv[1:] and os.environ["TORCHELASTIC_RESTART_COUNT"] == "0":
    stepped = pathlib.Path(sys.argv[1], "stepped")
    if rank == 0:
        stepped.touch()
    while not stepped.exists():
        time.sleep(0.01)
    sys.exit(rank)
"""


def rises(report):
    heaps = [(p["rank"], s["memory"]["host.heap"]) for p in report["processes"] for s in p["steps"]]
    return sorted((rank, round((heap["peak"] - heap["start"]) / MIB)) for rank, heap in heaps)


def command_of(torchrun, recorder, inside, *arguments):
    rank = [PYTHON, "-c", RANK, *arguments]
    if inside:
        return [*torchrun, "--no-python", TRUEPEAK, "run", "-q", *recorder, "--", *rank]
    return [TRUEPEAK, "run", "-q", *recorder, "--", *torchrun, "--no-python", *rank]


@pytest.mark.parametrize(("inside", "folders"), [(False, ["a", "b"]), (True, ["job", "job"])])
def test_two_nodes(tmp_path, inside, folders):
    with socket.create_server(("127.0.0.1", 0)) as unused:
        meeting = [
            "--nnodes=2",
            "--master-addr=127.0.0.1",
            "--master-port",
            unused.getsockname()[1],
        ]
    runs = [tmp_path / name for name in folders]
    nodes = [
        start(
            *command_of([*TORCHRUN, *meeting, "--node-rank", n], ["-o", run], inside), env=LOOPBACK
        )
        for n, run in enumerate(runs)
    ]
    for node in nodes:
        node.communicate(timeout=TIMEOUT_SECONDS)
    assert [node.returncode for node in nodes] == [0, 0]

    report = report_of(*runs)
    assert (report["complete"], report["ranks"]["world_size"]) == (True, 4), report["warnings"]
    assert rises(report) == [(0, 100), (1, 200), (2, 300), (3, 400)]
    verdict = truepeak("check", *runs, "--max", "train:host.heap=350MiB")
    assert verdict.returncode == 1
    assert "(rank 3, " in verdict.stdout

    (last,) = [process["id"] for process in report["processes"] if process["rank"] == 3]
    (runs[1] / f"{last}.trace").unlink()
    assert report_of(*runs)["ranks"]["missing"] == [{"first": 3, "last": 3}]
    assert truepeak("check", *runs, "--max", "train:host.heap=350MiB").returncode == 3


def test_a_restart_joins_the_same_run(tmp_path):
    torchrun = [*TORCHRUN, "--standalone", "--max-restarts=1"]
    result = execute(*command_of(torchrun, ["-o", tmp_path / "run"], True, tmp_path), env=LOOPBACK)
    assert result.returncode == 0, result.stderr

    report = report_of(tmp_path / "run")
    assert rises(report) == [(0, 100), (0, 100), (1, 200), (1, 200)]
    assert [warning["code"] for warning in report["warnings"]] == ["repeated_rank"]
    verdict = truepeak("check", tmp_path / "run", "--max", "host.heap=1GiB")
    assert verdict.returncode == 3
    assert "of rank 1 exited with code 1" in verdict.stdout


LIGHTNING = """
import os, lightning, torch

class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(1, 1)

    def training_step(self, batch, index):
        return self.layer(batch).sum()

    def on_train_end(self):
        os.write(1, f"{os.getpid()} {self.global_rank}\\n".encode())

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.1)

quiet = dict.fromkeys(["logger", "enable_checkpointing", "enable_progress_bar"], False)
trainer = lightning.Trainer(
    accelerator="cpu", devices=2, strategy="ddp", max_epochs=1, enable_model_summary=False, **quiet
)
trainer.fit(Model(), torch.utils.data.DataLoader(torch.ones(4, 1)))
"""


def test_lightnings_ddp_has_the_ranks_that_it_reports_itself(record, tmp_path):
    script = tmp_path / "fit.py"
    script.write_text(LIGHTNING)
    run = record(PYTHON, script, env=LOOPBACK)

    own = dict(map(int, line.split()) for line in run.stdout.splitlines())
    assert sorted(own.values()) == [0, 1]
    assert {p["pid"]: p["rank"] for p in run.report["processes"] if p["steps"]} == own
    assert (run.report["complete"], run.report["ranks"]["world_size"]) == (True, 2)
