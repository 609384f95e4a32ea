"""One step for each batch of Keras 3's fit, evaluate, predict and their `_on_batch` forms.

CallbackList itself is patched, because Keras may run a callback's methods later, on other threads.
"""

from __future__ import annotations

import functools
import os
import threading
import weakref
from types import ModuleType
from typing import Any

from truepeak import _recorder, _steps
from truepeak._auto.patching import call_after, call_before, harmless

_KINDS = ("train", "test", "predict")


class _Batches:
    """Steps do not nest, but calls do: a teacher may predict inside a batch, or on the thread that
    loads data. Only the thread whose call came first has steps, and only its outermost batch."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        # By thread, in order of arrival: how many nested calls of fit, predict and so on it is in.
        self._depths: dict[int, int] = {}
        self._open_at: tuple[int, int] | None = None
        # The id of the CallbackList that announced the open batch.
        self._announcer = 0

    @harmless
    def enter(self, method: str) -> None:
        if method == "fit":
            # An exception may have left a batch of the program's own loop open.
            self.end(_recorder.CUT_SHORT)
        thread, depth = self._place()
        self._depths[thread] = depth + 1
        kind = method.partition("_on_batch")[0]
        # If steps come from an optimizer, a lone predict_on_batch must not outrank and silence it.
        if kind != method and (kind == "train" or _steps.is_outranked(_recorder.OPTIMIZER)):
            self.begin(kind, None)

    @harmless
    def leave(self, flags: int) -> None:
        self.end(flags)
        thread, depth = self._place()
        if depth > 1:
            self._depths[thread] = depth - 1
        else:
            self._depths.pop(thread, None)

    def begin(self, phase: str, epoch: int | None, callbacks: object = None) -> None:
        place = self._place()
        is_first = list(self._depths)[:1] in ([], [place[0]])
        if is_first and self._open_at in (None, place):
            self._open_at, self._announcer = place, id(callbacks)
            _steps.begin(phase, _recorder.TRAINER, epoch)

    def end(self, flags: int = 0) -> None:
        if self._open_at == self._place():
            self._open_at = None
            _steps.end(_recorder.TRAINER, flags)

    def cancel(self, callbacks: object, *args: Any, **kwargs: Any) -> None:
        """With input of unknown length, Keras begins a batch before it finds that there is none.

        Match the batch by its CallbackList, not its depth: the next validation is one call deeper.
        """
        if self._open_at is not None and self._announcer == id(callbacks):
            self._open_at = None
            _steps.end(_recorder.TRAINER, _recorder.CANCEL)

    def _place(self) -> tuple[int, int]:
        thread = threading.get_ident()
        return thread, self._depths.get(thread, 0)


_batches = _Batches()
# The current epoch of each fit that is under way, by its CallbackList.
_epochs: weakref.WeakKeyDictionary[Any, int] = weakref.WeakKeyDictionary()


@harmless
def install(module: ModuleType) -> None:
    """Called twice: with the module of Keras's Model, and with the module of its CallbackList."""
    if module.__name__.endswith(".model"):
        os.register_at_fork(after_in_child=_batches.reset)
        for method in ("fit", "evaluate", "predict", *(f"{kind}_on_batch" for kind in _KINDS)):
            _hook_call(module.Trainer, method)
        return
    callback_list = module.CallbackList
    call_before(callback_list, "on_epoch_begin", _note_epoch)
    call_before(callback_list, "on_train_end", _forget_epoch)
    for kind in _KINDS:
        _hook_batches(callback_list, kind)
    for method in ("on_epoch_end", "on_test_begin", "on_test_end", "on_predict_end"):
        call_before(callback_list, method, _batches.cancel)


def _note_epoch(callbacks: Any, epoch: int, logs: Any = None) -> None:
    _epochs[callbacks] = epoch


def _forget_epoch(callbacks: Any, logs: Any = None) -> None:
    _epochs.pop(callbacks, None)


def _hook_batches(callback_list: type, kind: str) -> None:
    def begin(callbacks: Any, *args: Any, **kwargs: Any) -> None:
        epoch = _epochs.get(callbacks)
        phase = "validation" if kind == "test" and epoch is not None else kind
        _batches.begin(phase, epoch, callbacks)

    def end(*args: Any, **kwargs: Any) -> None:
        _batches.end()

    # What the program's callbacks allocate is outside the step.
    call_after(callback_list, f"on_{kind}_batch_begin", begin)
    call_before(callback_list, f"on_{kind}_batch_end", end)


def _hook_call(trainer: type, method: str) -> None:
    original = getattr(trainer, method)

    @functools.wraps(original)
    def patched(*args: Any, **kwargs: Any) -> Any:
        flags = _recorder.CUT_SHORT
        try:
            _batches.enter(method)
            result = original(*args, **kwargs)
            flags = 0
            return result
        finally:
            _batches.leave(flags)

    setattr(trainer, method, patched)
