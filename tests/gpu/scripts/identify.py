"""Prints what the driver, the first device and the frameworks are. It makes no context."""

import ctypes
import json
from importlib.util import find_spec
from pathlib import Path

from bindings import Card, Device, call, in_wheels

# An idle card shows up to this much as used: the driver's own.
IDLE_BYTES = 1 << 30
PACKAGES = (
    *("accelerate", "cupy", "jax", "keras", "lightning", "peft", "tensorflow", "timm", "torch"),
    *("torchvision", "transformers", "triton"),
)


def is_shared(device: Device) -> bool:
    try:
        card = Card(device)
        # A container may hide the other processes, but not their memory.
        return card.used_bytes() > IDLE_BYTES or bool(card.bytes_by_pid())
    except OSError:
        # Not knowing, leave room for others.
        return True


def simulated_cupti() -> list[Path]:
    mappings = Path("/proc/self/maps").read_text().splitlines()
    driver = next(line.split(maxsplit=5)[5] for line in mappings if "/libcuda.so" in line)
    return list(Path(driver).parent.glob("cupti/libcupti.so.*"))


def identify() -> dict[str, object]:
    try:
        device = Device()
    except OSError as error:
        return {"error": f"there is no usable GPU ({error}). Without one, use scripts/cudasim"}
    version, count, name = ctypes.c_int(), ctypes.c_int(), ctypes.create_string_buffer(128)
    call(device.cuda, "cuDriverGetVersion", ctypes.byref(version))
    call(device.cuda, "cuDeviceGetCount", ctypes.byref(count))
    call(device.cuda, "cuDeviceGetName", name, len(name), device.handle)
    simulated = hasattr(device.cuda, "cudasim_usage")
    # NVIDIA's CUPTI crashes without NVIDIA's driver.
    cupti = simulated_cupti() if simulated else in_wheels("libcupti.so.*")
    return {
        "simulated": simulated,
        "name": name.value.decode(),
        "version": f"{version.value // 1000}.{version.value % 1000 // 10}",
        "device_count": count.value,
        "card_bytes": device.total_bytes(),
        "shared": is_shared(device),
        "cupti_folders": [str(file.parent) for file in cupti],
        "packages": [name for name in PACKAGES if find_spec(name)],
    }


print(json.dumps(identify()))
