"""Tells the recorder each Keras layer's path."""

from __future__ import annotations

from types import ModuleType
from typing import Any

from truepeak import _recorder
from truepeak._auto.patching import call_after, harmless, is_being_compiled

# By the id of the layer.
_references: dict[int, object] = {}


@harmless
def install(module: ModuleType) -> None:
    compiling = is_being_compiled()

    def name(layer: Any, *args: Any, **kwargs: Any) -> None:
        if not compiling():
            # A layer has a path only once it is built.
            path = getattr(layer, "path", None) or layer.name
            _references[id(layer)] = _recorder.name_object(layer, path)

    call_after(module.Layer, "__init__", name)
    call_after(module.Layer, "_post_build", name)
