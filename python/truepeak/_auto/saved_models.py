"""Gives a SavedModel a scope of its name, for its loading and for later calls of it."""

from __future__ import annotations

import contextlib
import functools
import os
import sys
import threading
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

from truepeak import _recorder
from truepeak._auto.patching import call_after, harmless

# The attribute in which a loaded function or a session has its model's scope.
_SCOPE = "_truepeak_scope"
_PACKAGE = "tensorflow.python."
# `_loading.scope` is the scope of the model that the thread is loading.
_loading = threading.local()


@harmless
def install(module: ModuleType) -> None:
    _scope_loads(module, "load_partial", lambda export_dir, *args, **kwargs: export_dir)
    _scope_loads(module.loader_impl.SavedModelLoader, "load", _path_of_loader)


def _path_of_loader(loader: Any, *args: Any, **kwargs: Any) -> Any:
    return loader._export_dir


def _scope_loads(owner: object, method: str, path_of: Callable[..., Any]) -> None:
    original = getattr(owner, method)

    @functools.wraps(original)
    def load(*args: Any, **kwargs: Any) -> Any:
        scope = 0
        # Wrong arguments are left for TensorFlow to report.
        with contextlib.suppress(Exception):
            path = os.path.abspath(os.fsdecode(path_of(*args, **kwargs)))
            scope = _recorder.scope_of_model(path)
        if not scope:
            return original(*args, **kwargs)
        with _while_loading(scope):
            _mark_sessions(*args, *kwargs.values())
            return original(*args, **kwargs)

    setattr(owner, method, load)


@contextlib.contextmanager
def _while_loading(scope: int) -> Iterator[None]:
    from truepeak import _scopes

    _follow_calls_once()
    _loading.scope = scope
    try:
        with _scopes.inside(scope):
            yield
    finally:
        _loading.scope = 0


@harmless
def _mark_sessions(*arguments: object) -> None:
    for argument in arguments:
        if isinstance(argument, sys.modules[_PACKAGE + "client.session"].BaseSession):
            _mark(argument)


def _mark(part: object, *args: Any, **kwargs: Any) -> None:
    if scope := getattr(_loading, "scope", 0):
        vars(part)[_SCOPE] = scope


@functools.lru_cache(maxsize=None)
@harmless
def _follow_calls_once() -> None:
    restored = sys.modules[_PACKAGE + "saved_model.function_deserialization"].RestoredFunction
    concrete = sys.modules[_PACKAGE + "eager.function"].ConcreteFunction
    call_after(restored, "__init__", _mark)
    call_after(concrete, "__init__", _mark)
    _scope_calls(restored, "__call__")
    _scope_calls(concrete, "_call_flat")
    _scope_calls(sys.modules[_PACKAGE + "client.session"].BaseSession, "run")


def _scope_calls(owner: object, method: str) -> None:
    from truepeak import _scopes

    original = getattr(owner, method)

    @functools.wraps(original)
    def call(self: object, /, *args: Any, **kwargs: Any) -> Any:
        scope = vars(self).get(_SCOPE)
        if scope is None or _recorder.current_scope() != _scopes.NONE:
            return original(self, *args, **kwargs)
        with _scopes.inside(scope):
            return original(self, *args, **kwargs)

    setattr(owner, method, call)
