"""One step for each batch of Composer's fit, eval and predict, with all of its microbatches.

Its Engine is patched, because a callback of ours would be saved in checkpoints.
"""

from __future__ import annotations

from types import ModuleType
from typing import Any

from truepeak._auto import torch_batches, trainer_step
from truepeak._auto.patching import call_after, call_before, call_finally, harmless


@harmless
def install(module: ModuleType) -> None:
    steps = _Steps()
    # What the program's callbacks allocate at a batch's start and end is outside the step.
    call_after(module.Engine, "run_event", steps.after_event)
    call_before(module.Engine, "run_event", _before_event)
    # Composer has no event for an exception.
    call_finally(module.Trainer, "fit", steps.end_fit)
    call_finally(module.Trainer, "eval", trainer_step.cut_short)
    call_finally(module.Trainer, "predict", trainer_step.cut_short)


def _name_of(event: Any) -> str:
    """An event may be given by name, in either case."""
    return str(getattr(event, "value", event)).lower()


def _before_event(engine: Any, event: Any) -> None:
    if _name_of(event) in ("batch_end", "eval_batch_end", "predict_batch_end"):
        trainer_step.end()


class _Steps:
    def __init__(self) -> None:
        # The last training batch's epoch. Composer's own count has moved on by evaluation time.
        self._epoch: int | None = None

    def after_event(self, engine: Any, event: Any) -> None:
        name = _name_of(event)
        if name == "batch_start":
            self._epoch = int(engine.state.timestamp.epoch)
            trainer_step.begin("train", self._epoch)
        elif name == "eval_batch_start":
            phase = trainer_step.evaluation_phase(engine.state.dataloader_label)
            trainer_step.begin(phase, self._epoch)
        elif name == "predict_batch_start":
            trainer_step.begin("predict", self._epoch)
        else:
            return
        # The model's own calls would show only a microbatch.
        torch_batches.note((engine.state.batch,))

    def end_fit(self, *args: Any, **kwargs: Any) -> None:
        trainer_step.cut_short()
        self._epoch = None
