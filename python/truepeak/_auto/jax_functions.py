"""Tells the recorder the name of each function that JAX jits."""

from __future__ import annotations

import functools
from types import ModuleType
from typing import Any

from truepeak import _recorder
from truepeak._auto.patching import harmless


@harmless
def install(module: ModuleType) -> None:
    original = module._cpp_pjit

    @functools.wraps(original)
    def patched(*args: Any, **kwargs: Any) -> Any:
        jitted = original(*args, **kwargs)
        _watch(jitted)
        return jitted

    vars(module)["_cpp_pjit"] = patched


@harmless
def _watch(jitted: Any) -> None:
    if type(jitted).__name__ == "PjitFunction":
        name, module = getattr(jitted, "__name__", "?"), getattr(jitted, "__module__", "")
        _recorder.watch_jitted(jitted, f"jit({name})", is_jaxs_own=str(module).startswith("jax."))
