"""Reads and writes trace files from the published format alone, with none of the product's code."""

import dataclasses
import functools
import itertools
import os
import struct
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path

import xxhash
import zstandard
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from harness import ROOT

MAGIC = b"\x89TPK"
PROCESS, CHUNK, END = 1, 2, 3
# A frame header, up to its own checksum.
_HEADER = struct.Struct("<4sHHIIIIQI")
HEADER_BYTES = _HEADER.size + 4

ALLOCATE, FREE, REALLOCATE_FROM, REALLOCATE_TO, EVENT, STACK = range(1, 7)
RECORD_BYTES = 24
BUFFERS_HEADER_BYTES = 4096
SLOT_BYTES = 192 * 1024


@functools.cache
def _schema():
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder) / "trace.descriptors"
        options = ["--experimental_allow_proto3_optional", f"--descriptor_set_out={output}"]
        subprocess.run(["protoc", *options, "trace.proto"], cwd=ROOT / "proto", check=True)
        files = descriptor_pb2.FileDescriptorSet.FromString(output.read_bytes())
    pool = descriptor_pool.DescriptorPool()
    pool.Add(files.file[0])
    return pool


def message(type_name, /, **fields):
    """A new message of trace.proto."""
    descriptor = _schema().FindMessageTypeByName(f"truepeak.trace.{type_name}")
    return message_factory.GetMessageClass(descriptor)(**fields)


@dataclasses.dataclass
class Frame:
    type: int
    content: bytes
    stream: int = 0
    record_count: int = 0
    first_record: int = 0
    version: int = 1

    def encode(self):
        stored = zstandard.compress(self.content)
        header = _HEADER.pack(
            *(MAGIC, self.version, self.type, len(stored), len(self.content)),
            *(self.stream, self.record_count, self.first_record, xxhash.xxh32_intdigest(stored)),
        )
        return header + struct.pack("<I", xxhash.xxh32_intdigest(header)) + stored


def read_frames(path):
    """The frames of an undamaged trace."""
    data, frames = path.read_bytes(), []
    while data:
        magic, version, kind, stored_bytes, size, *place, checksum = _HEADER.unpack_from(data)
        (header_checksum,) = struct.unpack_from("<I", data, _HEADER.size)
        stored = data[HEADER_BYTES : HEADER_BYTES + stored_bytes]
        assert magic == MAGIC
        assert header_checksum == xxhash.xxh32_intdigest(data[: _HEADER.size])
        assert checksum == xxhash.xxh32_intdigest(stored)
        content = zstandard.ZstdDecompressor().stream_reader(stored, read_across_frames=True).read()
        assert len(content) == size
        frames.append(Frame(kind, content, *place, version))
        data = data[HEADER_BYTES + stored_bytes :]
    return frames


def write_frames(path, frames):
    path.write_bytes(b"".join(frame.encode() for frame in frames))


@dataclasses.dataclass
class _Entry:
    kind: int
    ticks: int
    address: int = 0
    size_bytes: int = 0
    event: object = None

    def records(self):
        """As a buffers file holds it."""
        address, size, body = self.address, self.size_bytes, b""
        if self.kind == EVENT:
            ((field, value),) = self.event.ListFields()
            body = value.SerializeToString()
            address, size = field.number, len(body)
        head = struct.pack("<QQQ", self.ticks, address, size << 8 | self.kind)
        return head + body + bytes(-len(body) % RECORD_BYTES)


def _chunk(entries):
    chunk = message("Chunk", kinds=bytes(entry.kind for entry in entries), address_shift=4)
    ticks = address = 0
    for entry in entries:
        chunk.tick_deltas.append(entry.ticks - ticks)
        ticks = entry.ticks
        if entry.kind == EVENT:
            chunk.events.append(entry.event)
            continue
        if entry.kind == STACK:
            chunk.stacks.append(entry.size_bytes)
            continue
        chunk.address_deltas.append((entry.address >> 4) - address)
        address = entry.address >> 4
        if entry.kind in (ALLOCATE, REALLOCATE_TO):
            chunk.sizes.append(entry.size_bytes)
    return chunk.SerializeToString()


@dataclasses.dataclass(frozen=True)
class Call:
    """A frame of a stack, or a label between frames. Its text may be str or bytes."""

    kind: str
    name: object = ""
    path: object = ""
    position: int = 0


def python_frame(path, line, function):
    return Call("PYTHON_CALL", function, path, line)


def native_frame(path, address):
    return Call("NATIVE_CALL", "", path, address)


def scope_label(name):
    return Call("SCOPE_LABEL", name)


def layer_label(name):
    return Call("LAYER_LABEL", name)


def operation_label(name):
    return Call("OPERATION_LABEL", name)


BACKWARD_LABEL = Call("BACKWARD_LABEL")


class Trace:
    """One process's planted events. A tick is a nanosecond, and each event takes 10 of them."""

    def __init__(self, pid=100, *, host="node1", rank=None, start_ns=1000, resident=4096, **fields):
        defaults = {"parent_pid": 1, "argv": ["python", "train.py"], "boot_id": f"boot-{host}"}
        self.process = message("Process", pid=pid, host=host, **defaults | fields)
        self.process.start_ticks = self.process.start_ns = self._now = start_ns
        self.process.trace_id = pid << 32 | start_ns
        if rank is not None:
            self.process.environment.append(f"RANK={rank}")
        self.frames = [Frame(PROCESS, self.process.SerializeToString())]
        self._stream = 0
        self._open = defaultdict(list)
        self._flushed_records = defaultdict(int)
        self._ids = {}
        self._unused_ids = itertools.count(1)
        self.sample(resident)

    def _add(self, kind, stack=0, **fields):
        self._now += 10
        if stack:
            self._open[self._stream].append(_Entry(STACK, self._now, size_bytes=stack))
        self._open[self._stream].append(_Entry(kind, self._now, **fields))
        return self

    def _open_records(self, stream):
        return b"".join(entry.records() for entry in self._open[stream])

    def _define(self, event_name, id_field="id", **fields):
        """Takes no time, so that stacks do not move the other events."""
        key = (event_name, repr(fields))
        if key not in self._ids:
            self._ids[key] = next(self._unused_ids)
            event = message("Event", **{event_name: {id_field: self._ids[key], **fields}})
            self._open[self._stream].append(_Entry(EVENT, self._now, event=event))
        return self._ids[key]

    def _define_text(self, text):
        part = text.encode() if isinstance(text, str) else text
        return self._define("text", part=part) if part else 0

    def _define_file(self, path):
        if not path:
            return 0
        identity = {}
        if os.path.isfile(path):
            status = os.stat(path)
            identity = {"size_bytes": status.st_size, "modified_ns": status.st_mtime_ns}
        return self._define("code_file", path=self._define_text(os.fsencode(path)), **identity)

    def stack(self, *calls):
        """Defines a stack from Calls, outermost first. Returns its id, for `stack=`.

        A trace that was not given a `stacks` mode becomes one of LARGE_STACKS.
        """
        if not self.process.stacks:
            self.process.stacks = "LARGE_STACKS"
            self.frames[0] = Frame(PROCESS, self.process.SerializeToString())
        stack = 0
        for call in calls:
            name, file = self._define_text(call.name), self._define_file(call.path)
            call_id = self._define(
                "call", kind=call.kind, name=name, file=file, position=call.position
            )
            stack = self._define("call_path", "first_id", parent=stack, calls=[call_id])
        return stack

    def at(self, time_ns):
        """Sets the time of the next event."""
        self._now = time_ns - 10
        return self

    def on_stream(self, stream):
        self._stream = stream
        return self

    def allocate(self, address, size_bytes, stack=0):
        return self._add(ALLOCATE, stack, address=address, size_bytes=size_bytes)

    def free(self, address):
        return self._add(FREE, address=address)

    def reallocate(self, old, new, size_bytes, stack=0):
        self._add(REALLOCATE_FROM, address=old)
        return self._add(REALLOCATE_TO, stack, address=new, size_bytes=size_bytes)

    def spike(self, size_bytes, stack=0):
        return self.allocate(0xF000, size_bytes, stack).free(0xF000)

    def event(self, stack=0, **fields):
        return self._add(EVENT, stack, event=message("Event", **fields))

    def sample(self, resident_bytes):
        now = self._now + 10
        return self.event(sample={"ticks": now, "time_ns": now, "resident_bytes": resident_bytes})

    def begin(self, phase="train", source="EXPLICIT", **fields):
        return self.event(step_begin={"phase": phase, "source": source, **fields})

    def end(self, source="EXPLICIT"):
        return self.event(step_end={"source": source})

    def step(self, spike_bytes, phase="train", stack=0, **fields):
        return self.begin(phase, **fields).spike(spike_bytes, stack).end()

    def flush(self):
        """Closes a chunk in each stream."""
        for stream, entries in self._open.items():
            count = len(self._open_records(stream)) // RECORD_BYTES
            if entries:
                first = self._flushed_records[stream]
                self.frames.append(Frame(CHUNK, _chunk(entries), stream, count, first))
            self._flushed_records[stream] += count
            entries.clear()
        return self

    def finish(self, kind="EXITED", **fields):
        self.flush()
        counts = [self._flushed_records[stream] for stream in range(max(self._open) + 1)]
        end = message("End", kind=kind, record_counts=counts, **{"time_ns": self._now} | fields)
        self.frames.append(Frame(END, end.SerializeToString()))
        return self

    def write(self, folder):
        """Unless it was finished, its open events go to a buffers file, as after a kill."""
        folder.mkdir(parents=True, exist_ok=True)
        path = folder / f"{self.process.host}-{self.process.pid}-{self.process.sequence}.trace"
        write_frames(path, self.frames)
        if self.frames[-1].type != END:
            path.with_suffix(".buffers").write_bytes(self._buffers())
        return path

    def _buffers(self):
        streams = max(self._open) + 1
        data = struct.pack("<8sIIQ", b"\x89TPKBUF\n", 1, streams, self.process.trace_id)
        for stream in range(streams):
            records, first = self._open_records(stream), self._flushed_records[stream]
            data = data.ljust(BUFFERS_HEADER_BYTES + stream * SLOT_BYTES, b"\0")
            data += struct.pack("<QQQ", first, first + len(records) // RECORD_BYTES, 0) + records
        return data


def write_run(folder, *traces):
    for trace in traces:
        trace.write(folder)
    return folder
