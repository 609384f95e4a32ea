"""The current scope is a context variable, which the recorder reads at each allocation.

It therefore goes wherever contexts go: to asyncio's tasks, and to `asyncio.to_thread`. Thread pools
take no context along, so they are patched to take the scope.
"""

from __future__ import annotations

import contextlib
import contextvars
import functools
import threading
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

from truepeak import _recorder
from truepeak._auto.imports import after_import

NONE = 0

# A scope's id, as two bytes: their layout is the same in every version of Python.
_current: contextvars.ContextVar[bytes] = contextvars.ContextVar("truepeak_scope")
_NO_ID = bytes(2)


@contextlib.contextmanager
def inside(scope: int) -> Iterator[None]:
    if _is_followed:
        outer = _current.get(_NO_ID)
        _current.set(scope.to_bytes(2, "little"))
    else:
        _recorder.enter_scope(scope)
    try:
        yield
    finally:
        if _is_followed:
            # Not `reset`, which raises if a generator is resumed in another context.
            _current.set(outer)
        else:
            _recorder.leave_scope()


def _call_inside(scope: int, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    with inside(scope):
        return function(*args, **kwargs)


def _follow_replicas() -> None:
    """PyTorch's DataParallel starts threads for each call. Others may outlive their scope."""
    original = threading.Thread.start

    @functools.wraps(original)
    def start(self: threading.Thread) -> None:
        target: Any = vars(self).get("_target")
        if getattr(target, "__module__", None) == "torch.nn.parallel.parallel_apply":
            scope = _recorder.current_scope()
            vars(self)["_target"] = functools.partial(_call_inside, scope, target)
        original(self)

    threading.Thread.start = start  # type: ignore[method-assign]


def _follow_executors(module: ModuleType) -> None:
    original = module.ThreadPoolExecutor.submit

    @functools.wraps(original)
    def submit(self: Any, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        scope = _recorder.current_scope()
        # That subclass pickles its work.
        if scope == NONE or any(c.__name__ == "InterpreterPoolExecutor" for c in type(self).mro()):
            return original(self, function, *args, **kwargs)
        # A worker that starts now may inherit the context, but will serve other scopes too.
        with inside(NONE):
            return original(self, _call_inside, scope, function, *args, **kwargs)

    module.ThreadPoolExecutor.submit = submit


_is_followed = _recorder.follow_scope_variable(_current)
_follow_replicas()
after_import({"concurrent.futures.thread": _follow_executors})
