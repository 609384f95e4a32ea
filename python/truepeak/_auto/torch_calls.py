"""Reports the calls of root modules: those that are made outside any other module's call.

`model(x)` enters through the C slot `tp_call` of the model's class, which then looks up `__call__`.
Only that slot is replaced. torch.compile, TorchScript, torch.fx, pickles and tracebacks all go by
attributes and Python frames, so none of them can tell, as each could with a hook or a wrapper.
Calls inside a compiled graph are not seen, and neither is an explicit `model.__call__(x)`.
"""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from types import ModuleType
from typing import Any

from truepeak import _recorder, _steps
from truepeak._auto.compiler import call_uncompiled, hide_from_compiler
from truepeak._auto.patching import call_finally, harmless

#: Each is called with the module, its positional arguments and its keywords, before it runs.
listeners: list[Callable[[Any, tuple[Any, ...], dict[str, Any]], None]] = []

# PyTypeObject has 14 words between its header and tp_call, and PyType_GetSlot numbers that slot 50.
_SLOT_OFFSET, _SLOT_NUMBER = object.__basicsize__ + 14 * 8, 50


def watch(torch: ModuleType) -> None:
    hide_from_compiler(__name__)
    slots = _Slots(torch.nn.Module, _observer(torch))
    # Python resets the slots when `Module.__call__` is assigned. torch.fx does that as it traces,
    # also for torch.compile, and so may any other library.
    call_finally(torch.fx.Tracer, "trace", slots.restore)
    _steps.before_each_end.append(harmless(slots.restore))


def _observer(torch: ModuleType) -> Callable[..., None]:
    backward_pass, is_jit_tracing = torch._C._current_graph_task_id, torch._C._is_tracing

    @harmless
    def tell(module: Any, args: tuple[Any, ...], kwargs: dict[str, Any] | None = None) -> None:
        # Checkpointing calls layers again in the backward pass.
        if backward_pass() != -1 or is_jit_tracing():
            return
        for listener in listeners:
            call_uncompiled(listener, module, args, kwargs or {})

    return tell


def _slot_of(kind: type) -> ctypes.c_void_p:
    return ctypes.c_void_p.from_address(id(kind) + _SLOT_OFFSET)


class _Slots:
    """Keeps the recorder's function in the slots of a class and of all its subclasses."""

    def __init__(self, base: Any, observer: Callable[..., None]) -> None:
        get_slot = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_int)
        self._base, self._slot_of_base, self._observer = base, _slot_of(base), observer
        # Every class whose `__call__` is written in Python has this same function.
        self._real = get_slot(("PyType_GetSlot", ctypes.pythonapi))(base, _SLOT_NUMBER)
        if self._slot_of_base.value != self._real:
            raise RuntimeError("this Python's classes have an unknown layout")
        self._ours = _recorder.observe_modules(observer, self._real) or self._real
        self.restore()

        def __init_subclass__(kind: Any, /, **kwargs: Any) -> None:
            super(base, kind).__init_subclass__(**kwargs)
            self._replace(kind)

        base.__init_subclass__ = classmethod(__init_subclass__)

    def restore(self, /, *args: Any, **kwargs: Any) -> None:
        kinds = [self._base] if self._slot_of_base.value == self._real else []
        while kinds:
            kind = kinds.pop()
            self._replace(kind)
            kinds += type.__subclasses__(kind)

    def _replace(self, kind: type) -> None:
        slot = _slot_of(kind)
        if slot.value == self._real:
            slot.value = self._ours
