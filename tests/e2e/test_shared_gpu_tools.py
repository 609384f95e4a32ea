"""Other tools that stand between a program and the driver keep working, and cost nothing more."""

import pytest
from cuda_support import MACHINE, run_unrecorded
from monitor_support import MACHINE as MONITORED_MACHINE
from monitor_support import actor

from harness import CUDASIM, MIB, compile_c, figures

# Like a quota on a shared card: its dlsym has no symbol version, and it shows NVML a smaller card.
QUOTA = """#define _GNU_SOURCE
#include <dlfcn.h>
#include <string.h>
typedef unsigned long long Number;
static int (*allocate)(Number*, size_t);
static int (*look_up)(const char*, void**, int, Number, void*);
static int Allocate(Number* block, size_t bytes) {
  return bytes > 100 << 20 ? 2 : allocate(block, bytes);
}
static int LookUp(const char* name, void** function, int version, Number flags, void* status) {
  int result = look_up(name, function, version, flags, status);
  if (strcmp(name, "cuMemAlloc") == 0) allocate = *function, *function = Allocate;
  return result;
}
static int ReadMemory(void* card, Number* figures) {
  figures[0] = 100 << 20, figures[1] = figures[2] = 50 << 20;
  return 0;
}
void* dlsym(void* handle, const char* name) {
  void* (*real)(void*, const char*) = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5");
  void* found = real(handle, name);
  if (strcmp(name, "cuMemAlloc_v2") == 0) return allocate = found, Allocate;
  if (strcmp(name, "cuGetProcAddress_v2") == 0) return look_up = found, LookUp;
  if (strcmp(name, "nvmlDeviceGetMemoryInfo") == 0) return ReadMemory;
  return strcmp(name, "the_answer") == 0 ? (void*)42 : found;
}"""

PROGRAM = """#include <dlfcn.h>
#include <stdio.h>
#define CALL(name, ...) ((int (*)())dlsym(driver, name))(__VA_ARGS__)
int main(int argc, char** argv) {
  void *driver = dlopen("libcuda.so.1", RTLD_NOW), *context, *block;
  int (*allocate)() = dlsym(driver, "cuMemAlloc_v2");
  CALL("cuInit", 0);
  CALL("cuDevicePrimaryCtxRetain", &context, 0);
  CALL("cuCtxSetCurrent", context);
  if (argc > 1) CALL("cuGetProcAddress_v2", "cuMemAlloc", &allocate, 12000, 0L, NULL);
  printf("%d ", allocate(&block, 10L << 20));
  printf("%d %ld", allocate(&block, 200L << 20), (long)dlsym(driver, "the_answer"));
}"""


@pytest.mark.parametrize("route", [[], ["by_address"]], ids=["dlsym", "cuGetProcAddress"])
def test_a_quota_that_hooks_dlsym_still_refuses(record, tmp_path, route):
    quota = compile_c(tmp_path / "libquota.so", QUOTA, "-shared", "-fPIC")
    command = [CUDASIM, "--driver-only", compile_c(tmp_path / "program", PROGRAM), *route]
    env = MACHINE | {"LD_PRELOAD": quota}

    run = record(*command, env=env)

    assert run.stdout == run_unrecorded(*command, env=env).stdout == "0 2 42"
    (process,) = [process for process in run.report["processes"] if process["devices"]]
    assert process["peaks"]["cuda0.used"] == 10 * MIB
    assert [failure["bytes"] for failure in process["failed_allocations"]] == [200 * MIB]
    assert process["devices"][0]["total_bytes"] == 100 * MIB


def test_a_synchronize_asks_nothing_of_pools_that_it_cannot_shrink(record):
    script = "device 0 pools 20 sync pool_queries begin sync sync sync end pool_queries"

    run = record(*actor(script), env=MONITORED_MACHINE)

    before, after = run.stdout.split()
    assert before == after != "0"
    assert [step["end"] for step in figures(run.main, "cuda0.reserved")] == [20 * 32 * MIB]
