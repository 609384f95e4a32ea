"""Seeded random programs give the figures that a naive model gives."""

import collections
import random

import pytest
from live_support import assert_live_steps_agree
from reference_model import SERIES, Model

from harness import PROGRAMS
from programs.actor import CHURN_BYTES, PAGE

WORKERS = 4
BLOCK_SLOTS = 60
AREA_SLOT, AREA_PAGES = BLOCK_SLOTS, 150
LONGEST_RANGE_PAGES = 30
MOVES = 1500
# Not 256 to 1024, for which mimalloc 2.0 itself returns misaligned blocks.
ALIGNMENTS = [8, 16, 32, 64, 128, 4096, 8192]


class RandomProgram:
    """Writes a script for the actor, and makes each of its calls on the model as well.

    Each move returns its commands, or nothing if it is not possible at the moment.
    """

    def __init__(self, seed, file):
        self.random = random.Random(seed)
        self.model = Model(PAGE)
        # mremap needs a range within one kernel mapping: pages that went through the same calls.
        self.history = collections.defaultdict(list)
        # The first step measures what the runtime holds.
        self.lines = [f"workers {WORKERS} open {file} vacant {AREA_SLOT} begin setup end last_step"]
        self.model.begin("setup")
        self.model.end()
        for _ in range(MOVES):
            self.add_move()
        self.lines.append(self.end())

    def add_move(self):
        on_any_thread = {
            self.allocate: 25,
            self.reallocate: 12,
            self.free: 22,
            self.churn: 1,
            self.map: 8,
            self.unmap: 5,
            self.protect: 6,
            self.move: 6,
            self.begin: 8,
            self.end: 3,
        }
        weights = on_any_thread | {self.allocate_at_once: 1, self.free_at_once: 1}
        (move,) = self.random.choices(list(weights), list(weights.values()))
        commands = move()
        worker = self.random.randrange(WORKERS + 1)
        if commands and move in on_any_thread and worker < WORKERS:
            commands = f"on {worker} {{ {commands} }}"
        self.lines.append(commands or "")

    def begin(self):
        phase = self.random.choice(["train", "train", "validation", "custom"])
        self.model.begin(phase)
        return f"begin {phase} last_step"

    def end(self):
        self.model.end()
        return "end last_step"

    def size(self):
        return self.random.randint(1, 1 << self.random.choice([4, 7, 10, 16, 17, 22]))

    def allocate(self):
        empty = [slot for slot in range(BLOCK_SLOTS) if slot not in self.model.blocks]
        if not empty:
            return None
        slot, size = self.random.choice(empty), self.size()
        count, alignment = self.random.randint(1, 5), self.random.choice(ALIGNMENTS)
        commands, size_bytes = self.random.choice(
            [
                (f"malloc {slot} {size}", size),
                (f"realloc {slot} {size}", size),
                (f"calloc {slot} {count} {size}", count * size),
                (f"memalign {slot} {alignment} {size}", size),
                (f"posix_memalign {slot} {alignment} {size}", size),
                (f"aligned_alloc {slot} {alignment} {count * alignment}", count * alignment),
                (f"valloc {slot} {size}", size),
            ]
        )
        self.model.allocate(slot, size_bytes)
        return commands

    def reallocate(self):
        if not self.model.blocks:
            return None
        slot, size = self.random.choice(list(self.model.blocks)), self.size()
        self.model.allocate(slot, size)
        return f"realloc {slot} {size}"

    def free(self):
        if not self.model.blocks:
            return None
        slot = self.random.choice(list(self.model.blocks))
        self.model.free(slot)
        return f"free {slot}"

    def churn(self):
        self.model.allocate("churn", CHURN_BYTES)
        self.model.free("churn")
        return f"churn {self.random.randint(1, 10000)}"

    # When every thread moves the level the same way, their order cannot affect the figures.
    def allocate_at_once(self):
        return self.at_once(self.allocate)

    def free_at_once(self):
        return self.at_once(self.free)

    def at_once(self, move):
        shares = [" ".join(move() or "" for _ in range(3)) for _ in range(WORKERS)]
        gives = [f"give {worker} {{ {share} }}" for worker, share in enumerate(shares)]
        return " ".join(gives + [f"join {worker}" for worker in range(WORKERS)])

    def any_range(self):
        return self.random.randrange(AREA_PAGES), self.random.randint(1, LONGEST_RANGE_PAGES)

    def mapped_range(self, within_one_mapping):
        """As much of a random range as is mapped without a gap, which may be none of it."""
        first, limit = self.any_range()
        for count in range(limit):
            if first + count not in self.model.pages or (
                within_one_mapping and self.history[first + count] != self.history[first]
            ):
                return first, count
        return first, limit

    def changed(self, first, count):
        """Notes a change to a range, and returns the range as the actor wants it."""
        for page in range(first, first + count):
            self.history[page].append(len(self.lines))
        return f"{AREA_SLOT} {first * PAGE} {count * PAGE}"

    def protection(self):
        return self.random.choice(["rw", "rw", "r", "-"])

    def map(self):
        first, count = self.any_range()
        protection = self.protection()
        backing = self.random.choice(["private"] * 3 + ["shared", "shared_file", "private_file"])
        offset = self.random.randrange(10) * PAGE if backing.endswith("_file") else ""
        self.model.map(first, count, protection, backing)
        return f"map_fixed {self.changed(first, count)} {protection} {backing} {offset}"

    def unmap(self):
        first, count = self.any_range()
        self.model.unmap(first, count)
        return f"unmap {self.changed(first, count)}"

    def protect(self):
        first, count = self.mapped_range(within_one_mapping=False)
        if count == 0:
            return None
        protection = self.protection()
        self.model.protect(first, count, protection)
        return f"protect {self.changed(first, count)} {protection}"

    def move(self):
        first, count = self.mapped_range(within_one_mapping=True)
        new_first, new_count = self.any_range()
        if count == 0 or (new_first < first + count and first < new_first + new_count):
            return None
        self.model.move(first, count, new_first, new_count)
        return f"move {self.changed(first, count)} {self.changed(new_first, new_count)}"


def comparable(step, runtime_bytes):
    memory = {series: step["memory"][series] for series in SERIES}
    memory["host.heap"] = {at: level - runtime_bytes for at, level in memory["host.heap"].items()}
    return {"phase": step["phase"], "index": step["index"], "memory": memory}


@pytest.mark.parametrize(
    ("seed", "actor"),
    list(enumerate(["actor"] * 14 + ["actor_jemalloc", "actor_mimalloc", "actor_tcmalloc"] * 2)),
)
def test_a_random_program_matches_the_model(record, tmp_path, seed, actor):
    file = tmp_path / "mapped"
    file.touch()
    program = RandomProgram(seed, file)
    clock = {"TRUEPEAK_CLOCK": "monotonic"} if seed % 2 else {}

    run = record(PROGRAMS / actor, *program.lines, env=clock)

    runtime_bytes = run.main["steps"][0]["memory"]["host.heap"]["start"]
    assert [comparable(step, runtime_bytes) for step in run.main["steps"]] == program.model.steps
    peaks = {series: run.main["peaks"][series] for series in SERIES}
    peaks["host.heap"] -= runtime_bytes
    assert peaks == program.model.peaks
    assert (run.report["complete"], run.report["warnings"]) == (True, [])
    assert_live_steps_agree(run)
