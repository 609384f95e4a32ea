"""Damage is named, what is readable is still reported, and no wrong figure passes as complete."""

import dataclasses
import json
import os
import random
import struct
import sys

import pytest
from trace_files import (
    BUFFERS_HEADER_BYTES,
    HEADER_BYTES,
    RECORD_BYTES,
    SLOT_BYTES,
    Trace,
    message,
    read_frames,
    write_frames,
)

from harness import MIB, figures, main_process, report_of, truepeak, warning_codes

PEAKS = [10 * MIB, 30 * MIB, 20 * MIB]
READERS = ["report", "dump"]


def three_steps():
    """A chunk for each step; the last is still open."""
    return Trace().step(PEAKS[0]).flush().step(PEAKS[1]).flush().step(PEAKS[2])


@pytest.fixture
def trace(tmp_path):
    return three_steps().finish().write(tmp_path / "run")


@pytest.fixture
def buffers(tmp_path):
    return three_steps().write(tmp_path / "run").with_suffix(".buffers")


def step_peaks(report):
    return [step["peak"] for step in figures(main_process(report))]


def offset_of_frame(path, index):
    return sum(len(frame.encode()) for frame in read_frames(path)[:index])


def overwrite(path, offset, data):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(data)


def flip(path, offset):
    overwrite(path, offset, bytes([path.read_bytes()[offset] ^ 0x10]))


def incomplete_report(path, code, cause):
    """The report of `path`'s folder, which must blame that file."""
    report = report_of(path.parent)
    assert not report["complete"]
    messages = [warning["message"] for warning in report["warnings"] if warning["code"] == code]
    assert any(str(path) in text and cause in text for text in messages), report["warnings"]
    return report


def assert_refused(command, argument, path, cause):
    result = truepeak(command, argument)
    assert (result.returncode, result.stdout) == (2, "")
    assert str(path) in result.stderr
    assert cause in result.stderr


def assert_never_passes(path):
    result = truepeak("report", path.parent, "--format", "json")
    assert result.returncode in (0, 2), result.stderr
    assert str(path) in result.stderr
    assert result.returncode == 2 or not json.loads(result.stdout)["complete"]


def test_the_undamaged_fixtures_are_complete(tmp_path):
    for name, planted in {"finished": three_steps().finish(), "killed": three_steps()}.items():
        report = report_of(planted.write(tmp_path / name).parent)
        assert (report["complete"], report["warnings"], step_peaks(report)) == (True, [], PEAKS)


@pytest.mark.parametrize("command", READERS)
class TestNothingIsReadable:
    def test_missing_folder(self, command, tmp_path):
        assert_refused(command, tmp_path / "absent", tmp_path / "absent", "No such file")

    def test_folder_without_traces(self, command, tmp_path):
        assert_refused(command, tmp_path, tmp_path, "no .trace file")

    def test_empty_file(self, command, trace):
        trace.write_bytes(b"")
        assert_refused(command, trace.parent, trace, "empty")

    def test_some_other_file(self, command, tmp_path):
        path = tmp_path / "notes.txt"
        path.write_text("loss went down\n" * 100)
        assert_refused(command, path, path, "not a truepeak trace")

    def test_named_pipe(self, command, tmp_path):
        path = tmp_path / "node1-7-0.trace"
        os.mkfifo(path)
        assert_refused(command, tmp_path, path, "not a regular file")

    def test_newer_version(self, command, trace):
        write_frames(trace, [dataclasses.replace(f, version=3) for f in read_frames(trace)])
        assert_refused(command, trace.parent, trace, "newer version")


def test_a_cut_trace_gives_the_steps_before_the_cut(trace):
    os.truncate(trace, offset_of_frame(trace, 3) + HEADER_BYTES + 5)
    assert step_peaks(incomplete_report(trace, "truncated_trace", "cut short")) == PEAKS[:2]


def test_no_cut_passes_as_complete(trace):
    boundaries = {offset_of_frame(trace, index) for index in range(5)}
    size = trace.stat().st_size
    for length in sorted({*boundaries, *range(0, size, 5), size - 1}, reverse=True):
        os.truncate(trace, length)
        assert_never_passes(trace)


def test_no_flipped_bit_passes_as_complete(trace):
    # 3 does not divide a header's size, so each of its bytes is hit in some frame.
    for offset in range(0, trace.stat().st_size, 3):
        flip(trace, offset)
        assert_never_passes(trace)
        flip(trace, offset)


@pytest.mark.parametrize("place", [0, 9, HEADER_BYTES + 3], ids=["magic", "header", "payload"])
def test_reading_goes_on_after_a_corrupt_chunk(trace, place):
    start = offset_of_frame(trace, 2)
    flip(trace, start + place)
    report = incomplete_report(trace, "corrupt_trace", f"corrupt at byte {start}")
    assert step_peaks(report) == [PEAKS[0], PEAKS[2]]
    assert report["series"]["host.heap"]["accuracy"] == "approximate"


def test_a_corrupt_first_frame_loses_only_the_description(trace):
    flip(trace, HEADER_BYTES + 3)
    report = incomplete_report(trace, "corrupt_trace", "corrupt at byte 0")
    assert (main_process(report)["pid"], step_peaks(report)) == (100, PEAKS)


@pytest.mark.parametrize("dropped", [0, 1, 2])
def test_a_dropped_chunk_is_noticed(trace, dropped):
    frames = read_frames(trace)
    del frames[1 + dropped]
    write_frames(trace, frames)
    report = incomplete_report(trace, "corrupt_trace", "records are missing")
    assert step_peaks(report) == PEAKS[:dropped] + PEAKS[dropped + 1 :]


def test_a_chunk_dropped_from_a_real_recording_is_noticed(record):
    (path,) = record(sys.executable, "-c", "[bytes(999) for _ in range(20000)]").folder.glob(
        "*.trace"
    )
    frames = read_frames(path)
    write_frames(path, frames)
    assert report_of(path.parent)["complete"]
    frames.remove([frame for frame in frames if frame.record_count][1])
    write_frames(path, frames)
    incomplete_report(path, "corrupt_trace", "records are missing")


def test_repeated_and_reordered_chunks_count_once(trace):
    process, first, second, third, end = read_frames(trace)
    write_frames(trace, [process, third, first, second, second, end])
    report = report_of(trace.parent)
    assert (report["complete"], step_peaks(report)) == (True, PEAKS)


@pytest.mark.parametrize("kinds", [b"\x01\x01", b"\x09"], ids=["short columns", "unknown kind"])
def test_a_chunk_with_good_checksums_and_bad_contents_is_skipped(trace, kinds):
    frames = read_frames(trace)
    chunk = message("Chunk", kinds=kinds, tick_deltas=[1], address_deltas=[1])
    frames[2].content = chunk.SerializeToString()
    write_frames(trace, frames)
    report = incomplete_report(trace, "corrupt_trace", "cannot be decoded")
    assert step_peaks(report) == [PEAKS[0], PEAKS[2]]


def test_damage_that_loses_nothing_is_only_a_warning(trace):
    trace.write_bytes(trace.read_bytes() + b"trailing bytes")
    report = report_of(trace.parent)
    assert (report["complete"], step_peaks(report)) == (True, PEAKS)
    assert warning_codes(report) == {"corrupt_trace"}


def test_a_loss_that_the_recorder_declared_is_passed_on(tmp_path):
    path = three_steps().finish(loss="the disk was full").write(tmp_path)
    incomplete_report(path, "events_lost", "the disk was full")


class TestOneTraceOfSeveral:
    @pytest.fixture
    def other(self, trace):
        return Trace(200).spike(50 * MIB).finish().write(trace.parent)

    def test_empty(self, other):
        other.write_bytes(b"")
        report = incomplete_report(other, "truncated_trace", "empty")
        assert step_peaks(report) == PEAKS
        assert report["job"]["accuracy"]["host.heap"] == "approximate"

    def test_newer_version(self, other):
        write_frames(other, [dataclasses.replace(f, version=3) for f in read_frames(other)])
        assert step_peaks(incomplete_report(other, "newer_version", "Upgrade")) == PEAKS

    def test_missing_parent(self, other):
        Trace(201, parent_pid=200, forked=True).finish().write(other.parent)
        other.unlink()
        incomplete_report(other, "missing_trace", "missing")

    def test_missing_child(self, other):
        Trace(199).event(child_ended={"pid": 200}).finish().write(other.parent)
        other.unlink()
        incomplete_report(other, "missing_trace", "missing")

    def test_missing_beside_its_buffers(self, trace):
        path = Trace(200).write(trace.parent)
        path.unlink()
        incomplete_report(path, "missing_trace", "missing")

    def test_a_process_that_lost_its_events_is_not_called_small(self, other):
        write_frames(other, read_frames(other)[:1])
        report = incomplete_report(other, "truncated_trace", "cut short")
        (process,) = [process for process in report["processes"] if process["pid"] == 200]
        assert process["peaks"] == {}
        assert process["role"] != "helper"


class TestBuffersOfAKilledProcess:
    SLOT = BUFFERS_HEADER_BYTES
    RECORDS = SLOT + RECORD_BYTES

    def test_missing(self, buffers):
        buffers.unlink()
        report = incomplete_report(buffers.with_suffix(".trace"), "truncated_trace", ".buffers")
        assert step_peaks(report) == PEAKS[:2]

    @pytest.mark.parametrize("length", [0, 20, SLOT, SLOT + 12, RECORDS + 30])
    def test_cut(self, buffers, length):
        os.truncate(buffers, length)
        assert step_peaks(incomplete_report(buffers, "corrupt_trace", "corrupt")) == PEAKS[:2]

    @pytest.mark.parametrize(
        ("offset", "data"),
        [
            pytest.param(0, b"XXXX", id="magic"),
            pytest.param(12, struct.pack("<I", 0), id="no streams"),
            pytest.param(12, struct.pack("<I", 1 << 30), id="too many streams"),
            pytest.param(16, struct.pack("<Q", 7), id="another trace's id"),
            pytest.param(SLOT, bytes(4096), id="zeroed page"),
            pytest.param(SLOT + 8, struct.pack("<Q", 1 << 40), id="impossible count"),
            pytest.param(RECORDS + 16, b"\x77", id="unknown kind"),
            pytest.param(RECORDS + RECORD_BYTES, b"\xff" * 8, id="event"),
        ],
    )
    def test_corrupt(self, buffers, offset, data):
        overwrite(buffers, offset, data)
        assert step_peaks(incomplete_report(buffers, "corrupt_trace", "corrupt")) == PEAKS[:2]

    def test_a_stream_that_the_header_forgot(self, tmp_path):
        path = Trace().on_stream(1).spike(MIB).write(tmp_path).with_suffix(".buffers")
        assert path.stat().st_size > self.SLOT + SLOT_BYTES
        overwrite(path, 12, struct.pack("<I", 1))
        incomplete_report(path, "corrupt_trace", "corrupt")

    def test_its_trace_is_cut(self, buffers):
        path = buffers.with_suffix(".trace")
        os.truncate(path, path.stat().st_size - 1)
        report = incomplete_report(path, "truncated_trace", "cut short")
        assert step_peaks(report) == [PEAKS[0], PEAKS[2]]

    def test_a_write_that_the_kill_interrupted_loses_nothing(self, buffers):
        path = buffers.with_suffix(".trace")
        path.write_bytes(path.read_bytes() + three_steps().flush().frames[-1].encode()[:-5])
        report = report_of(path.parent)
        assert (report["complete"], report["warnings"], step_peaks(report)) == (True, [], PEAKS)

    def test_random_damage_never_crashes_a_reader(self, buffers):
        original, chance = buffers.read_bytes(), random.Random(1)
        for attempt in range(60):
            buffers.write_bytes(original)
            overwrite(buffers, chance.randrange(self.SLOT, len(original)), chance.randbytes(2))
            assert truepeak(READERS[attempt % 2], buffers.parent).returncode == 0


@pytest.mark.parametrize(
    ("form", "mark"), [("text", "INCOMPLETE"), ("markdown", "INCOMPLETE"), ("csv", ",false\n")]
)
def test_every_format_says_that_it_is_incomplete(trace, form, mark):
    assert mark not in truepeak("report", trace.parent, "--format", form).stdout
    os.truncate(trace, trace.stat().st_size - 1)
    result = truepeak("report", trace.parent, "--format", form)
    assert mark in result.stdout
    assert "approximate" in result.stdout
    assert f"incomplete: {trace}" in result.stderr


def test_dump_prints_what_is_readable_and_names_the_damage(trace):
    flip(trace, offset_of_frame(trace, 2))
    result = truepeak("dump", trace.parent)
    assert result.returncode == 0
    assert [f'"{peak}"' in result.stdout for peak in PEAKS] == [True, False, True]
    assert f"incomplete: {trace}: corrupt" in result.stderr
