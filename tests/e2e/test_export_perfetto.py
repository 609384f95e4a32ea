"""`truepeak export --to perfetto`, read back with Perfetto's own schema."""

import dataclasses
import random

import pytest
from export_support import (
    SECOND,
    START_UNIX_NS,
    export,
    killed_in_a_step,
    read_back,
    training,
    with_lost_events,
)
from trace_files import Trace, write_run

from harness import MIB, TRUEPEAK, python, start


@dataclasses.dataclass
class Slice:
    name: str
    start_ns: int
    end_ns: int
    arguments: dict


@dataclasses.dataclass
class Track:
    descriptor: dict
    children: dict = dataclasses.field(default_factory=dict)
    slices: list = dataclasses.field(default_factory=list)
    instants: list = dataclasses.field(default_factory=list)
    # (time in nanoseconds, bytes)
    points: list = dataclasses.field(default_factory=list)

    def __getitem__(self, name):
        return self.children[name]

    @property
    def levels(self):
        return [level for _, level in self.points]

    def add(self, time_ns, event):
        kind = event["type"]
        assert (kind == "TYPE_COUNTER") == ("counter" in self.descriptor)
        if kind == "TYPE_COUNTER":
            assert not self.points or self.points[-1][0] <= time_ns
            self.points.append((time_ns, int(event["counter_value"])))
        elif kind == "TYPE_SLICE_END":
            assert self.slices[-1].end_ns is None and self.slices[-1].start_ns <= time_ns
            self.slices[-1].end_ns = time_ns
        else:
            begun = Slice(
                event["name"], time_ns, None, values_of(event.get("debug_annotations", []))
            )
            if kind == "TYPE_INSTANT":
                self.instants.append(begun)
            else:
                assert not self.slices or self.slices[-1].end_ns <= time_ns
                self.slices.append(begun)


def values_of(annotations):
    values = {}
    for annotation in annotations:
        name = annotation.pop("name")
        ((kind, value),) = annotation.items()
        convert = {"dict_entries": values_of, "int_value": int, "uint_value": int}.get(kind)
        values[name] = convert(value) if convert else value
    return values


def tracks_of(path):
    """The tracks at the top, by name."""
    by_uuid, top = {}, {}
    for packet in read_back("perfetto", path):
        assert packet["trusted_packet_sequence_id"] != 0
        if descriptor := packet.get("track_descriptor"):
            parent = descriptor.get("parent_uuid")
            siblings = by_uuid[parent].children if parent else top
            name = descriptor.get("name") or descriptor["process"]["process_name"]
            assert descriptor["uuid"] not in by_uuid and name not in siblings
            siblings[name] = by_uuid[descriptor["uuid"]] = Track(descriptor)
        elif event := packet.get("track_event"):
            by_uuid[event["track_uuid"]].add(int(packet["timestamp"]), event)
    assert all(one.end_ns is not None for track in by_uuid.values() for one in track.slices)
    return top


@pytest.fixture
def exported(tmp_path):
    def tracks(*traces, options=()):
        export(write_run(tmp_path / "run", *traces), "perfetto", tmp_path / "out.pftrace", *options)
        return tracks_of(tmp_path / "out.pftrace")

    return tracks


def test_steps_are_slices_at_their_wall_times_with_their_figures(exported):
    process = exported(training())["python train.py (pid 100) on node1"]

    assert process.descriptor["process"]["pid"] == 100
    assert process.descriptor["process"]["cmdline"] == ["python", "train.py"]
    assert [
        (
            one.name,
            (one.start_ns - START_UNIX_NS) / SECOND,
            (one.end_ns - START_UNIX_NS) / SECOND,
            one.arguments["host.heap"]["peak"] / MIB,
        )
        for one in process["steps"].slices
    ] == [
        ("startup", 0, 1, 150),
        ("train step 0", 1, 2, 400),
        ("train step 1", 3, 4, 600),
        ("train step 2", 5, 6, 500),
        ("validation step 0", 7, 8, 303),
        ("shutdown", 8, 9, 103),
    ]
    third = process["steps"].slices[3].arguments
    assert (third["phase"], third["index"], third["epoch"]) == ("train", 2, 1)
    assert third["host.heap"] == {"start": 102 * MIB, "peak": 500 * MIB, "end": 103 * MIB}
    assert third["host.resident (sampled)"]["peak"] == 64 * MIB


def test_each_series_is_a_counter_in_bytes_that_ends_with_the_process(exported):
    (process,) = exported(training()).values()

    counters = {name: track for name, track in process.children.items() if name != "steps"}
    assert set(counters) == {"host.heap", "host.mapped", "host.shared", "host.resident (sampled)"}
    assert all(c.descriptor["counter"] == {"unit": "UNIT_SIZE_BYTES"} for c in counters.values())
    heap = counters["host.heap"]
    assert {150, 400, 600, 500, 202, 303} <= {level / MIB for level in heap.levels}
    assert (START_UNIX_NS + 3 * SECOND + 10, 600 * MIB) in heap.points
    assert heap.points[-1] == (START_UNIX_NS + 9 * SECOND, 0)


def test_a_busy_run_is_thinned_and_keeps_its_shortest_spikes(exported):
    trace, sizes, spikes = Trace(), random.Random(1), []
    for burst in range(1, 21):
        trace.at(burst * SECOND)
        for n in range(1000):
            trace.spike(sizes.randrange(1, 1000))
            if n == 37 * burst:
                trace.spike(burst * MIB)
                spikes.append(burst * MIB)
        trace.flush()
    (process,) = exported(trace.finish()).values()

    levels = process["host.heap"].levels
    assert [level for level in levels if level >= 1000] == spikes
    assert len(levels) < 200


def test_device_series_and_failed_allocations(exported):
    trace = Trace().event(cuda_allocate={"address": 0x1000, "size_bytes": 5 << 30, "ordinal": 1})
    trace.event(device_sample={"ordinal": 1, "process_bytes": 6 << 30, "free_bytes": 2 << 30})
    trace.begin().at(5000).event(cuda_failure={"size_bytes": 3 << 30, "ordinal": 1})
    (process,) = exported(trace.finish(code=1)).values()

    assert process["cuda1.used"].levels[-2:] == [5 << 30, 0]
    # The card does not fill up because the process ends.
    assert process["cuda1.free (sampled)"].levels == [2 << 30]
    (failure,) = process["failed allocations"].instants
    assert failure.start_ns == 4000
    assert failure.arguments == {"series": "cuda1.driver", "bytes": 3 << 30}
    assert [instant.name for instant in process["steps"].instants] == ["exit 1"]


def test_says_when_it_has_only_the_last_failures(exported):
    trace = Trace().event(cuda_allocate={"address": 0x1000, "size_bytes": MIB})
    for _ in range(1003):
        trace.event(cuda_failure={"size_bytes": MIB})
    (process,) = exported(trace.finish()).values()

    assert len(process["failed allocations (the last 1000 of 1003)"].instants) == 1000


def test_a_sampled_series_is_absent_until_its_first_reading(exported):
    trace = Trace(resident=0).step(1000).begin().sample(8192).end().finish()
    (process,) = exported(trace).values()

    first, second = process["steps"].slices[1:3]
    assert "host.resident (sampled)" not in first.arguments
    assert second.arguments["host.resident (sampled)"]["peak"] == 8192
    assert process["host.resident (sampled)"].levels[0] == 8192


def test_partial_and_asynchronous_steps_are_marked(exported):
    asynchronous = Trace(101, rank=1).step(1000, asynchronous=True).finish()
    tracks = exported(killed_in_a_step(rank=0), asynchronous)

    killed = tracks["rank 0: python train.py (pid 100) on node1"]["steps"]
    assert [(one.name, one.arguments["partial"]) for one in killed.slices[1:]] == [
        ("train step 0", False),
        ("train step 1 (partial)", True),
    ]
    assert [instant.name for instant in killed.instants] == ["killed by SIGKILL"]
    queued = tracks["rank 1: python train.py (pid 101) on node1"]["steps"]
    assert queued.slices[1].name == "train step 0 (asynchronous)"


def test_lost_events_show_in_the_trace(exported):
    tracks = exported(with_lost_events())

    (warning,) = tracks.pop("INCOMPLETE: events were lost").instants
    assert "the disk was full" in warning.name
    (process,) = tracks.values()
    assert "host.heap" not in process.children
    assert max(process["host.heap (approximate)"].levels) == 1000
    assert "host.heap (approximate)" in process["steps"].slices[1].arguments


def test_hosts_with_unrelated_clocks_and_the_same_pids_line_up(exported):
    booted_long_ago = training(rank=1, host="node2", start_ns=900_000 * SECOND)
    # The wall clock was set back an hour before this one started.
    set_back = START_UNIX_NS - 3600 * SECOND
    later = training(101, rank=2, start_ns=1000 + 2 * SECOND, start_unix_ns=set_back)
    tracks = exported(training(rank=0), booted_long_ago, later)

    assert {
        name: track["steps"].slices[1].start_ns - START_UNIX_NS for name, track in tracks.items()
    } == {
        "rank 0: python train.py (pid 100) on node1": SECOND,
        "rank 1: python train.py (pid 100) on node2": SECOND,
        "rank 2: python train.py (pid 101) on node1": 3 * SECOND,
    }
    assert len({track.descriptor["process"]["pid"] for track in tracks.values()}) == 3


def test_rank_phase_and_series_narrow_it(exported):
    options = ["--rank", "1", "--phase", "validation", "--series", "host.heap"]
    (process,) = exported(training(rank=0), training(101, MIB, rank=1), options=options).values()

    assert set(process.children) == {"steps", "host.heap"}
    (step,) = process["steps"].slices
    assert step.arguments["host.heap"]["peak"] == 304 * MIB
    assert max(process["host.heap"].levels) == 601 * MIB
    assert process["host.heap"].points[-1] == (START_UNIX_NS + 9 * SECOND, 0)


def test_the_counters_of_a_running_job_do_not_drop(tmp_path):
    program = python("""
        import sys, truepeak
        with truepeak.step("train"):
            kept = bytearray(50 << 20)
            print(flush=True)
            sys.stdin.read()
    """)
    with start(TRUEPEAK, "run", "-q", "-o", tmp_path / "run", "--", *program) as job:
        job.stdout.readline()
        stderr = export(tmp_path / "run", "perfetto", tmp_path / "out.pftrace")

    assert "still running" in stderr
    _warnings, process = tracks_of(tmp_path / "out.pftrace").values()
    assert process["steps"].slices[-1].name == "train step 0 (partial)"
    assert process["host.heap"].levels[-1] > 50 * MIB


def test_a_recorded_program_with_an_exec_and_text_that_is_not_utf8(record, tmp_path):
    program = python(r"""
        import truepeak
        with truepeak.step("\u00e9\x1b[2J"):
            bytearray(50 << 20)
    """)
    recording = record("env", *program, "caf\udce9")
    export(recording.folder, "perfetto", tmp_path / "out.pftrace")

    before, after = tracks_of(tmp_path / "out.pftrace").values()
    assert after.descriptor["process"]["cmdline"][-1] == "caf?"
    assert after.descriptor["process"]["pid"] == recording.main["pid"]
    assert before.descriptor["process"]["pid"] != recording.main["pid"]
    step = after["steps"].slices[1]
    assert step.name == "\u00e9?[2J step 0"
    heap = step.arguments["host.heap"]
    assert 0 <= heap["peak"] - heap["start"] - 50 * MIB < MIB
    assert max(after["host.heap"].levels) == heap["peak"]
