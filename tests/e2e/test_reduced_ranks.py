"""Nodes that reduce their own traces give the merge that their full traces would."""

import itertools

import pytest
from cluster_support import spread_of, steps_by_rank
from gate_support import CANNOT_JUDGE, PASSED, REGRESSED, starting

from explain_support import explain
from harness import MIB, TIMEOUT_SECONDS, TRUEPEAK, python, report_of, start, truepeak

RANKS, RANKS_PER_NODE = 4, 2
# Rank 2 has the worst step, and rank 1 keeps 1 MiB of each.
TRAINING = """
import os, truepeak
rank, kept = int(os.environ["SLURM_PROCID"]), []
for step in range(40):
    with truepeak.step("train"):
        bytes(300 << 20 if (rank, step) == (2, 27) else 100 + step % 7 + rank << 20)
        kept.append(bytes(1 << 20 if rank == 1 else 0))
"""


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    """The nodes' full traces, and the one folder that they all reduced them to."""
    top = tmp_path_factory.mktemp("nodes")
    full = [top / f"node{n}" for n in range(RANKS // RANKS_PER_NODE)]
    ranks = []
    for rank in range(RANKS):
        node = full[rank // RANKS_PER_NODE]
        job = {"SLURM_JOB_ID": 1, "SLURM_PROCID": rank, "SLURM_STEP_NUM_TASKS": RANKS}
        ranks.append(start(TRUEPEAK, "run", "-q", "-o", node, "--", *python(TRAINING), env=job))
    for rank in ranks:
        rank.communicate(timeout=TIMEOUT_SECONDS)
    assert [rank.returncode for rank in ranks] == [0] * RANKS
    for node in full:
        result = truepeak("reduce", node, "-o", top / "reduced")
        assert result.returncode == 0, result.stderr
    return full, [top / "reduced"]


def test_the_same_steps_and_the_same_spread(folders):
    full, reduced = (report_of(*paths) for paths in folders)
    assert (reduced["complete"], reduced["warnings"]) == (True, [])
    assert [len(steps) for steps in steps_by_rank(reduced).values()] == [40] * RANKS
    assert steps_by_rank(reduced) == steps_by_rank(full)
    assert reduced["ranks"] == full["ranks"]
    *_, highest, worst_rank = spread_of(reduced, "train")
    assert (highest, worst_rank) == (pytest.approx(300 * MIB, abs=10 * MIB), 2)


def test_the_same_cause(folders):
    full, reduced = (explain(*paths) for paths in folders)
    assert (reduced["process"]["rank"], reduced["step"]["index"]) == (2, 27)
    assert reduced == full


@pytest.mark.parametrize(
    ("limit", "code", "rank"),
    [
        ("--max=train:host.heap=320MiB", PASSED, None),
        ("--max=train:host.heap=250MiB", REGRESSED, 2),
        ("--max-growth=host.heap=512KiB", REGRESSED, 1),
    ],
)
def test_the_same_verdict(folders, limit, code, rank):
    for paths in folders:
        result = truepeak("check", *paths, limit)
        assert result.returncode == code, result.stdout
        assert all(f"(rank {rank}, " in line for line in starting("FAIL ", result))


def test_a_baseline_of_either_passes_the_other(folders, tmp_path):
    full, reduced = folders
    job = tmp_path / "job"
    job.mkdir()
    for node in full:
        (job / node.name).symlink_to(node)
    for n, (learnt, judged) in enumerate(itertools.permutations([job, *reduced])):
        assert truepeak("baseline", learnt, "-o", tmp_path / f"{n}.json").returncode == 0
        assert truepeak("check", judged, "--baseline", tmp_path / f"{n}.json").returncode == PASSED


def test_a_node_that_has_not_reduced_is_missed(folders, tmp_path):
    assert truepeak("reduce", folders[0][0], "-o", tmp_path).returncode == 0
    assert report_of(tmp_path)["ranks"]["missing"] == [{"first": 2, "last": 3}]
    assert truepeak("check", tmp_path, "--max=host.heap=1g").returncode == CANNOT_JUDGE
