"""scripts/gpu-check itself, on the simulator and without frameworks."""

import json
import re
import shlex
import shutil
import signal
import subprocess
import sys
import time

import pytest

from gpu_check_support import GPU_CHECK, SIMULATOR, files_in, gpu_check
from harness import BUILD, CUDASIM, MIB, ROOT, environment, execute, report_of

FAMILIES = ["blocks", "virtual memory", "pools", "graphs", "arrays", "reset"]
BLOCKS_AND_THEN_RESET = ["--only", "blocks", "--only", "reset", "--jobs", "1"]
ONLY_ON_A_GPU = [
    "libcudart: shared",
    "libcudart: static",
    "capture: the hooks' calls",
    "capture: the program's calls",
    "a context's end",
    "granularity",
    "a waiting free",
    "the card's attributes",
    "NVML: process",
    "NVML: latency",
    "CUPTI: coverage",
    "CUPTI: static memory",
]


def write_script(path, body):
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


def make_the_first_program_hang(pack):
    """Returns a file that exists once it does."""
    started = pack / "started"
    source = f"def wait_for_ever(): open({str(started)!r}, 'w'); __import__('time').sleep(600)"
    command = shlex.join([sys.executable, "-c", f"{source}\nwait_for_ever()"])
    write_script(pack / "build" / "tests" / "gpu" / "linked", f"exec {command}")
    return started


@pytest.fixture(scope="module")
def whole_run():
    return gpu_check("--python", sys.executable, env={"CUDASIM_NVML_QUERY_MS": 3})


@pytest.fixture(scope="module")
def first_pack(tmp_path_factory):
    folder = tmp_path_factory.mktemp("packed") / "pack"
    result = execute(GPU_CHECK, "--pack", folder)
    assert result.returncode == 0, result.stderr
    return folder


@pytest.fixture
def pack(first_pack, tmp_path):
    """A copy, as on another machine."""
    return shutil.copytree(first_pack, tmp_path / "else where")


def from_pack(pack, *arguments):
    return gpu_check("--python", sys.executable, *arguments, script="scripts/gpu-check", cwd=pack)


class TestTable:
    def test_only_the_drivers_families_and_the_quota_pass(self, whole_run):
        assert (whole_run.code, whole_run.stderr) == (0, ""), whole_run.stdout
        not_skipped = {name: r for name, r in whole_run.results.items() if r != "SKIP"}
        assert not_skipped == {f"driver: {family}": "PASS" for family in FAMILIES} | {
            "quota": "PASS"
        }

    def test_its_heading_and_its_total_name_the_simulator(self, whole_run):
        first, *_, last = whole_run.text("table.txt").splitlines()
        assert "THE SIMULATOR, which proves nothing about a GPU" in first
        assert last.startswith(f"7 passed, 0 failed, {len(whole_run.results) - 7} skipped, 0 meas")
        assert last.endswith("on the simulator")

    @pytest.mark.parametrize("name", ONLY_ON_A_GPU)
    def test_a_point_that_needs_a_gpu_stays_open(self, whole_run, name):
        assert whole_run.details[name].startswith("only a GPU can settle this.")

    def test_it_measures_what_the_simulators_manuals_state(self, whole_run):
        assert "pitch: 512 B; pool reserved for 1 B: 32.0 MiB" in whole_run.details["granularity"]
        assert "64.0 MiB is unattributed" in whole_run.details["NVML: process"]
        assert "cuMemFree waited" in whole_run.details["a waiting free"]
        assert "cuMemAlloc with 900" in whole_run.details["capture: the program's calls"]

    def test_a_missing_framework_is_named(self, whole_run):
        assert whole_run.details["JAX"] == f"{sys.executable} has no jax"

    def test_the_manual_lists_every_check(self, whole_run):
        manual = (ROOT / "tests" / "gpu" / "README.md").read_text()
        parts = {part for name in whole_run.results for part in name.split(": ")}
        assert [part for part in parts if part not in manual] == []


class TestArchive:
    def test_has_the_table(self, whole_run):
        assert whole_run.stdout.startswith(whole_run.text("table.txt"))
        assert "left-out.txt" not in whole_run.files

    def test_has_traces_that_can_be_read(self, whole_run, tmp_path):
        for name, data in whole_run.files.items():
            if name.startswith("driver-reset/run-1/"):
                (tmp_path / name.rpartition("/")[2]).write_bytes(data)
        (process,) = report_of(tmp_path)["processes"]
        assert process["peaks"]["cuda0.driver"] == 9 * MIB

    def test_has_the_cards_attributes(self, whole_run):
        card = json.loads(whole_run.text("the-cards-attributes/card.json"))
        # CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR
        assert (card["total_bytes"], card["attributes"]["75"]) == (16 << 30, 8)

    def test_has_the_latency_of_nvml(self, whole_run):
        calls = json.loads(whole_run.text("nvml-latency/nvml-latency.json"))["nvml"]
        # The simulator was told to sleep for so long.
        assert calls["ComputeRunningProcesses"]["median_us"] >= 3000


class TestMachine:
    def test_a_shared_card_is_noticed(self, whole_run):
        shared = gpu_check("--only", "arrays", env={"CUDASIM_NVML_NEIGHBOURS": 1})
        assert "Others may be using the card" in shared.stdout
        assert "Others" not in whole_run.stdout

    def test_a_container_that_hides_pids_is_no_failure(self):
        run = gpu_check(
            "--only", "process", "--only", "reset", env={"CUDASIM_NVML_LISTING": "hidden"}
        )
        assert (run.code, run.results) == (0, {"driver: reset": "PASS", "NVML: process": "SKIP"})
        assert "no figure for this pid" in run.details["NVML: process"]

    def test_only_the_first_visible_card_is_used(self):
        env = {"CUDASIM_DEVICE_COUNT": 3, "CUDA_VISIBLE_DEVICES": "2,0"}
        run = gpu_check("--only", "reset", env=env)
        assert run.results == {"driver: reset": "PASS"}
        assert "cdef00000002" in run.text("driver-reset/run-1.report")
        assert "$ CUDA_VISIBLE_DEVICES=2 " in run.text("driver-reset/log.txt")

    def test_without_a_gpu_nothing_is_checked(self, tmp_path):
        result = execute(GPU_CHECK, env={"CUDA_VISIBLE_DEVICES": ""}, cwd=tmp_path)
        assert (result.returncode, result.stdout) == (2, "")
        assert "nothing was checked: there is no usable GPU" in result.stderr


class TestUsage:
    @pytest.mark.parametrize(
        ("arguments", "words"),
        [
            (["--fast"], "--fast"),
            (["--only", "vulkan"], "no check has 'vulkan'"),
            (["--time-limit", "0"], "at least 1"),
            (["--python", "/absent/python"], "/absent/python"),
            (["--jobs", "0"], "at least 1"),
            (["--archive", "/absent/archive.zip"], "/absent/archive.zip"),
        ],
    )
    def test_wrong(self, arguments, words):
        run = gpu_check(*arguments)
        assert (run.code, run.stdout) == (2, "")
        assert words in run.stderr

    def test_without_a_build(self, tmp_path):
        result = execute(GPU_CHECK, env={"TRUEPEAK_BUILD_DIR": tmp_path})
        assert result.returncode == 2
        assert "run scripts/build" in result.stderr


class TestPack:
    def test_is_small_and_needs_nothing_from_the_build(self, pack):
        assert sum(file.stat().st_size for file in pack.rglob("*")) < 32 * MIB
        run = from_pack(pack, "--only", "blocks", "--only", "process", "--only", "quota")
        assert (run.code, run.results) == (
            0,
            {"driver: blocks": "PASS", "quota": "PASS", "NVML: process": "SKIP"},
        )
        log = "".join(run.text(name) for name in run.files if name.endswith("log.txt"))
        assert str(BUILD / "bin") not in log
        assert str(BUILD / "tests" / "gpu") not in log
        assert str(ROOT / "tests") not in log

    def test_brings_every_library_but_glibc(self, pack):
        listing = execute("ldd", pack / "build" / "bin" / "truepeak").stdout.splitlines()
        outside = {line.split()[0] for line in listing if "=>" in line and str(pack) not in line}
        assert outside <= {"libc.so.6", "libm.so.6"}

    def test_replaces_an_earlier_pack_but_no_other_folder(self, pack, tmp_path):
        (pack / "stale").touch()
        assert execute(GPU_CHECK, "--pack", pack).returncode == 0
        assert not (pack / "stale").exists()
        assert execute(GPU_CHECK, "--pack", tmp_path).returncode == 2
        assert list(tmp_path.iterdir()) == [pack]


class TestFailures:
    def test_a_report_that_is_one_byte_off(self, pack):
        truepeak = pack / "build" / "bin" / "truepeak"
        truepeak.rename(truepeak.with_name("real"))
        # The two blocks of the first step: 1,001 bytes, and 100 MiB and 3.
        write_script(truepeak, '"${0%/*}/real" "$@" | sed "/schema/,\\$s/104858604/104858605/g"')

        run = from_pack(pack, "--only", "blocks", "--only", "reset")

        failed = {"driver: blocks": "FAIL", "logged: driver: blocks": "FAIL"}
        assert (run.code, run.results) == (1, failed | {"driver: reset": "PASS"})
        assert "peak is 104,858,605, not 104,858,604" in run.details["driver: blocks"]
        (log,) = (run.text(name) for name in run.files if name.endswith(".jsonl"))
        assert f",{100 * MIB + 3}]" in log

    def test_a_disagreement_with_cupti_even_on_the_simulator(self):
        run = gpu_check("--only", "coverage", env={"CUDASIM_CUPTI_OMIT_BYTES": 1001})
        assert (run.code, run.results["CUPTI: coverage"]) == (1, "FAIL")
        assert "1 allocation (1001 bytes) that CUPTI did not" in run.details["CUPTI: coverage"]

    def test_a_program_that_hangs_leaves_its_stacks(self, pack):
        make_the_first_program_hang(pack)

        run = from_pack(pack, *BLOCKS_AND_THEN_RESET, "--time-limit", "3")

        assert run.code == 1
        assert "stopped at its time limit" in run.details["driver: blocks"]
        assert "not run" in run.details["driver: reset"]
        stacks = run.text("driver-blocks/stacks.txt")
        assert "in wait_for_ever" in stacks
        callers = re.findall(r"^  from (.*/truepeak)\+(0x\w+)$", stacks, re.MULTILINE)
        names = execute("addr2line", "-f", "-e", callers[0][0], *(at for _, at in callers)).stdout
        assert "main" in names.split()
        if shutil.which("gdb") and "ptrace:" not in stacks:
            assert re.search(r"^#\d+ .* in main ", stacks, re.MULTILINE)

    def test_a_signal_stops_the_checks_but_not_the_archive(self, pack):
        started = make_the_first_program_hang(pack)
        command = [CUDASIM, "scripts/gpu-check", *BLOCKS_AND_THEN_RESET]
        with subprocess.Popen(command, cwd=pack, env=environment(SIMULATOR)) as process:
            while not started.exists() and process.poll() is None:
                time.sleep(0.05)
            process.terminate()

        assert process.returncode == 128 + signal.SIGTERM
        files = files_in(pack / "gpu-check.zip")
        assert b"stopped by a signal" in files["table.txt"]
        assert b"in wait_for_ever" in files["driver-blocks/stacks.txt"]
