"""One step for each update of Hugging Face's Trainer, and for each batch that it evaluates.

Its CallbackHandler is patched, because the program can see and print the list of callbacks.
"""

from __future__ import annotations

from types import ModuleType
from typing import Any

from truepeak._auto import trainer_step
from truepeak._auto.patching import call_after, call_before, call_finally, harmless


@harmless
def install(module: ModuleType) -> None:
    steps, handler, trainer = _Steps(), module.CallbackHandler, module.Trainer
    call_before(handler, "on_train_begin", steps.forget_training)
    call_before(handler, "on_epoch_begin", steps.count_epoch)
    call_after(handler, "on_step_begin", steps.begin_update)
    call_before(handler, "on_step_end", trainer_step.end)
    # A callback may stop the epoch between two passes of gradient accumulation.
    call_before(handler, "on_epoch_end", trainer_step.cut_short)
    call_finally(trainer, "train", steps.forget_training)

    call_before(trainer, "evaluation_loop", steps.begin_evaluation)
    # No event starts an evaluation batch, and subclasses replace prediction_step. find_batch_size
    # is the first function that the loop calls on each batch.
    call_before(module, "find_batch_size", steps.begin_evaluation_batch)
    call_before(handler, "on_prediction_step", steps.end_evaluation_batch)
    call_finally(trainer, "evaluation_loop", steps.end_evaluation)


class _Steps:
    def __init__(self) -> None:
        self._epoch: int | None = None
        self._evaluation_phase: str | None = None

    def forget_training(self, *args: Any, **kwargs: Any) -> None:
        """`auto_find_batch_size` catches a step's error, and begins training again."""
        trainer_step.cut_short()
        self._epoch = None

    def count_epoch(self, handler: Any, args: Any, state: Any, *rest: Any, **kwargs: Any) -> None:
        # state.epoch is a share of the planned steps, so it lags after an epoch that ended early.
        self._epoch = int(state.epoch or 0) if self._epoch is None else self._epoch + 1

    def begin_update(self, *args: Any, **kwargs: Any) -> None:
        trainer_step.begin("train", self._epoch)

    def begin_evaluation(
        self,
        trainer: Any,
        dataloader: Any,
        description: str,
        prediction_loss_only: Any = None,
        ignore_keys: Any = None,
        metric_key_prefix: str = "eval",
        *args: Any,
        **kwargs: Any,
    ) -> None:
        evaluation = trainer_step.evaluation_phase(metric_key_prefix)
        self._evaluation_phase = "predict" if description == "Prediction" else evaluation

    def begin_evaluation_batch(self, *args: Any, **kwargs: Any) -> None:
        if self._evaluation_phase is not None:
            trainer_step.begin(self._evaluation_phase, self._epoch)

    def end_evaluation_batch(self, *args: Any, **kwargs: Any) -> None:
        if self._evaluation_phase is not None:
            trainer_step.end()

    def end_evaluation(self, *args: Any, **kwargs: Any) -> None:
        trainer_step.cut_short()
        self._evaluation_phase = None
