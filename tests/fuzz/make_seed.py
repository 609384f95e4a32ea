"""usage: make_seed.py RUN SEED

Turns a small recording into an input of the `run` target. It keeps few of the heap's events and of
the samples, and nothing that names the machine. Run it with the tests' Python.
"""

import json
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import zstandard
from google.protobuf import descriptor_pb2, json_format, message_factory

sys.path.insert(0, str(Path(__file__).parent.parent))
from harness import ROOT, truepeak

MOST_SMALL_BLOCKS = 8
MOST_SAMPLES = 2
# As in ledger/model/series.cc.
HOST_SERIES = ["heap", "mapped", "shared", "tensors", "pinned", "resident"]
DEVICE_SERIES = ["used", "allocated", "reserved", "driver", "managed"]
DEVICE_SERIES += ["active", "inactive", "process", "unattributed", "free"]


def message_classes():
    with tempfile.NamedTemporaryFile() as output:
        options = ["--experimental_allow_proto3_optional", "--include_imports", "-o", output.name]
        subprocess.run(["protoc", *options, "tests/fuzz/run.proto"], cwd=ROOT, check=True)
        return message_factory.GetMessages(
            descriptor_pb2.FileDescriptorSet.FromString(output.read()).file
        )


def without_folders(text):
    """Libraries stay recognisable."""
    if isinstance(text, bytes):
        return without_folders(text.decode("latin-1")).encode("latin-1")
    return re.sub(r"/[^\s:]*/", lambda m: "lib/python3/" if "/python3" in m[0] else "", text)


def series_number(name):
    place, kind = name.split(".")
    if place == "host":
        return HOST_SERIES.index(kind)
    return len(HOST_SERIES) + int(place[4:]) * len(DEVICE_SERIES) + DEVICE_SERIES.index(kind)


def describe(trace, process):
    for name in ("pid", "parent_pid", "sequence", "forked", "stacks", "visibility"):
        setattr(trace.process, name, getattr(process, name))
    trace.process.host, trace.process.boot_id = "node1", "boot"
    trace.process.start_ticks = trace.process.start_ns = trace.process.trace_id = 1
    trace.process.argv.extend(without_folders(word)[:20] for word in process.argv[:2])
    trace.process.environment.extend(process.environment)


def add_row(trace, line):
    row = trace.rows.add(stream=line.stream, ticks=1, stack=line.stack)
    if line.HasField("heap"):
        row.heap.CopyFrom(line.heap)
    elif line.HasField("summary"):
        record = line.summary
        row.summary.kind, row.summary.series = record.kind, series_number(record.series)
        row.summary.value = record.bytes or record.levels_ago
        row.summary.detail = record.scope + 1 if record.HasField("scope") else record.count
    else:
        row.event.CopyFrom(line.event)
        scrub(row.event, now=len(trace.rows) + 1)


def scrub(event, now):
    match event.WhichOneof("kind"):
        case "sample":
            event.sample.ticks = event.sample.time_ns = now
        case "text":
            event.text.part = without_folders(event.text.part)
        case "launch":
            event.launch.path = without_folders(event.launch.path)
        case "notice":
            event.notice.message = without_folders(event.notice.message)[:20]
        case "code_file":
            event.code_file.build_id = event.code_file.build_id[:2]
            event.code_file.size_bytes = event.code_file.modified_ns = 0


def add_symbols(run, path):
    run.symbols.MergeFromString(zstandard.decompress(path.read_bytes()))
    for file in run.symbols.files:
        name, is_path = file.identity.partition(b":")[0], file.identity.startswith(b"/")
        file.identity = without_folders(name) + b":0:0" if is_path else file.identity[:2]
        for places in file.positions.values():
            for place in places.places:
                place.file, place.function = without_folders(place.file), place.function[:40]


def main(folder, seed):
    classes = message_classes()
    run, seen = classes["truepeak.fuzz.Run"](), Counter()
    for text in truepeak("dump", folder, check=True).stdout.splitlines():
        line = json_format.ParseDict(json.loads(text), classes["truepeak.trace.DumpLine"]())
        is_small = line.HasField("heap") and not line.stack
        is_sample = line.event.HasField("sample")
        seen["small"] += is_small
        seen["samples"] += is_sample
        if line.HasField("process"):
            describe(run.traces.add(), line.process)
            seen.clear()
        elif line.HasField("end"):
            run.traces[-1].end.kind, run.traces[-1].end.code = line.end.kind, line.end.code
        elif not (is_small and seen["small"] > MOST_SMALL_BLOCKS) and not (
            is_sample and seen["samples"] > MOST_SAMPLES
        ):
            add_row(run.traces[-1], line)
    for path in Path(folder).glob("*.symbols"):
        add_symbols(run, path)
    Path(seed).write_bytes(run.SerializeToString(deterministic=True))


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
