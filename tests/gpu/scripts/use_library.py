"""usage: use_library.py cuBLAS|cuDNN|NCCL

Makes a context in one step, and starts using the library in the next. Prints how much of the card's
free memory the second step took.
"""

import contextlib
import ctypes
import json
import os
import sys
import time
from ctypes import byref, c_float, c_int, c_size_t, c_void_p
from importlib.util import find_spec
from pathlib import Path

import truepeak

EXIT_UNSUPPORTED = 77
SIDE = 1024
# Longer than truepeak waits between two of NVML's samples.
SETTLE_SECONDS = 0.3

cuda = ctypes.CDLL("libcuda.so.1")


def call(library: ctypes.CDLL, name: str, *arguments: object) -> None:
    if result := getattr(library, name)(*arguments):
        sys.exit(f"{name} answered {result}")


def load(names: list[str]) -> ctypes.CDLL:
    wheels = find_spec("nvidia")
    folders = (wheels and wheels.submodule_search_locations) or []
    in_wheels = [str(p) for f in folders for name in names for p in Path(f).glob(f"*/lib/{name}")]
    for file in names + in_wheels:
        with contextlib.suppress(OSError):
            return ctypes.CDLL(file)
    print(f"there is no {' or '.join(names)}", file=sys.stderr)
    sys.exit(EXIT_UNSUPPORTED)


def use_cublas(library: ctypes.CDLL, source: c_void_p, target: c_void_p) -> None:
    handle, one = c_void_p(), byref(c_float(1))
    call(library, "cublasCreate_v2", byref(handle))
    operands = (source, SIDE, source, SIDE, one, target, SIDE)
    call(library, "cublasSgemm_v2", handle, 0, 0, SIDE, SIDE, SIDE, one, *operands)


def use_cudnn(library: ctypes.CDLL, source: c_void_p, target: c_void_p) -> None:
    handle, shape, one = c_void_p(), c_void_p(), byref(c_float(1))
    call(library, "cudnnCreate", byref(handle))
    call(library, "cudnnCreateTensorDescriptor", byref(shape))
    # The zeros are CUDNN_TENSOR_NCHW and CUDNN_DATA_FLOAT.
    call(library, "cudnnSetTensor4dDescriptor", shape, 0, 0, 1, 1, SIDE, SIDE)
    call(library, "cudnnAddTensor", handle, one, shape, source, one, shape, target)


def use_nccl(library: ctypes.CDLL, source: c_void_p, target: c_void_p) -> None:
    # Even a single rank listens on a socket.
    os.environ.update(NCCL_SOCKET_IFNAME="lo", NCCL_IB_DISABLE="1")
    communicator = c_void_p()
    call(library, "ncclCommInitAll", byref(communicator), 1, None)
    # 7 and 0 are ncclFloat and ncclSum.
    call(library, "ncclAllReduce", source, target, c_size_t(SIDE), 7, 0, communicator, None)


def settled_free_bytes() -> int:
    call(cuda, "cuCtxSynchronize")
    time.sleep(SETTLE_SECONDS)
    free, total = c_size_t(), c_size_t()
    call(cuda, "cuMemGetInfo_v2", byref(free), byref(total))
    return free.value


def main() -> None:
    names, use = {
        "cuBLAS": (["libcublas.so.13", "libcublas.so.12"], use_cublas),
        "cuDNN": (["libcudnn.so.9"], use_cudnn),
        "NCCL": (["libnccl.so.2"], use_nccl),
    }[sys.argv[1]]
    device, context, source, target = c_int(), c_void_p(), c_void_p(), c_void_p()
    with truepeak.step("context"):
        call(cuda, "cuInit", 0)
        call(cuda, "cuDeviceGet", byref(device), 0)
        call(cuda, "cuDevicePrimaryCtxRetain", byref(context), device)
        call(cuda, "cuCtxSetCurrent", context)
        for matrix in (source, target):
            call(cuda, "cuMemAlloc_v2", byref(matrix), c_size_t(4 * SIDE * SIDE))
        before = settled_free_bytes()
    with truepeak.step("library"):
        use(load(names), source, target)
        after = settled_free_bytes()
    print(json.dumps({"card_bytes": before - after}))


main()
