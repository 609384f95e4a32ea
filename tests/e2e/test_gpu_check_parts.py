"""The archive and the schedule of scripts/gpu-check, with made-up checks."""

import random
import sys
import threading
import time

import pytest

from gpu_check_support import files_in
from harness import BUILD, KIB, MIB, ROOT

sys.path.insert(0, str(ROOT / "tests" / "gpu"))
from checks.archive import write_archive
from checks.check import Check
from checks.machine import Machine
from checks.schedule import Schedule
from checks.table import Table


class TestArchive:
    @pytest.fixture
    def archive_of(self, tmp_path):
        """Archives files of these sizes, which do not compress."""

        def make(sizes, limit_bytes, failed=()):
            for name, size in sizes.items():
                file = tmp_path / "left" / name
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(random.Random(name).randbytes(size))
            archive = tmp_path / "archive.zip"
            words = write_archive(tmp_path / "left", ["a", "b"], failed, archive, limit_bytes)
            assert archive.stat().st_size <= limit_bytes
            return files_in(archive), words

        return make

    def test_a_large_trace_goes_first_and_whole(self, archive_of):
        kept = {"table.txt": KIB, "b/log.txt": KIB, "b/7.jsonl": MIB, "b/run-1.summary/t": 9 * KIB}
        files, words = archive_of(kept | {"a/run-1/t": 2 * MIB, "a/run-1/symbols": KIB}, 3 * MIB)

        assert files.keys() == {*kept, "left-out.txt"}
        assert files["left-out.txt"].endswith(b"\na/run-1 (2.0 MiB)\n")
        assert "lacks 1 of 5 items" in words

    @pytest.mark.parametrize(("failed", "kept"), [([], "a"), (["b"], "b")])
    def test_a_failed_check_comes_before_a_more_important_one(self, archive_of, failed, kept):
        files, _ = archive_of({"a/run-1/t": 2 * MIB, "b/run-1/t": 2 * MIB}, 3 * MIB, failed)
        assert files.keys() == {f"{kept}/run-1/t", "left-out.txt"}

    def test_the_limit_holds_when_names_outweigh_contents(self, archive_of):
        sizes = {f"a/{index:060}.json": 3 for index in range(300)}
        files, _ = archive_of(sizes, 40 * KIB)
        named = {line.split()[0] for line in files.pop("left-out.txt").decode().splitlines()[1:]}
        assert files and named == sizes.keys() - files.keys()


class TestSchedule:
    @pytest.fixture
    def results_of(self, tmp_path):
        def run(*checks):
            table, machine = (
                Table("made up", tmp_path / "table.txt"),
                Machine(BUILD, sys.executable),
            )
            deadline = time.monotonic() + 600
            Schedule(machine, tmp_path, table, 3, deadline, threading.Event()).run(checks)
            return table.results

        return run

    def test_checks_run_together_unless_one_must_be_alone(self, results_of):
        pair, events = threading.Barrier(2, timeout=60), []

        def in_a_pair(runner):
            events.append("pair")
            pair.wait()
            time.sleep(0.05)
            events.append("pair")
            return "met"

        def alone(runner):
            events.append("alone")
            time.sleep(0.05)
            events.append("alone")
            return "undisturbed"

        pairs = [Check(name, in_a_pair) for name in "abcd"]
        results = results_of(*pairs[:2], Check("e", alone, alone=True), *pairs[2:])

        assert results == dict.fromkeys("abcde", "PASS")
        assert events == 4 * ["pair"] + 2 * ["alone"] + 4 * ["pair"]

    def test_a_check_that_breaks_costs_no_other(self, results_of):
        results = results_of(
            Check("a", lambda _: {}["key"], alone=True), Check("b", lambda _: "ok")
        )
        assert results == {"a": "FAIL", "b": "PASS"}
