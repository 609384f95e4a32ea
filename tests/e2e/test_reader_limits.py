"""A small file cannot make a reader work long or take much memory. See docs/trace-format.md."""

import json
import struct

import pytest
import xxhash
import zstandard
from trace_files import (
    CHUNK,
    END,
    EVENT,
    MAGIC,
    Frame,
    Trace,
    message,
    python_frame,
)

from harness import MIB, ROOT, TRUEPEAK, execute, figures, main_process, warning_codes

PIB = 1 << 50


def bounded(*arguments, memory_mib=512):
    """A reader that takes what the file claims runs out of address space, or of processor time."""
    limits = [f"--as={memory_mib * MIB}", "--cpu=120"]
    return execute("prlimit", *limits, TRUEPEAK, *arguments, env={"MALLOC_ARENA_MAX": 1})


def bounded_report(folder, *options, **limits):
    result = bounded("report", folder, "--jobs", 1, "--format", "json", *options, **limits)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def watched(folder):
    result = bounded("watch", folder)
    return " ".join((result.stdout + result.stderr).split())


def assert_blames(report, path, cause):
    assert not report["complete"]
    messages = [w["message"] for w in report["warnings"] if w["code"] == "corrupt_trace"]
    assert any(str(path) in text and cause in text for text in messages), report["warnings"]


def assert_only_the_first_step_is_read(path, cause):
    report = bounded_report(path.parent)
    assert_blames(report, path, cause)
    assert [step["peak"] for step in figures(main_process(report))] == [MIB]


def after_one_step(folder, data):
    """A trace in which `data` stands for a chunk of stream 1 that the End counts."""
    planted = Trace().step(MIB).flush()
    path = planted.write(folder)
    path.with_suffix(".buffers").unlink()
    end = message("End", kind="EXITED", record_counts=[planted.frames[1].record_count, 1])
    path.write_bytes(path.read_bytes() + data + Frame(END, end.SerializeToString()).encode())
    return path


def chunk_header(stored_bytes, expanded_bytes, checksum):
    fields = (MAGIC, 1, CHUNK, stored_bytes, expanded_bytes, 1, 1, 0, checksum)
    header = struct.pack("<4sHHIIIIQI", *fields)
    return header + struct.pack("<I", xxhash.xxh32_intdigest(header))


def chunk_frame(stored, expanded_bytes):
    return chunk_header(len(stored), expanded_bytes, xxhash.xxh32_intdigest(stored)) + stored


def zeros_compressed(mib):
    stream = zstandard.ZstdCompressor(level=1).compressobj(size=mib * MIB)
    return b"".join(stream.compress(bytes(MIB)) for _ in range(mib)) + stream.flush()


@pytest.fixture(scope="module")
def gibibyte_bomb():
    return zeros_compressed(1024)


def chunk_of_events(count):
    """Valid, and 4 bytes an event."""
    chunk = message("Chunk", kinds=bytes([EVENT]) * count, tick_deltas=[0] * count)
    return chunk.SerializeToString() + b"\x32\x00" * count


class TestFrames:
    @pytest.mark.parametrize("stored_bytes", [MIB + 1, (1 << 32) - 1])
    def test_too_large_as_stored(self, tmp_path, stored_bytes):
        path = after_one_step(tmp_path, chunk_header(stored_bytes, 100, 0))
        assert_only_the_first_step_is_read(path, "larger than the limit of 1048576 bytes")

    def test_too_large_when_expanded(self, tmp_path, gibibyte_bomb):
        path = after_one_step(tmp_path, chunk_frame(gibibyte_bomb, 1 << 30))
        assert_only_the_first_step_is_read(path, "larger than the limit of 1048576 bytes")

    def test_larger_than_it_claims(self, tmp_path, gibibyte_bomb):
        path = after_one_step(tmp_path, chunk_frame(gibibyte_bomb, MIB))
        assert_only_the_first_step_is_read(path, "a chunk cannot be decoded")

    def test_the_largest_is_read(self, tmp_path):
        content = chunk_of_events(MIB // 4 - 2)
        assert len(content) == MIB
        path = after_one_step(tmp_path, Frame(CHUNK, content, 1, 1).encode())
        assert bounded_report(path.parent)["complete"]

    def test_many_that_each_expand_hugely(self, tmp_path):
        content = chunk_of_events(250_000)
        frames = [Frame(CHUNK, content, 2, 1, first).encode() for first in range(300)]
        path = after_one_step(tmp_path, b"".join(frames))
        assert_only_the_first_step_is_read(path, "limit of 16 MiB plus 1024 times")

    def test_many_streams_that_each_hold_one(self, tmp_path):
        content = chunk_of_events(8000)
        frames = [Frame(CHUNK, content, stream, 1).encode() for stream in range(2, 16384)]
        path = after_one_step(tmp_path, b"".join(frames))
        assert_only_the_first_step_is_read(path, "limit of 16 MiB plus 64 times")

    def test_a_follower_has_the_same_limit(self, tmp_path):
        content = chunk_of_events(8000)
        frames = [Frame(CHUNK, content, stream, 1).encode() for stream in range(2, 16384)]
        after_one_step(tmp_path, b"".join(frames))
        assert "limit of 16 MiB plus 64 times" in watched(tmp_path)

    @pytest.mark.parametrize("start", [MAGIC, chunk_header(MIB, 1, 0)], ids=["magic", "header"])
    def test_false_starts_without_end(self, tmp_path, start):
        path = after_one_step(tmp_path, start * (4 * MIB // len(start)))
        assert_only_the_first_step_is_read(path, "more than the limit of 1000 places")


class TestCounts:
    def test_a_stream_past_the_last(self, tmp_path):
        path = after_one_step(tmp_path, Frame(CHUNK, chunk_of_events(1), (1 << 32) - 1, 1).encode())
        assert_only_the_first_step_is_read(path, "a frame is not valid")

    def test_records(self, tmp_path):
        planted = Trace().step(MIB).finish()
        planted.frames[-1].content = message(
            "End", record_counts=[1 << 40] * 20_000
        ).SerializeToString()
        assert_only_the_first_step_is_read(planted.write(tmp_path), "records are missing")

    def test_a_chunk_that_ends_inside_an_open_event(self, tmp_path):
        # Taken for a record, the last 24 bytes of this event would begin one of 360 bytes.
        part = bytes(22) + struct.pack("<QQQ", 0, 1, 360 << 8 | EVENT)
        planted = Trace().event(text={"part": part}).spike(MIB)
        planted.frames.append(Frame(CHUNK, chunk_of_events(1), record_count=4))
        planted.write(tmp_path)
        # The buffer holds all that the chunk claims to, and is read from its own start.
        assert "host.heap - - 1.0 MiB" in watched(tmp_path)

    def test_ranks(self, tmp_path):
        ranks = ["RANK=4000000000", "WORLD_SIZE=4294967295"]
        Trace(environment=ranks).step(MIB).finish().write(tmp_path)
        (warning,) = bounded_report(tmp_path)["warnings"]
        assert "ranks 0-3999999999, 4000000001-4294967294 of 4294967295" in warning["message"]
        for form in ("text", "markdown", "csv", "html"):
            assert bounded("report", tmp_path, "--jobs", 1, "--format", form).returncode == 0

    @staticmethod
    def idle_for_ever(planted, markers):
        for _ in range(markers):
            planted.begin("interval", "CLOCK", due_ns=1, missed=1 << 60, interval_ns=1)
        return planted.finish()

    def test_missed_clock_steps(self, tmp_path):
        self.idle_for_ever(Trace(), markers=20_000).write(tmp_path)
        result = bounded("report", tmp_path, "--jobs", 1, "--no-steps", memory_mib=1024)
        # The first 1,000 markers make up for 1,000 each, and the others for one.
        assert str(1000 * 1001 + 19_000 * 2) in result.stdout.replace(",", ""), result

    def test_steps_times_devices(self, tmp_path):
        planted = Trace()
        for ordinal in range(1024):
            planted.event(torch_sample={"ordinal": ordinal})
        path = self.idle_for_ever(planted, markers=1000).write(tmp_path)
        report = bounded_report(tmp_path, "--no-steps", "--series", "host.heap", memory_mib=2048)
        assert_blames(report, path, "figures for a trace of its size")


class TestSizes:
    @pytest.mark.parametrize(
        "plant",
        [
            lambda trace: trace.allocate(16, PIB),
            lambda trace: trace.event(map={"size_bytes": PIB, "backing": "PRIVATE_ANONYMOUS"}),
            lambda trace: trace.event(cuda_allocate={"size_bytes": 1 << 63}),
            lambda trace: trace.event(pool_allocate={"size_bytes": (1 << 64) - 1}),
            lambda trace: trace.event(device_sample={"process_bytes": 1 << 63}),
            lambda trace: trace.begin("x" * 361),
            lambda trace: trace.event(scope={"id": 2, "name": "x" * 361}),
        ],
        ids=["heap", "mapping", "driver", "pool", "sample", "phase", "scope"],
    )
    def test_one_that_cannot_be_real_is_damage(self, tmp_path, plant):
        path = plant(Trace().step(MIB).flush()).finish().write(tmp_path)
        assert_only_the_first_step_is_read(path, "a size or a name beyond the limit")

    def test_the_largest_is_read(self, tmp_path):
        Trace().step(PIB - 1).event(heap_failure={"size_bytes": (1 << 64) - 1}).finish().write(
            tmp_path
        )
        report = bounded_report(tmp_path)
        assert (report["complete"], figures(main_process(report))[0]["peak"]) == (True, PIB - 1)

    def test_a_sum_that_cannot_be_real_is_damage(self, tmp_path):
        path = Trace().allocate(16, PIB - 1).allocate(32, 1).finish().write(tmp_path)
        assert_blames(bounded_report(tmp_path), path, "host.heap passes the limit of 1 PiB")


class TestStacks:
    @staticmethod
    def frames_of(folder, planted, stack):
        planted.step(MIB, stack=stack).finish().write(folder)
        result = bounded("explain", folder, "--jobs", 1, "--by", "stack", "--format", "json")
        assert result.returncode == 0, result.stderr
        (holder,) = json.loads(result.stdout)["holders"]
        return holder["label"].split(" > ")

    def test_a_cycle(self, tmp_path):
        planted = Trace()
        call = planted.stack(python_frame("train.py", 1, "main")) - 1
        planted.event(call_path={"first_id": 100, "parent": 101, "calls": [call]})
        planted.event(call_path={"first_id": 101, "parent": 100, "calls": [call]})
        outer, inner = self.frames_of(tmp_path, planted, 101)
        assert (outer, "main" in inner) == ("...", True)

    def test_depth(self, tmp_path):
        planted = Trace()
        call = planted.stack(python_frame("train.py", 1, "main")) - 1
        planted.event(call_path={"first_id": 100, "calls": [call] * 900_000})
        outer, *inner = self.frames_of(tmp_path, planted, 100 + 899_999)
        assert (outer, len(inner), "main" in inner[0]) == ("...", 1024, True)

    def test_a_name(self, tmp_path):
        planted = Trace()
        stack = planted.stack(python_frame("train.py", 1, "z" * 900_000))
        (frame,) = self.frames_of(tmp_path, planted, stack)
        assert frame.count("z") == 4096


class TestSymbols:
    @staticmethod
    def warning_for(folder, content):
        planted = Trace()
        planted.step(MIB, stack=planted.stack(python_frame("train.py", 1, "main")))
        planted.finish().write(folder).with_suffix(".symbols").write_bytes(content)
        result = bounded("explain", folder, "--jobs", 1, "--format", "json", memory_mib=200)
        explanation = json.loads(result.stdout)
        assert [holder["bytes"] for holder in explanation["holders"]] == [MIB]
        assert warning_codes(explanation) == {"corrupt_symbols"}
        return result.stderr

    @pytest.mark.parametrize("mib", [5, 250])
    def test_a_bomb(self, tmp_path, mib):
        bomb = zeros_compressed(mib)
        assert f"limit of {4 * MIB + 256 * len(bomb)} bytes" in self.warning_for(tmp_path, bomb)

    def test_a_bomb_after_a_small_frame(self, tmp_path, gibibyte_bomb):
        content = zstandard.compress(b"\n\0") + gibibyte_bomb
        assert "cannot be read" in self.warning_for(tmp_path, content)


class TestBaselines:
    HEAD = '{"truepeak_baseline": 1, "figures": '

    @pytest.mark.parametrize(
        ("make_text", "cause"),
        [
            (lambda: "[" * 30_000_000, "nested deeper than the limit of 16"),
            (lambda: '{"a":' * 6_000_000, "nested deeper than the limit of 16"),
            (lambda: "[" + "0," * 15_000_000, "more than the limit of 2000000 values"),
            (lambda: "[" + "{}," * 900_000 + "{}]}", "figures[0]: 'series' is missing"),
            (lambda: " " * (64 * MIB), "too large"),
        ],
        ids=["lists", "objects", "values", "figures", "size"],
    )
    def test_is_refused(self, tmp_path, make_text, cause):
        path = tmp_path / "memory.json"
        path.write_text(self.HEAD + make_text())
        result = bounded("check", ROOT / "tests" / "data" / "format-1", "--baseline", path)
        assert result.returncode == 2
        assert str(path) in result.stderr
        assert cause in result.stderr
