"""Reports the blocks of CuPy's pools, through a MemoryHook on every thread.

CuPy keeps its hooks in a `threading.local`, and a thread can only register its own. Blocks are also
taken and freed by threads that Python did not start, such as autograd's, or one that drops a DLPack
tensor. So CuPy is given a subclass of `threading.local`, whose `__init__` Python runs on each
thread just before CuPy first looks for hooks there.
"""

from __future__ import annotations

import atexit
import contextlib
import os
import sys
import threading
from collections.abc import Iterator
from types import ModuleType
from typing import Any, ClassVar

from truepeak import _recorder
from truepeak._auto.patching import harmless


class _HookedLocal(threading.local):
    # State of the class, since this module's globals may be gone when the last arrays are freed.
    hook: ClassVar[Any] = None
    instances: ClassVar[set[_HookedLocal]] = set()

    def __init__(self) -> None:
        if self.hook is None:
            self.instances.add(self)
            return
        try:  # noqa: SIM105 - `contextlib` is such a global.
            self.hook.__enter__()
        except KeyError:
            pass  # Already registered, through another instance.


@contextlib.contextmanager
def watching_thread_locals() -> Iterator[None]:
    """The context in which `cupy.cuda.memory_hook` is imported."""
    original = threading.local
    threading.local = _HookedLocal
    try:
        yield
    finally:
        threading.local = original


@harmless
def install(memory_hook: ModuleType) -> None:
    """Where this gives up, the recorder warns as soon as CuPy allocates."""
    methods = _recorder.cupy_hook_methods()
    if not methods:
        return
    # Being built-in functions, the methods get no `self`.
    hook = type("TruepeakHook", (memory_hook.MemoryHook,), {"name": "truepeak", **methods})()
    hook.__enter__()
    if not any(vars(local) for local in _HookedLocal.instances):
        # CuPy has put the hook somewhere else, so other threads would go unseen.
        hook.__exit__()
        return
    _HookedLocal.hook = hook
    _recorder.note_followed_pools("CuPy")
    atexit.register(_compare_with_own_counter, os.getpid())


@harmless
def _compare_with_own_counter(pid: int) -> None:
    """Finds blocks that the hook missed. A missed free shows when its address is used again."""
    counted = _recorder.cupy_used_bytes()
    # CuPy's counter would start CUDA, and a forked child cannot use CUDA.
    if counted == 0 or os.getpid() != pid:
        return
    try:
        own = sys.modules["cupy"].get_default_memory_pool().used_bytes()
    except RuntimeError:
        return  # After an error on the device, each call of CUDA fails.
    # Other threads may still allocate, and our count also has other pools and devices.
    counted = max(counted, _recorder.cupy_used_bytes())
    if own > counted:
        _recorder.warn(
            "pool_mismatch",
            f"CuPy counted {own} bytes in its pool where truepeak counted {counted}, so the figures"
            " for tensors are approximate",
        )
