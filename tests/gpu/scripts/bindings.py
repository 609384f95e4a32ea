"""The calls to the driver and to NVML that these scripts share."""

import ctypes
import sys
import time
import uuid
from ctypes import byref, c_int, c_size_t, c_uint, c_uint64, c_void_p
from importlib.util import find_spec
from pathlib import Path
from typing import NoReturn

# As in programs/expect.h.
_EXIT_UNSUPPORTED = 77
# Time for the card's figures to catch up with the driver.
_SETTLE_SECONDS = 0.2
_MOST_PROCESSES = 256


def unsupported(reason: str) -> NoReturn:
    print(reason, file=sys.stderr)
    sys.exit(_EXIT_UNSUPPORTED)


def call(library: ctypes.CDLL, name: str, *arguments: object) -> None:
    if not hasattr(library, name):
        unsupported(f"{library._name} has no {name}")
    if result := getattr(library, name)(*arguments):
        raise OSError(f"{name} answered {result}")


def in_wheels(name: str) -> list[Path]:
    """The copies of a library that NVIDIA's packages gave this interpreter."""
    wheels = find_spec("nvidia")
    folders = (wheels and wheels.submodule_search_locations) or []
    return sorted(path for folder in folders for path in Path(folder).glob(f"*/lib/{name}"))


class Device:
    """The first one."""

    def __init__(self) -> None:
        self.cuda = ctypes.CDLL("libcuda.so.1")
        self.handle = c_int()
        call(self.cuda, "cuInit", 0)
        call(self.cuda, "cuDeviceGet", byref(self.handle), 0)

    def make_current(self) -> None:
        context = c_void_p()
        call(self.cuda, "cuDevicePrimaryCtxRetain", byref(context), self.handle)
        call(self.cuda, "cuCtxSetCurrent", context)

    def allocate(self, size_bytes: int) -> c_void_p:
        block = c_void_p()
        call(self.cuda, "cuMemAlloc_v2", byref(block), c_size_t(size_bytes))
        return block

    def settle(self) -> None:
        call(self.cuda, "cuCtxSynchronize")
        time.sleep(_SETTLE_SECONDS)

    def total_bytes(self) -> int:
        total = c_size_t()
        call(self.cuda, "cuDeviceTotalMem_v2", byref(total), self.handle)
        return total.value

    def free_bytes(self) -> int:
        free, total = c_size_t(), c_size_t()
        call(self.cuda, "cuMemGetInfo_v2", byref(free), byref(total))
        return free.value


class _Process(ctypes.Structure):
    _fields_ = (("pid", c_uint), ("used_bytes", c_uint64), ("instances", c_uint * 2))


class Card:
    """A device as NVML sees it. Raises OSError if it does not."""

    def __init__(self, device: Device) -> None:
        self.nvml = ctypes.CDLL("libnvidia-ml.so.1")
        self.handle = c_void_p()
        raw = ctypes.create_string_buffer(16)
        call(device.cuda, "cuDeviceGetUuid_v2", raw, device.handle)
        name = f"GPU-{uuid.UUID(bytes=raw.raw)}".encode()
        call(self.nvml, "nvmlInit_v2")
        call(self.nvml, "nvmlDeviceGetHandleByUUID", name, byref(self.handle))

    def bytes_by_pid(self, kind: str = "Compute") -> dict[int, int]:
        rows, count = (_Process * _MOST_PROCESSES)(), c_uint(_MOST_PROCESSES)
        query = f"nvmlDeviceGet{kind}RunningProcesses_v3"
        call(self.nvml, query, self.handle, byref(count), rows)
        return {row.pid: row.used_bytes for row in rows[: count.value]}

    def used_bytes(self) -> int:
        total_free_used = (c_uint64 * 3)()
        call(self.nvml, "nvmlDeviceGetMemoryInfo", self.handle, total_free_used)
        return int(total_free_used[2])
