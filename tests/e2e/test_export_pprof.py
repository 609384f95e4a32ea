"""`truepeak export --to pprof`, read back with the pprof that comes with Go."""

import dataclasses
import gzip
import re
import sys

import pytest
from export_support import START_UNIX_NS, export, killed_in_a_step, training, with_lost_events
from trace_files import (
    BACKWARD_LABEL,
    Trace,
    layer_label,
    native_frame,
    operation_label,
    python_frame,
    scope_label,
    write_run,
)

from harness import MIB, compile_c, execute, truepeak

MAIN = python_frame("/job/train.py", 30, "<module>")
ATTENTION = python_frame("/job/model.py", 88, "Attention.forward")
LINEAR = python_frame(
    "/venv/lib/python3.11/site-packages/torch/nn/linear.py", 125, "Linear.forward"
)


def pprof(path, *options):
    result = execute("go", "tool", "pprof", *options, path, env={"TZ": "UTC"})
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


@dataclasses.dataclass
class Sample:
    count: int
    size_bytes: int
    # Outermost first: "NAME FILE:LINE", or only the name if there is no file.
    frames: list
    labels: dict


def samples_of(path):
    """Largest first."""
    _, samples, locations, _ = re.split(
        "(?m)^(?:Samples:|Locations|Mappings)$", pprof(path, "-raw")
    )
    frames = dict(re.findall(r"(?m)^ *(\d+): 0x0 M=1 (.*?)(?: :0)?(?::0)? s=0", locations))
    found = re.findall(r"(?m)^ *(\d+) +(\d+): ([\d ]+)\n(?: +([a-z].*))?", samples)
    parsed = [
        Sample(
            int(count),
            int(size),
            [frames[location] for location in reversed(ids.split())],
            dict(re.findall(r"(\w+):\[(.*?)\]", labels)),
        )
        for count, size, ids, labels in found
    ]
    return sorted(parsed, key=lambda sample: -sample.size_bytes)


def total_bytes(path, *options):
    return int(re.search(r"of (\d+)B total", pprof(path, "-top", "-unit=B", *options))[1])


@pytest.fixture
def exported(tmp_path):
    def profile(*traces, options=()):
        export(write_run(tmp_path / "run", *traces), "pprof", tmp_path / "peak.pb.gz", *options)
        return tmp_path / "peak.pb.gz"

    return profile


def model():
    """7,000,045 bytes at the peak, and other blocks before and after it."""
    trace = Trace(start_unix_ns=START_UNIX_NS)
    forward = trace.stack(scope_label("model-a"), MAIN, layer_label("attn"), ATTENTION, LINEAR)
    backward = trace.stack(
        BACKWARD_LABEL, operation_label("MmBackward0"), native_frame("/gone/libk.so", 0x1234)
    )
    other = trace.stack(python_frame("/job/data.py", 5, "load"))
    trace.spike(6_000_000, other).allocate(0x100, 40).allocate(0x110, 5).begin()
    trace.allocate(0x200, 2_000_000, forward).allocate(0x300, 2_000_000, forward)
    trace.at(1000 + 10**9).spike(3_000_000, backward)
    return trace.allocate(0x400, 1_000_000, other).end().finish()


def test_has_what_was_live_at_the_peak_with_whole_stacks_and_labels(exported):
    assert samples_of(exported(model())) == [
        Sample(
            2,
            4_000_000,
            [
                "pass forward",
                "scope model-a",
                "<module> /job/train.py:30",
                "layer attn",
                "Attention.forward /job/model.py:88",
                f"Linear.forward {LINEAR.path}:125",
            ],
            {"layer": "attn", "pass": "forward", "scope": "model-a"},
        ),
        Sample(
            1,
            3_000_000,
            ["pass backward", "MmBackward0", "libk.so+0x1234"],
            {"pass": "backward", "operation": "MmBackward0"},
        ),
        Sample(2, 45, ["small blocks"], {}),
    ]


def test_is_a_gzipped_heap_profile_whose_total_is_the_peak(exported):
    path = exported(model())

    assert b"inuse_space" in gzip.decompress(path.read_bytes())
    assert total_bytes(path) == 7_000_045
    top = pprof(path, "-top")
    assert "Peak: 7000045 bytes of host.heap in train step 0\n" in top
    assert "Process: python train.py (pid 100) on node1\n" in top
    assert "Type: inuse_space\n" in top
    assert "of 5 total" in pprof(path, "-top", "-inuse_objects")
    assert "accounting for 4000000B" in pprof(path, "-top", "-unit=B", "-tagfocus=layer=attn")
    assert "Time: 2023-11-14 22:13:21 +0000 UTC" in pprof(path, "-raw")


def test_the_default_is_the_fullest_device(exported):
    trace = Trace().allocate(0x100, 8 << 30)
    for ordinal, size_bytes in enumerate([1 << 30, (5 << 30) + 1]):
        block = {"address": (ordinal + 1) << 40, "size_bytes": size_bytes, "ordinal": ordinal}
        trace.event(trace.stack(MAIN), cuda_allocate=block)
    path = exported(trace.finish())

    assert samples_of(path) == [Sample(1, (5 << 30) + 1, ["<module> /job/train.py:30"], {})]
    assert "of cuda1.used in startup\n" in pprof(path, "-top")


@pytest.mark.parametrize(
    ("options", "mib"),
    [
        ("", 610),
        ("--rank 0", 600),
        ("--pid 100", 600),
        ("--step train:2", 510),
        ("--step validation --rank 0", 303),
        ("--step startup --series host.heap", 160),
    ],
)
def test_options_choose_the_peak(exported, options, mib):
    path = exported(training(rank=0), training(101, 10 * MIB, rank=1), options=options.split())
    assert total_bytes(path) == mib * MIB


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--step train:3", "train:0 to train:2"),
        ("--series host.resident", "host.resident is sampled"),
        ("--pid 7", "no pid '7'"),
        ("--phase train", "--step PHASE"),
        ("--series host.heap,host.mapped", "one --series"),
        ("--rank 0 --rank 1", "one --rank"),
    ],
)
def test_a_peak_that_cannot_be_shown_is_an_error(tmp_path, options, cause):
    run = write_run(tmp_path / "run", training())
    result = truepeak("export", run, "--to", "pprof", "-o", tmp_path / "out", *options.split())

    assert result.returncode == 2 and cause in result.stderr
    assert not (tmp_path / "out").exists()


def test_a_partial_step_is_marked(exported):
    path = exported(killed_in_a_step(), options=["--step", "train:1"])
    assert "Peak: 700 bytes of host.heap in train step 1 (partial)\n" in pprof(path, "-top")


def test_lost_events_show_in_the_profile(exported):
    top = pprof(exported(with_lost_events()), "-top")
    assert "Peak: 1000 bytes of host.heap (approximate)" in top
    assert re.search("(?m)^incomplete: .*the disk was full", top)


def test_a_run_without_stacks_has_its_total_and_the_remedy(tmp_path):
    run = write_run(tmp_path / "run", Trace(stacks="NO_STACKS").step(1000).finish())

    assert "record it without --stacks none" in export(run, "pprof", tmp_path / "out")
    assert samples_of(tmp_path / "out") == [Sample(1, 1000, ["blocks without a stack"], {})]


def test_the_programs_text_stays_text(exported):
    trace = Trace(argv=["\x1b[2Jtrain"])
    stack = trace.stack(
        scope_label(b"a\xff\nb"), python_frame(b"/caf\xe9.py", 1, "f\u00e9(x)::<y>")
    )
    path = exported(trace.step(1000, "a\nb", stack).finish())

    (sample,) = samples_of(path)
    assert sample.frames == ["scope a??b", "f\u00e9(x)::<y> /caf?.py:1"]
    assert sample.labels == {"scope": "a??b"}
    assert "File: ?[2Jtrain\nPeak: 1000 bytes of host.heap in a?b step 0\n" in pprof(path, "-top")


def test_a_recorded_c_program_has_its_functions_and_lines(record, tmp_path):
    source = """#line 1 "/job/solver.c"
        #include <stdlib.h>
        void* grid(void) { return malloc(3000000); }
        int main(void) {
          for (int i = 0; i < 2; ++i) grid();
          free(malloc(1000000));
        }
    """
    recording = record(compile_c(tmp_path / "solver", source, "-g", "-fno-builtin"))
    export(recording.folder, "pprof", tmp_path / "peak.pb.gz")

    grids, spike, *_ = samples_of(tmp_path / "peak.pb.gz")
    assert (grids.count, grids.size_bytes, spike.size_bytes) == (2, 6_000_000, 1_000_000)
    assert grids.frames[-2:] == ["main /job/solver.c:4", "grid /job/solver.c:2"]
    assert spike.frames[-1] == "main /job/solver.c:5"
    assert total_bytes(tmp_path / "peak.pb.gz") == recording.main["peaks"]["host.heap"]


def test_a_recorded_python_program_has_its_lines_and_scopes(record, tmp_path):
    script = tmp_path / "serve.py"
    script.write_text(
        "import truepeak\n"
        "def load():\n"
        "    return bytearray(50_000_000)\n"
        "with truepeak.scope('model-a'):\n"
        "    load()\n"
    )
    recording = record(sys.executable, script)
    export(recording.folder, "pprof", tmp_path / "peak.pb.gz")

    largest, *_ = samples_of(tmp_path / "peak.pb.gz")
    # A bytearray ends with a NUL.
    assert 50_000_000 < largest.size_bytes < 50_000_100
    assert [frame for frame in largest.frames if "serve.py" in frame] == [
        f"<module> {script}:5",
        f"load {script}:3",
    ]
    assert largest.labels == {"scope": "model-a"}
    assert total_bytes(tmp_path / "peak.pb.gz") == recording.main["peaks"]["host.heap"]
