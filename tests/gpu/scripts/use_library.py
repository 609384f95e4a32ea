"""usage: use_library.py cuBLAS|cuDNN|NCCL

Makes a context in one step, and starts using the library in the next. Prints how much of the card's
free memory the second step took.
"""

import contextlib
import ctypes
import json
import os
import sys
from ctypes import byref, c_float, c_size_t, c_void_p

from bindings import Device, call, in_wheels, unsupported

import truepeak

SIDE = 1024


def load(names: list[str]) -> ctypes.CDLL:
    for file in [*names, *(str(path) for name in names for path in in_wheels(name))]:
        with contextlib.suppress(OSError):
            return ctypes.CDLL(file)
    unsupported(f"there is no {' or '.join(names)}")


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


def main() -> None:
    names, use = {
        "cuBLAS": (["libcublas.so.13", "libcublas.so.12"], use_cublas),
        "cuDNN": (["libcudnn.so.9"], use_cudnn),
        "NCCL": (["libnccl.so.2"], use_nccl),
    }[sys.argv[1]]
    with truepeak.step("context"):
        device = Device()
        device.make_current()
        source, target = (device.allocate(4 * SIDE * SIDE) for _ in range(2))
        device.settle()
        before = device.free_bytes()
    with truepeak.step("library"):
        use(load(names), source, target)
        device.settle()
        after = device.free_bytes()
    print(json.dumps({"card_bytes": before - after}))


main()
