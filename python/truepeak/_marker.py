"""What `step` and `scope` return."""

from __future__ import annotations

import functools
import types

from truepeak import _recorder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from contextlib import AbstractContextManager
    from typing import Any, TypeVar

    _Function = TypeVar("_Function", bound=Callable[..., Any])

_RUNS_LATER = (types.GeneratorType, types.CoroutineType, types.AsyncGeneratorType)


class Marker:
    """For one `with` block, or to decorate a function and cover each of its calls.

    contextlib's decorators would cover only the creation of a coroutine, and none of its work.
    """

    def __init__(self, make: Callable[[], AbstractContextManager[None]]) -> None:
        self._make = make
        self._block = make()

    def __enter__(self) -> None:
        self._block.__enter__()

    def __exit__(self, *exception: Any) -> bool | None:
        return self._block.__exit__(*exception)

    def __call__(self, function: _Function) -> _Function:
        # `inspect` is slow to import, and every recorded interpreter imports this module.
        import inspect

        def call(*args: Any, **kwargs: Any) -> Any:
            with self._make():
                result = function(*args, **kwargs)
            if isinstance(result, _RUNS_LATER) and _recorder.is_recording():
                _warn_of_later_work(result.__qualname__)
            return result

        async def call_and_wait(*args: Any, **kwargs: Any) -> Any:
            with self._make():
                return await function(*args, **kwargs)

        wrapper = call_and_wait if inspect.iscoroutinefunction(function) else call
        return functools.wraps(function)(wrapper)  # type: ignore[return-value]


def _warn_of_later_work(name: str) -> None:
    _recorder.warn(
        "work_not_covered",
        f"{name} runs after the decorated call that returned it, and so outside its step or "
        "scope. Use `with` inside it instead",
    )
