"""Labels the tensors in Hugging Face's caches of keys and values.

A cache is read from outside, between two forward passes, because torch.compile traces its methods.
One that a training pass fills is left alone: its tensors are activations.
"""

from __future__ import annotations

import sys
import weakref
from collections.abc import Iterator
from typing import Any

from truepeak import _auto, _steps
from truepeak._auto import torch_roles
from truepeak._auto.patching import harmless

# The names that transformers has had for a model's cache.
_NAMES = ("cache", "past_key_values", "cache_params")
_latest: weakref.ref[Any] | None = None


def follow_cache_among(kwargs: dict[str, Any]) -> None:
    """Labels the cache among a model's keywords now, and at the step's end, when it has grown."""
    global _latest
    base = getattr(sys.modules.get("transformers.cache_utils"), "Cache", None)
    if base is None or not _auto.WANTS_LABELS:
        return
    for name in _NAMES:
        if isinstance(kwargs.get(name), base):
            _latest = weakref.ref(kwargs[name])
            label_latest()


@harmless
def label_latest() -> None:
    cache = _latest() if _latest else None
    if cache is not None:
        torch_roles.label(_contents(cache, sys.modules["torch"].Tensor), "kv_cache")


def _finish() -> None:
    global _latest
    if _latest is not None:
        label_latest()
        _latest = None


def _contents(value: Any, tensor_class: type, depth: int = 6) -> Iterator[Any]:
    """A cache has layers, or two caches that have. Each kind of layer names its tensors anew."""
    if isinstance(value, tensor_class):
        yield value
        return
    if isinstance(value, (list, tuple)):
        items = list(value)
    elif isinstance(value, dict):
        items = list(value.values())
    elif hasattr(value, "reorder_cache"):
        items = list(vars(value).values())
    else:
        return
    for item in items if depth > 0 else ():
        yield from _contents(item, tensor_class, depth - 1)


_steps.before_each_end.append(_finish)
