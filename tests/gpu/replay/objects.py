"""Translates the handles and addresses of a log into the simulator's."""

import bisect
import ctypes
import mmap

HANDLE_TYPES = frozenset(
    (
        *("CUarray", "CUcontext", "CUevent", "CUgraph", "CUgraphExec", "CUgraphNode"),
        *("CUmemGenericAllocationHandle", "CUmemoryPool", "CUmipmappedArray", "CUstream"),
    )
)
ADDRESS_TYPES = frozenset(("CUdeviceptr", "void*"))

# The null stream, CU_STREAM_LEGACY and CU_STREAM_PER_THREAD.
_BUILT_IN_STREAMS = (0, 1, 2)
# What stands in for a handle that no logged call gave out: the first device's, or a new one.
_MAKERS = {
    "CUcontext": "cuDevicePrimaryCtxRetain",
    "CUevent": "cuEventCreate",
    "CUmemoryPool": "cuDeviceGetDefaultMemPool",
    "CUstream": "cuStreamCreate",
}


class Untranslatable(Exception):
    """The simulator has no counterpart of an argument."""


class Objects:
    def __init__(self, driver: ctypes.CDLL) -> None:
        self._driver = driver
        self._handles: dict[tuple[str, int], int] = {}
        # The logged start of each block, sorted, and by it the block's size and simulated start.
        self._starts: list[int] = []
        self._blocks: dict[int, tuple[int, int]] = {}
        self._host_memory: list[mmap.mmap] = []

    def bind(self, kind: str, logged: int, simulated: int | None, size_bytes: int) -> None:
        """`simulated` is None if the simulator refused to make the object."""
        if kind in HANDLE_TYPES:
            self._handles.pop((kind, logged), None)
            if simulated is not None:
                self._handles[kind, logged] = simulated
            return
        # Blocks that started within the new one must have ended.
        end = logged + max(size_bytes, 1)
        overlap = slice(*(bisect.bisect_left(self._starts, edge) for edge in (logged, end)))
        self._starts[overlap] = [] if simulated is None else [logged]
        if simulated is not None:
            self._blocks[logged] = (end - logged, simulated)

    def add_host_memory(self, logged: int, size_bytes: int) -> None:
        """For memory that the program had from the system."""
        offset = logged % mmap.PAGESIZE
        memory = mmap.mmap(-1, offset + max(size_bytes, 1))
        self._host_memory.append(memory)
        start = ctypes.addressof(ctypes.c_char.from_buffer(memory))
        self.bind("void*", logged, start + offset, size_bytes)

    def translate(self, kind: str, logged: int) -> int:
        if logged == 0 or (kind == "CUstream" and logged in _BUILT_IN_STREAMS):
            return logged
        if kind in HANDLE_TYPES:
            return self._handle(kind, logged)
        return self._address(logged) if kind in ADDRESS_TYPES else logged

    def _handle(self, kind: str, logged: int) -> int:
        if (kind, logged) not in self._handles:
            made = ctypes.c_uint64()
            if kind not in _MAKERS or self._driver[_MAKERS[kind]](ctypes.byref(made), 0) != 0:
                raise Untranslatable(f"the simulator has no such {kind}")
            self._handles[kind, logged] = made.value
        return self._handles[kind, logged]

    def _address(self, logged: int) -> int:
        if index := bisect.bisect_right(self._starts, logged):
            start = self._starts[index - 1]
            size_bytes, simulated = self._blocks[start]
            if logged < start + size_bytes:
                return simulated + logged - start
        raise Untranslatable("the simulator has no block at that address")
