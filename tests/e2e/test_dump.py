"""`truepeak dump` gives other programs the whole trace."""

import os
import subprocess
import sys

import pytest
from google.protobuf import json_format
from trace_files import (
    ALLOCATE,
    FREE,
    REALLOCATE_FROM,
    REALLOCATE_TO,
    Trace,
    message,
    write_run,
)

from harness import MIB, TRUEPEAK, execute, report_of, truepeak

THREADS_AND_REALLOCS = """
import threading, truepeak
def work():
    grown = bytearray()
    for _ in range(40):
        grown += bytes(100_000)
with truepeak.step("train"):
    threads = [threading.Thread(target=work) for _ in range(3)]
    [thread.start() for thread in threads]
    [thread.join() for thread in threads]
"""


def dump(path):
    result = truepeak("dump", path)
    assert (result.returncode, result.stderr) == (0, "")
    return [json_format.Parse(line, message("DumpLine")) for line in result.stdout.split("\n")[:-1]]


def kinds(lines):
    return [line.WhichOneof("kind") for line in lines]


def heap_peak(lines):
    blocks, moving, level, peak = {}, {}, 0, 0
    for line in lines:
        heap = line.heap
        if heap.kind == FREE:
            level -= blocks.pop(heap.address, 0)
        elif heap.kind == REALLOCATE_FROM:
            moving[line.stream] = blocks.pop(heap.address, 0)
        elif heap.kind in (ALLOCATE, REALLOCATE_TO):
            blocks[heap.address] = heap.size_bytes
            level += heap.size_bytes - moving.pop(line.stream, 0)
            peak = max(peak, level)
    return peak


def test_a_real_recording_adds_up_to_the_reports_peak(record):
    run = record(sys.executable, "-c", THREADS_AND_REALLOCS)
    lines = dump(run.folder)
    assert {line.id for line in lines} == {run.main["id"]}
    assert (kinds(lines)[0], kinds(lines)[-1]) == ("process", "end")
    assert len({line.stream for line in lines}) > 1
    assert REALLOCATE_TO in {line.heap.kind for line in lines}
    times = [line.time_ns for line in lines]
    assert times == sorted(times)
    assert heap_peak(lines) == run.main["peaks"]["host.heap"] > 4_000_000


def test_streams_are_merged_by_time(tmp_path):
    trace = Trace().at(2000).allocate(0x100, 7).at(4000).reallocate(0x100, 0x7FFF00000000, 0)
    trace.on_stream(1).at(3000).allocate(0x200, 1 << 40).at(5000).free(0x200)
    lines = [line for line in dump(trace.finish().write(tmp_path)) if line.HasField("heap")]
    assert [
        (x.time_ns, x.stream, x.heap.kind, x.heap.address, x.heap.size_bytes) for x in lines
    ] == [
        (2000, 0, ALLOCATE, 0x100, 7),
        (3000, 1, ALLOCATE, 0x200, 1 << 40),
        (4000, 0, REALLOCATE_FROM, 0x100, 0),
        (4010, 0, REALLOCATE_TO, 0x7FFF00000000, 0),
        (5000, 1, FREE, 0x200, 0),
    ]


def test_messages_come_out_as_they_went_in(tmp_path):
    trace = (
        Trace(argv=['"quoted"\n', "é"], rank=3).begin("a\tb", epoch=0).finish("SIGNALED", code=9)
    )
    process, _, begin, end = dump(trace.write(tmp_path))
    assert process.process == trace.process
    assert begin.event.step_begin == message("StepBegin", phase="a\tb", source="EXPLICIT", epoch=0)
    assert end.end.code == 9


def test_an_end_at_an_unknown_time_is_still_in_order(tmp_path):
    lines = dump(Trace().at(5000).spike(1).finish("UNKNOWN_END", time_ns=0).write(tmp_path))
    assert (lines[-1].time_ns, lines[-1].end.time_ns) == (5010, 0)


def test_processes_follow_each_other_in_order_of_start(tmp_path):
    write_run(tmp_path, Trace(5, start_ns=1001).finish(), Trace(9, start_ns=1000).finish())
    assert [line.id for line in dump(tmp_path)] == 3 * ["node1-9-0"] + 3 * ["node1-5-0"]


def test_the_open_events_of_a_killed_process_are_included(tmp_path):
    Trace().flush().allocate(0x100, MIB).write(tmp_path)
    assert kinds(dump(tmp_path)) == ["process", "event", "heap"]
    assert heap_peak(dump(tmp_path)) == report_of(tmp_path)["job"]["peaks"]["host.heap"] == MIB


@pytest.mark.parametrize("name", [b'a"b\\c', b"a\nb", b"a\xffb"])
def test_any_file_name_gives_one_valid_id(tmp_path, name):
    Trace().spike(1).finish().write(tmp_path).rename(tmp_path / os.fsdecode(name + b".trace"))
    assert len({line.id for line in dump(tmp_path)}) == 1


def test_a_reader_that_stops_early_causes_no_message(tmp_path):
    Trace().finish().write(tmp_path)
    read_end, write_end = os.pipe()
    os.close(read_end)
    result = subprocess.run([TRUEPEAK, "dump", tmp_path], stdout=write_end, stderr=subprocess.PIPE)
    os.close(write_end)
    assert result.stderr == b""


def test_a_full_disk_is_an_error(tmp_path):
    Trace().finish().write(tmp_path)
    result = execute("sh", "-c", '"$0" dump "$1" >/dev/full', TRUEPEAK, tmp_path)
    assert result.returncode == 2
    assert "No space left" in result.stderr
