"""Prints a framework's own figures next to the simulated driver's, as a line of JSON."""

import ctypes
import json

_KIND_DEVICE, _KIND_PINNED = 0, 2
_ALL_DEVICES = -1


class _Usage(ctypes.Structure):
    _fields_ = [(name, ctypes.c_uint64) for name in ("start", "peak", "current")]


def _current_bytes(device: int, kind: int) -> int:
    usage = ctypes.CDLL("libcuda.so.1").cudasim_usage
    usage.restype = _Usage
    return int(usage(device, kind).current)


def report(moment: str, device: int, *, allocated: int, reserved: int) -> None:
    figures = {
        "moment": moment,
        "allocated": allocated,
        "reserved": reserved,
        "ledger": _current_bytes(device, _KIND_DEVICE),
        "ledger_pinned": _current_bytes(_ALL_DEVICES, _KIND_PINNED),
    }
    print(json.dumps(figures), flush=True)
