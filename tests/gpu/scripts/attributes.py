"""Prints what the first card, its driver and this machine say about themselves."""

import ctypes
import importlib.metadata
import json
import os
import platform
import subprocess
from pathlib import Path

from bindings import Device

# Beyond the last CUdevice_attribute. The driver refuses the numbers that it does not know.
ATTRIBUTE_LIMIT = 256


def attributes(device: Device) -> dict[int, int]:
    found, value = {}, ctypes.c_int()
    for number in range(1, ATTRIBUTE_LIMIT):
        if device.cuda.cuDeviceGetAttribute(ctypes.byref(value), number, device.handle) == 0:
            found[number] = value.value
    return found


def nvidia_smi() -> list[str]:
    try:
        answer = subprocess.run(["nvidia-smi", "-q"], capture_output=True, text=True, timeout=20)
    except (OSError, subprocess.TimeoutExpired) as error:
        return [str(error)]
    return (answer.stdout + answer.stderr).splitlines()


def text_of(path: str) -> str | None:
    try:
        return Path(path).read_text().strip()
    except OSError:
        return None


device = Device()
packages = sorted(f"{each.name} {each.version}" for each in importlib.metadata.distributions())
facts = {
    "total_bytes": device.total_bytes(),
    "attributes": attributes(device),
    "driver": text_of("/proc/driver/nvidia/version"),
    "nvidia_smi": nvidia_smi(),
    "system": platform.platform(),
    "cores": len(os.sched_getaffinity(0)),
    "clock": text_of("/sys/devices/system/clocksource/clocksource0/current_clocksource"),
    "python": platform.python_version(),
    "packages": packages,
}
print(json.dumps(facts))
