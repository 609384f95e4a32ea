"""The current scope is a context variable, which the recorder reads at each allocation.

The scope therefore follows contexts into asyncio's tasks and `asyncio.to_thread`. Thread pools and
new threads take no context along, so they are patched to take the scope.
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
# The id of the scope "(unknown)", as in interpose/scopes/scopes.h.
_UNKNOWN = 1


class _Visit(bytes):
    """One stay in a scope. Its bytes are the scope's id, which the recorder reads from memory."""

    outer: _Visit | None = None
    # The visit ended while another was current, so a context or an `outer` still refers to it.
    is_abandoned = False

    def nearest_outer(self) -> _Visit:
        outer = self.outer
        while outer is not None and outer.is_abandoned:
            outer = outer.outer
        return outer or _OUTSIDE


_OUTSIDE = _Visit(2)
_current = contextvars.ContextVar("truepeak_scope", default=_OUTSIDE)


@contextlib.contextmanager
def inside(scope: int) -> Iterator[None]:
    if not _is_followed:
        _recorder.enter_scope(scope)
        try:
            yield
        finally:
            _recorder.leave_scope()
        return
    visit = _Visit(scope.to_bytes(2, "little"))
    visit.outer = _current.get()
    _current.set(visit)
    try:
        yield
    finally:
        visit.outer = visit.nearest_outer()
        if _current.get() is visit:
            _current.set(visit.outer)
            # Tasks keep their visit, so tasks that start tasks would grow this chain without end.
            visit.outer = None
        else:
            visit.is_abandoned = True
            _warn_of_interleaving()


def _warn_of_interleaving() -> None:
    _recorder.warn(
        "scopes_interleaved",
        "a scope ended out of turn, or in another context than it began in, so memory may be in "
        "the wrong scope. In a generator, close the scope before each yield",
    )


def _to_hand_on() -> int:
    """The scope for work that goes to another thread. It may be (shared) or (unknown)."""
    return _recorder.current_scope() or int.from_bytes(_current.get(), "little")


def _call_inside(scope: int, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    with inside(scope):
        return function(*args, **kwargs)


def _follow_threads() -> None:
    original = threading.Thread.start

    @functools.wraps(original)
    def start(self: threading.Thread) -> None:
        scope = _to_hand_on()
        if scope == NONE or self.ident is not None:
            return original(self)
        # DataParallel starts threads for each call. Other threads may go on to serve other scopes.
        target = vars(self).get("_target")
        if getattr(target, "__module__", None) != "torch.nn.parallel.parallel_apply":
            scope = _UNKNOWN
        restore = _replace_run(self, scope)
        try:
            return original(self)
        except RuntimeError:
            restore()
            raise

    threading.Thread.start = start  # type: ignore[method-assign]


def _replace_run(thread: threading.Thread, scope: int) -> Callable[[], None]:
    """Has the thread run in the scope, unless it inherits a scope. Returns the undo function."""
    fields = vars(thread)
    own = {"run": fields["run"]} if "run" in fields else {}
    original = thread.run

    def restore() -> None:
        # Left in place, `run` would make a cycle that only the garbage collector could free.
        fields.pop("run", None)
        fields.update(own)

    def run() -> None:
        restore()
        with inside(_to_hand_on() or scope):
            original()

    fields["run"] = run
    return restore


def _follow_executors(module: ModuleType) -> None:
    original = module.ThreadPoolExecutor.submit

    @functools.wraps(original)
    def submit(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        scope = _to_hand_on()
        # InterpreterPoolExecutor pickles its work, so the work must not be wrapped.
        is_isolated = any(c.__name__ == "InterpreterPoolExecutor" for c in type(self).__mro__)
        if scope == NONE or not args or is_isolated:
            return original(self, *args, **kwargs)
        # A worker that starts now may inherit the context, but will serve other scopes too.
        with inside(NONE):
            return original(self, _call_inside, scope, *args, **kwargs)

    module.ThreadPoolExecutor.submit = submit


_is_followed = _recorder.follow_scope_variable(_current)
_follow_threads()
after_import({"concurrent.futures.thread": _follow_executors})
