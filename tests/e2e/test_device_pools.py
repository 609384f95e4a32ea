"""Pools' blocks whose memory is unmapped under them, or is used again by a graph's replay."""

import json
import sys

import pytest
from cuda_support import MACHINE, by_phase

from harness import CUDASIM, MIB, ROOT, compile_c, figures
from summary_support import SUMMARY

PROGRAM = [CUDASIM, "--driver-only", sys.executable, ROOT / "tests/programs/device_pools.py"]
both_modes = pytest.mark.parametrize("options", [[], SUMMARY], ids=["full", "summary"])

# The functions of PyTorch that the recorder hooks or calls. It has no allocator to look into.
TORCH = """typedef struct { char type, index; } Device;
typedef struct { long device; void* id; } Stream;
static void* current;
static unsigned long total;
void UseStream(void* stream) { current = stream; }
Stream _ZN3c104cuda20getCurrentCUDAStreamEa(char index) { return (Stream){1, current}; }
void* _ZNK3c104cuda10CUDAStream6streamEv(Stream* stream) { return stream->id; }
void _ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE(
    void* block, long bytes, long allocated, long reserved, Device device) {}
void Report(void* block, long bytes) {
  total += bytes;
  _ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE(block, bytes, total, 0, (Device){1, 0});
}"""

# Says so on stdout if the main thread needed the loader's lock, which this constructor holds.
PLUGIN = """#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
__attribute__((constructor)) static void Wait(void) {
  int announce;
  struct pollfd proceed = {.events = POLLIN};
  sscanf(getenv("PIPES"), "%d %d", &announce, &proceed.fd);
  write(announce, "x", 1);
  puts(poll(&proceed, 1, 30000) == 1 ? "went on" : "stuck");
}"""


def library(path, source):
    return compile_c(path, source, "-shared", "-fPIC", "-Wl,-z,now")


@both_modes
@pytest.mark.parametrize("seed", range(3))
def test_tensors_count_only_where_memory_is_mapped_under_them(record, seed, options):
    run = record(*PROGRAM, "sleep", seed, env=MACHINE, options=options)

    lines = [json.loads(line) for line in run.stdout.splitlines()]
    for series in ("cuda0.used", "cuda0.reserved"):
        told = [line for line in lines if line["series"] == series]
        assert figures(run.main, series) == [line["true"] for line in told] != []
        assert all(line["live"] == line["true"] | {"accuracy": "exact"} for line in told)
    assert run.warning_codes == set()


@both_modes
def test_captured_blocks_follow_their_graph_into_its_copies(record, tmp_path, options):
    torch = library(tmp_path / "libstand_in.so", TORCH)

    run = record(*PROGRAM, "graphs", torch, env=MACHINE, options=options)

    expected = {"original": 5, "clone": 5, "parent": 5, "body": 7, "reported": 3}
    expected |= {"other_stream": 0, "empty": 0}
    assert by_phase(run, "cuda0.used") == {key: (0, mib * MIB, 0) for key, mib in expected.items()}
    clone = next(scope for scope in run.main["scopes"] if scope["name"] == "clone")
    assert clone["memory"]["cuda0.used"]["peak"] == 5 * MIB
    assert set(by_phase(run, "cuda0.allocated").values()) == {(0, 0, 0)}
    assert run.warning_codes == set()


def test_a_pytorch_whose_streams_cannot_be_followed_gets_a_warning(record, tmp_path):
    torch = library(tmp_path / "libc10_cuda.so", TORCH.replace("getCurrent", "getAnother"))

    run = record(*PROGRAM, "graphs", torch, env=MACHINE)

    messages = " ".join(w["message"] for w in run.report["warnings"])
    assert run.warning_codes == {"cuda_undercount"}
    assert "record_stream" in messages
    assert "replayed CUDA graphs" in messages
    assert run.report["series"]["cuda0.used"] == {"accuracy": "approximate"}


def test_the_first_tensor_does_not_wait_for_the_loader(record, tmp_path):
    torch = library(tmp_path / "libc10_cuda.so", TORCH)
    plugin = library(tmp_path / "libplugin.so", PLUGIN)

    run = record(*PROGRAM, "constructor", torch, plugin, env=MACHINE)

    assert run.stdout == "went on\n"
    assert run.main["peaks"]["cuda0.allocated"] == MIB
