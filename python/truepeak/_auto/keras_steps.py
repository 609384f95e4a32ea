"""One step for each batch of Keras 3's fit, evaluate and predict.

CallbackList itself is patched, because Keras may run a callback's methods later, on other threads.
"""

from __future__ import annotations

import weakref
from types import ModuleType
from typing import Any

from truepeak import _recorder, _steps
from truepeak._auto.patching import call_after, call_before, harmless

# The current epoch of each fit that is under way, by its CallbackList.
_epochs: weakref.WeakKeyDictionary[Any, int] = weakref.WeakKeyDictionary()
# Those that have begun a batch and not ended it.
_in_a_batch: weakref.WeakSet[Any] = weakref.WeakSet()


@harmless
def install(module: ModuleType) -> None:
    callback_list = module.CallbackList
    call_before(callback_list, "on_epoch_begin", _note_epoch)
    call_before(callback_list, "on_train_end", _forget_epoch)
    for kind in ("train", "test", "predict"):
        _hook_batches(callback_list, kind)
    for method in ("on_epoch_end", "on_test_begin", "on_test_end", "on_predict_end"):
        call_before(callback_list, method, _cancel_open_batch)


def _note_epoch(callbacks: Any, epoch: int, logs: Any = None) -> None:
    _epochs[callbacks] = epoch


def _forget_epoch(callbacks: Any, logs: Any = None) -> None:
    _epochs.pop(callbacks, None)


def _cancel_open_batch(callbacks: Any, *args: Any, **kwargs: Any) -> None:
    """With input of unknown length, Keras begins a batch before it finds that there is none."""
    if callbacks in _in_a_batch:
        _in_a_batch.discard(callbacks)
        _recorder.end_step(_recorder.TRAINER, _recorder.CANCEL)


def _hook_batches(callback_list: type, kind: str) -> None:
    def begin(callbacks: Any, *args: Any, **kwargs: Any) -> None:
        epoch = _epochs.get(callbacks)
        phase = "validation" if kind == "test" and epoch is not None else kind
        _in_a_batch.add(callbacks)
        _steps.begin(phase, _recorder.TRAINER, epoch)

    def end(callbacks: Any, *args: Any, **kwargs: Any) -> None:
        _in_a_batch.discard(callbacks)
        _steps.end(_recorder.TRAINER)

    # What the program's callbacks allocate is outside the step.
    call_after(callback_list, f"on_{kind}_batch_begin", begin)
    call_before(callback_list, f"on_{kind}_batch_end", end)
