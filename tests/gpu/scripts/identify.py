"""Prints what the driver, the first device and the frameworks are. It makes no context."""

import ctypes
import json
from importlib.util import find_spec


def identify() -> dict[str, object]:
    try:
        cuda = ctypes.CDLL("libcuda.so.1")
    except OSError as error:
        return {"error": f"there is no CUDA driver ({error}). Without a GPU, use scripts/cudasim"}
    if result := cuda.cuInit(0):
        return {"error": f"the CUDA driver finds no usable GPU (cuInit answers {result})"}
    version, device, name = ctypes.c_int(), ctypes.c_int(), ctypes.create_string_buffer(128)
    cuda.cuDriverGetVersion(ctypes.byref(version))
    cuda.cuDeviceGet(ctypes.byref(device), 0)
    cuda.cuDeviceGetName(name, len(name), device)
    return {
        "simulated": hasattr(cuda, "cudasim_usage"),
        "name": name.value.decode(),
        "version": f"{version.value // 1000}.{version.value % 1000 // 10}",
        "frameworks": [name for name in ("torch", "tensorflow", "jax") if find_spec(name)],
    }


print(json.dumps(identify()))
