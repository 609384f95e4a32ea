"""A program that looks for CUDA functions finds under truepeak what it finds without it."""

import csv
import sys
from collections import namedtuple

import pytest
from cuda_support import (
    MACHINE,
    MAIN_ROUTES,
    PROGRAMS,
    assert_agrees_with_ledger,
    by_phase,
    run_unrecorded,
    scenario,
    simulated,
)

from harness import CUDASIM, ROOT, compile_c

# Every request that libcudart 13.0 makes of cuGetProcAddress, and the export that each one means.
CUDART_LOOKUPS = ROOT / "tests" / "cuda_programs" / "cudart-13.0-lookups.tsv"
INTERPOSER = PROGRAMS / "libforwarding_interposer.so"

Answer = namedtuple("Answer", ["result", "status", "target"])


def answers(run):
    return [Answer(*line.split("\t")) for line in run.stdout.splitlines()]


def write_table(folder, rows):
    table = folder / "lookups.tsv"
    lines = [("name", "version", "flags"), *rows]
    table.write_text("".join("\t".join(map(str, line)) + "\n" for line in lines))
    return table


@pytest.mark.parametrize("abi", ["v1", "v2"])
def test_libcudarts_lookups_have_the_same_outcomes(record, abi):
    with CUDART_LOOKUPS.open() as table:
        rows = list(csv.DictReader(table, delimiter="\t"))
    command = simulated("lookups", abi, CUDART_LOOKUPS)

    plain = answers(run_unrecorded(*command))
    recorded = answers(record(*command, env=MACHINE))

    assert len(rows) == 440
    wrapped = set()
    for row, before, after in zip(rows, plain, recorded, strict=True):
        assert before.target in ("null", f"libcuda.so.1:{row['export']}"), row
        if before.target != "null" and after.target.startswith("libtruepeak.so"):
            wrapped.add(row["export"])
            after = after._replace(target=before.target)
        assert after == before, row
    assert {"cuMemAlloc_v2", "cuGetProcAddress", "cuGetProcAddress_v2"} <= wrapped


@pytest.mark.parametrize("abi", ["v1", "v2"])
def test_lookups_that_the_driver_refuses_stay_refused(record, tmp_path, abi):
    rows = [
        ("cuMemAlloc_v2", 3020, 0),
        ("cuMemAllocManaged", 5050, 0),
        ("cuMemAllocAsync", 11010, 2),
        ("cuGetProcAddress", 11020, 0),
        ("cuMemAlloc", 99000, 0),
        ("cuMemAlloc", 3020, 64),
    ]
    command = simulated("lookups", abi, write_table(tmp_path, rows))

    plain = answers(run_unrecorded(*command))

    assert [answer.target for answer in plain] == 4 * ["null"] + 2 * ["untouched"]
    assert answers(record(*command, env=MACHINE)) == plain


@pytest.mark.parametrize("abi", ["v1", "v2"])
def test_an_old_abi_is_not_given_a_new_wrapper(record, tmp_path, abi):
    rows = [(name, version, 0) for name in ("cuMemAlloc", "cuMemFree") for version in (2000, 3010)]

    run = record(*simulated("lookups", abi, write_table(tmp_path, rows)), env=MACHINE)

    exports = [answer.target.partition(":")[2] for answer in answers(run)]
    assert exports == [name for name, _, _ in rows]


@pytest.mark.parametrize("route", [*MAIN_ROUTES, "linked/proc_v1"])
def test_old_abis_still_work(record, route):
    run = record(*scenario(route, "legacy"), env=MACHINE)

    assert by_phase(run, "host.pinned") == {"legacy": (0, 200, 200)}


def test_a_probe_without_the_driver_finds_nothing(record, tmp_path):
    # An unloadable file hides any real driver on the machine that runs the tests.
    (tmp_path / "libcuda.so.1").touch()
    command, env = [str(PROGRAMS / "probe")], {"LD_LIBRARY_PATH": str(tmp_path)}

    plain = run_unrecorded(*command, env=env)
    run = record(*command, env=env)

    assert "default cuMemAlloc_v2 missing with an error" in plain.stdout
    assert " found" not in plain.stdout
    assert run.stdout.splitlines() == plain.stdout.splitlines()
    assert not [series for series in run.report["series"] if series.startswith("cuda")]


def test_a_privately_loaded_driver_stays_private(record):
    plain = run_unrecorded(*simulated("probe"))
    run = record(*simulated("probe"), env=MACHINE)

    found = {line.split()[0] for line in plain.stdout.splitlines() if line.endswith(" found")}
    assert found == {"driver"}
    assert run.stdout.splitlines() == plain.stdout.splitlines()


@pytest.mark.parametrize("route", [*MAIN_ROUTES, "linked/dlsym_default"])
@pytest.mark.parametrize("forward_by", ["next", "handle"])
@pytest.mark.parametrize(
    "preload", [f"{INTERPOSER} $LD_PRELOAD", f"$LD_PRELOAD {INTERPOSER}"], ids=["before", "after"]
)
def test_another_interposer_sees_its_calls_and_nothing_counts_twice(
    record, preload, forward_by, route
):
    command = [
        "sh",
        "-c",
        f'LD_PRELOAD="{preload}" exec "$@"',
        "sh",
        *scenario(route, "every_kind"),
    ]
    env = {**MACHINE, "FORWARD_BY": forward_by}

    plain = run_unrecorded(*command, env=env)
    run = record(*command, env=env)

    assert_agrees_with_ledger(run)
    # Exported names reach the interposer only from a program that is linked to the driver.
    assert ("interposed" in plain.stderr) == route.startswith("linked/")
    assert run.stderr.splitlines() == plain.stderr.splitlines()


def test_a_stub_that_loads_the_driver_at_its_first_call_still_does(record, tmp_path):
    """TensorFlow exports such stubs under the driver's own names."""
    source = """#include <dlfcn.h>
        int cuInit(unsigned flags) {
          return ((int (*)(unsigned))dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuInit"))(flags);
        }
        int Start(void) { return cuInit(0); }"""
    stub = compile_c(tmp_path / "libstub.so", source, "-shared", "-fPIC")
    program = f"import ctypes; print(ctypes.CDLL('{stub}').Start())"

    run = record(CUDASIM, "--driver-only", sys.executable, "-c", program, env=MACHINE)

    assert run.stdout == "0\n"
