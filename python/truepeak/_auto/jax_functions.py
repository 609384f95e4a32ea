"""Tells the recorder of each function that JAX jits, and its name."""

from __future__ import annotations

import functools
from types import ModuleType
from typing import Any

from truepeak import _recorder
from truepeak._auto.patching import harmless

# A jitted function from these modules of JAX only wraps a function of the program's.
_WRAPPERS = ("jax._src.pmap", "jax._src.tree_util", "jax.tree_util")
_is_watching = False


@harmless
def install(module: ModuleType) -> None:
    watch_new_functions(module, labels=True)


def watch_new_functions(module: ModuleType, *, labels: bool) -> None:
    """Only the first call counts. If labels are on, their hook calls this before the step hook."""
    global _is_watching
    if _is_watching:
        return
    original = module._cpp_pjit

    @functools.wraps(original)
    def patched(*args: Any, **kwargs: Any) -> Any:
        jitted = original(*args, **kwargs)
        _watch(jitted, labels)
        return jitted

    vars(module)["_cpp_pjit"] = patched
    _is_watching = True


@harmless
def _watch(jitted: Any, labels: bool) -> None:
    if type(jitted).__name__ == "PjitFunction":
        name, module = getattr(jitted, "__name__", "?"), getattr(jitted, "__module__", "")
        label = f"jit({name})" if labels else None
        is_jaxs_own = str(module).startswith("jax.") and module not in _WRAPPERS
        _recorder.watch_jitted(jitted, label, is_jaxs_own=is_jaxs_own)
