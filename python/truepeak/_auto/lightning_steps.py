"""One step for each batch of Lightning, under either of its package names.

The function that calls the callbacks is patched. A callback of ours would show in the trainer's
list, in its log and in its profiler's report, and would be pickled with it.
"""

from __future__ import annotations

import sys
from types import FrameType, ModuleType
from typing import Any

from truepeak._auto import torch_batches, trainer_step
from truepeak._auto.compiler import hide_from_compiler
from truepeak._auto.patching import call_after, call_before, harmless

_PHASES = ("train", "validation", "test", "predict")
_BATCH_STARTS = {f"on_{phase}_batch_start": phase for phase in _PHASES}
_BATCH_ENDS = {f"on_{phase}_batch_end" for phase in _PHASES}
_EPOCH_ENDS = {f"on_{phase}_epoch_end" for phase in _PHASES}


@harmless
def install(module: ModuleType) -> None:
    # What the program's callbacks allocate is outside the step.
    call_after(module.call, "_call_callback_hooks", _after_callbacks)
    call_before(module.call, "_call_callback_hooks", _before_callbacks)
    hide_from_compiler(__name__)


def _before_callbacks(trainer: Any, hook_name: str, *args: Any, **kwargs: Any) -> None:
    if hook_name in _BATCH_ENDS:
        trainer_step.end()
    elif hook_name in _EPOCH_ENDS:
        # A step is still open if the model skipped the batch, or found its own iterator empty.
        trainer_step.cancel()
    elif hook_name in ("on_exception", "teardown") or hook_name.endswith("_start"):
        # The tuner catches a batch's error, and starts again.
        trainer_step.cut_short()


def _after_callbacks(trainer: Any, hook_name: str, *args: Any, **kwargs: Any) -> None:
    if hook_name not in _BATCH_STARTS:
        return
    if _is_tuning():
        trainer_step.begin("tuning", None)
    elif trainer.sanity_checking:
        trainer_step.begin("sanity", None)
    else:
        epoch = trainer.current_epoch if trainer.state.fn == "fit" else None
        trainer_step.begin(_BATCH_STARTS[hook_name], epoch)
    # The model's own call would lack the labels.
    torch_batches.note(args[:1])


def _is_tuning() -> bool:
    """The searches for a batch size and a learning rate run the usual loops, and set no flag."""
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        if frame.f_code.co_filename.endswith(("tuner/batch_size_scaling.py", "tuner/lr_finder.py")):
            return True
        frame = frame.f_back
    return False
