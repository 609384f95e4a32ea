"""Automatic steps. A framework is hooked when the program imports it, and never imported for it."""

from __future__ import annotations

import os
from types import ModuleType

from truepeak import _recorder
from truepeak._auto.imports import after_import


def install() -> None:
    mode = os.environ.get("TRUEPEAK_STEPS") or "auto"
    # The recorder itself makes steps of NVTX ranges.
    if mode == "none" or (mode.startswith("nvtx:") and mode != "nvtx:"):
        return
    if mode != "auto":
        message = f"TRUEPEAK_STEPS={mode} is not one of auto, none and nvtx:NAME, so auto was used"
        _recorder.warn("bad_option", message)
    after_import(
        {"torch.optim.optimizer": _hook_torch, "keras.src.callbacks.callback_list": _hook_keras}
    )


def _hook_torch(module: ModuleType) -> None:
    from truepeak._auto import torch_steps

    torch_steps.install(module)


def _hook_keras(module: ModuleType) -> None:
    from truepeak._auto import keras_steps

    keras_steps.install(module)
