"""The log of the driver's calls that scripts/gpu-check brings back, and its replay."""

import json
import zipfile

import pytest

from gpu_check_support import REPLAY, SIMULATOR
from harness import BUILD, CUDASIM, MIB, TRUEPEAK, compile_c, execute

PROGRAMS = BUILD / "tests" / "gpu"
PRELOAD = {"LD_LIBRARY_PATH": PROGRAMS / "preloads", "LD_PRELOAD": "libgpu_call_log.so"}
OUT_OF_MEMORY = 2


@pytest.fixture
def log_of(tmp_path):
    def run(program, route, scenario):
        recorder = [TRUEPEAK, "run", "-q", "-o", tmp_path / "run", "--"]
        env = SIMULATOR | PRELOAD | {"GPU_CHECK_CALL_LOG": tmp_path}
        result = execute(CUDASIM, *recorder, PROGRAMS / program, route, scenario, env=env)
        assert result.returncode == 0, result.stderr
        (log,) = tmp_path.glob("*.jsonl")
        return log

    return run


def lines_of(log):
    return [json.loads(line) for line in log.read_text().splitlines()]


def calls_of(lines, name):
    return [line for line in lines if line.get("call") == name]


def as_logged(number):
    return number.to_bytes(8, "little").hex()


def replay(*files):
    return execute(*REPLAY, *files, env=SIMULATOR)


@pytest.mark.parametrize(
    "way", [("linked", "symbols"), ("loaded", "dlsym"), ("loaded", "cuGetProcAddress")], ids=str
)
def test_each_call_is_logged_once_with_its_arguments_and_result(log_of, way):
    lines = lines_of(log_of(*way, "blocks"))

    allocations = calls_of(lines, "cuMemAlloc_v2")
    asked = [(call["before"][1], call["result"]) for call in allocations]
    assert asked == [(1001, 0), (100 * MIB + 3, 0), (32 << 30, OUT_OF_MEMORY)]
    first_free = calls_of(lines, "cuMemFree_v2")[0]
    assert as_logged(first_free["before"][0]) == allocations[1]["after"][0]
    by_dlsym = {"dlsym": "cuMemGetInfo_v2", "found": 1} in lines
    lookups = {call["before"][0]: call["symbol"] for call in calls_of(lines, "cuGetProcAddress_v2")}
    assert by_dlsym == (way[1] == "dlsym")
    assert (lookups.get("cuMemGetInfo") == "cuMemGetInfo_v2") == (way[1] == "cuGetProcAddress")


def test_rtld_next_still_searches_from_the_caller(tmp_path):
    source = """
        #define _GNU_SOURCE
        #include <dlfcn.h>
        int Marker(void) { return dlsym(RTLD_NEXT, "Marker") != 0; }
    """
    library = compile_c(tmp_path / "libmarker.so", source, "-shared", "-fPIC")
    main = "int Marker(void); int main(void) { return Marker(); }"
    program = compile_c(tmp_path / "program", main, "-x", "none", library)

    assert execute(program, env=PRELOAD).returncode == 0


@pytest.mark.parametrize(
    "scenario", ["blocks", "virtual_memory", "pools", "graphs", "arrays", "work_during_capture"]
)
def test_the_simulators_own_log_replays_with_no_difference(log_of, scenario):
    log = log_of("loaded", "cuGetProcAddress", scenario)
    result = replay(log)
    expected = f"{log}: {len(lines_of(log))} lines replayed, 0 differences\n"
    assert (result.returncode, result.stdout) == (0, expected), result.stderr


def test_a_driver_that_answers_otherwise_shows_in_the_replay_of_an_archive(log_of, tmp_path):
    lines = lines_of(log_of("loaded", "dlsym", "blocks"))
    (pitched,) = calls_of(lines, "cuMemAllocPitch_v2")
    pitched["after"][1] = as_logged(2048)
    refused = calls_of(lines, "cuMemAlloc_v2")[-1]
    refused["result"] = 1
    lines.append({"dlsym": "cuMemMapArrayAsync", "found": 1})
    with zipfile.ZipFile(tmp_path / "card.zip", "w") as archive:
        archive.writestr("check/7.jsonl", "".join(f"{json.dumps(line)}\n" for line in lines))

    result = replay(tmp_path / "card.zip")

    assert result.returncode == 1
    assert result.stdout.splitlines() == [
        f"check/7.jsonl: {len(lines)} lines replayed, 3 differences",
        f"  line {lines.index(pitched) + 1}: cuMemAllocPitch_v2 set *pitch to 2048, "
        "and the simulator to 1024",
        f"  line {lines.index(refused) + 1}: cuMemAlloc_v2 gave 1, and the simulator 2",
        f"  line {len(lines)}: cuMemMapArrayAsync is not simulated",
    ]


@pytest.mark.parametrize("text", ["", "no JSON\n", '{"call": "cuInit"}\n'])
def test_a_file_that_is_no_log_is_refused(tmp_path, text):
    (tmp_path / "log").write_text(text)
    result = replay(tmp_path / "log")
    assert (result.returncode, result.stdout) == (2, "")
    assert "cannot be replayed" in result.stderr
