"""One train step for each set of parameters that a JAX program takes a gradient at.

A step runs from the previous one's end to the return of the call that took the gradient.
"""

from __future__ import annotations

import sys
import weakref
from types import ModuleType
from typing import Any

from truepeak import _auto, _recorder, _steps
from truepeak._auto import jax_gradients
from truepeak._auto.jax_gradients import Gradient
from truepeak._auto.patching import harmless


@harmless
def install(jax: ModuleType) -> None:
    jax_gradients.watch(jax, _GradientSteps())


class _GradientSteps:
    def __init__(self) -> None:
        self._is_open = False
        # With several models, only the gradients of this leading model end steps.
        self._leader: Gradient | None = None
        # The parameters of each model that has had a gradient since the last step, by their shapes.
        self._latest: dict[object, list[weakref.ref[Any]] | None] = {}

    def is_listening(self) -> bool:
        return _auto.WANTS_STEPS and not _steps.is_outranked(_recorder.OPTIMIZER)

    def on_start(self) -> None:
        if not self._is_open:
            self._begin()

    def on_nothing(self) -> None:
        if self._is_open and self._leader is None:
            self._is_open = False
            _recorder.end_step(_recorder.OPTIMIZER, _recorder.CANCEL)

    def on_gradient(self, gradient: Gradient, parameters: list[Any] | None) -> None:
        if _are_the_same(self._latest.get(gradient.shapes), parameters):
            return
        references = _references_to(parameters)
        if not self._leads(gradient):
            self._latest[gradient.shapes] = references
            return
        self._leader, self._latest = gradient, {gradient.shapes: references}
        _steps.prepare_to_end()
        self._begin()

    def _leads(self, gradient: Gradient) -> bool:
        """The first model leads, until another model is updated twice in a row without it."""
        if self._leader is None:
            return True
        if gradient.is_of_a_tree != self._leader.is_of_a_tree:
            # If one gradient is of a tree and one of a single array, that array is an input.
            return gradient.is_of_a_tree
        return gradient.shapes in self._latest

    def _begin(self) -> None:
        self._is_open = True
        _steps.begin_queued("train", _recorder.OPTIMIZER, _recorder.PROVISIONAL)


def _are_the_same(before: list[weakref.ref[Any]] | None, parameters: list[Any] | None) -> bool:
    """Gradient accumulation takes several gradients at one set of parameters."""
    if before is None or parameters is None:
        return False
    return all(old() is new for old, new in zip(before, parameters))


def _references_to(parameters: list[Any] | None) -> list[weakref.ref[Any]] | None:
    """Weak references to the arrays, or None if they can change in place, as NumPy's can."""
    immutable = sys.modules["jax._src.array"].ArrayImpl
    if parameters is None or any(type(array) is not immutable for array in parameters):
        return None
    return [weakref.ref(array) for array in parameters]
