"""scripts/gpu-check itself, on the simulator and without frameworks."""

import shutil
import sys

import pytest

from gpu_check_support import GPU_CHECK, gpu_check
from harness import BUILD, MIB, ROOT, execute

FAMILIES = ["blocks", "virtual memory", "pools", "graphs", "arrays", "reset"]
ONLY_ON_A_GPU = [
    "libcudart: shared",
    "libcudart: static",
    "capture: the hooks' calls",
    "capture: the program's calls",
    "a context's end",
    "granularity",
    "NVML",
    "CUPTI: coverage",
    "CUPTI: static memory",
]


def write_script(path, body):
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


@pytest.fixture(scope="module")
def whole_run():
    return gpu_check("--python", sys.executable)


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
    def test_only_the_drivers_families_pass(self, whole_run):
        assert (whole_run.code, whole_run.stderr) == (0, ""), whole_run.stdout
        not_skipped = {name: r for name, r in whole_run.results.items() if r != "SKIP"}
        assert not_skipped == {f"driver: {family}": "PASS" for family in FAMILIES}

    def test_its_first_and_last_lines_name_the_simulator(self, whole_run):
        first, *_, last = whole_run.stdout.splitlines()
        assert "THE SIMULATOR, which proves nothing about a GPU" in first
        assert last.startswith(f"6 passed, 0 failed, {len(whole_run.results) - 6} skipped, 0 meas")
        assert last.endswith("on the simulator")

    @pytest.mark.parametrize("name", ONLY_ON_A_GPU)
    def test_a_point_that_needs_a_gpu_stays_open(self, whole_run, name):
        assert whole_run.details[name].startswith("only a GPU can settle this.")

    def test_it_measures_what_the_simulators_manuals_state(self, whole_run):
        assert "pitch: 512 B; pool reserved for 1 B: 32.0 MiB" in whole_run.details["granularity"]
        assert "64.0 MiB is unattributed" in whole_run.details["NVML"]
        assert "cuMemAlloc with 900" in whole_run.details["capture: the program's calls"]

    def test_a_missing_framework_is_named(self, whole_run):
        assert whole_run.details["JAX"] == f"{sys.executable} has no jax"

    def test_the_manual_lists_every_check(self, whole_run):
        manual = (ROOT / "docs" / "performance.md").read_text()
        parts = {part for name in whole_run.results for part in name.split(": ")}
        assert [part for part in parts if part not in manual] == []


class TestMachine:
    def test_a_shared_card_is_noticed(self, whole_run):
        shared = gpu_check("--only", "arrays", env={"CUDASIM_NVML_NEIGHBOURS": 1})
        assert "Others may be using the card" in shared.stdout
        assert "Others" not in whole_run.stdout

    def test_a_container_that_hides_pids_is_no_failure(self):
        run = gpu_check("--only", "NVML", "--only", "reset", env={"CUDASIM_NVML_LISTING": "hidden"})
        assert (run.code, run.results) == (0, {"driver: reset": "PASS", "NVML": "SKIP"})
        assert "no figure for this pid" in run.details["NVML"]

    def test_only_the_first_visible_card_is_used(self, tmp_path):
        env = {"CUDASIM_DEVICE_COUNT": 3, "CUDA_VISIBLE_DEVICES": "2,0"}
        run = gpu_check("--only", "reset", "--log", tmp_path / "log", env=env)
        assert run.results == {"driver: reset": "PASS"}
        log = (tmp_path / "log").read_text()
        assert "cdef00000002" in log
        assert "$ CUDA_VISIBLE_DEVICES=2 " in log

    def test_without_a_gpu_nothing_is_checked(self):
        result = execute(GPU_CHECK, env={"CUDA_VISIBLE_DEVICES": ""})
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
            (["--log", "/absent/log"], "/absent/log"),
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
        run = from_pack(pack, "--only", "blocks", "--only", "NVML", "--log", "log")
        assert (run.code, run.results) == (0, {"driver: blocks": "PASS", "NVML": "SKIP"})
        log = (pack / "log").read_text()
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

        assert (run.code, run.results) == (1, {"driver: blocks": "FAIL", "driver: reset": "PASS"})
        assert "peak is 104,858,605, not 104,858,604" in run.details["driver: blocks"]

    def test_a_disagreement_with_cupti_even_on_the_simulator(self):
        run = gpu_check("--only", "coverage", env={"CUDASIM_CUPTI_OMIT_BYTES": 1001})
        assert (run.code, run.results) == (1, {"CUPTI: coverage": "FAIL"})
        assert "1 allocation (1001 bytes) that CUPTI did not" in run.details["CUPTI: coverage"]

    def test_a_program_that_hangs_is_stopped(self, pack):
        write_script(pack / "build" / "tests" / "gpu" / "linked", "exec sleep 600")

        run = from_pack(pack, "--only", "blocks", "--only", "reset", "--time-limit", "3")

        assert run.code == 1
        assert "stopped at its time limit" in run.details["driver: blocks"]
        assert "not run" in run.details["driver: reset"]
