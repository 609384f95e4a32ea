"""Steps for Hugging Face's `generate`: `prefill` up to the first token, then `decode` for each.

Steps do not nest, so a generation inside a trainer's step or a training step only gets its labels.
"""

from __future__ import annotations

import functools
import os
import threading
from types import ModuleType
from typing import Any

from truepeak import _auto, _recorder, _steps
from truepeak._auto import kv_cache_roles, torch_batches
from truepeak._auto.compiler import hide_from_compiler, is_being_compiled
from truepeak._auto.patching import call_after, harmless
from truepeak._auto.torch_evaluations import evaluations


@harmless
def install(module: ModuleType) -> None:
    hide_from_compiler(__name__)
    mixin, generations, compiling = module.GenerationMixin, _Generations(), is_being_compiled()
    original = mixin.generate
    os.register_at_fork(after_in_child=generations.reset)

    @functools.wraps(original)
    def generate(*args: Any, **kwargs: Any) -> Any:
        if compiling():
            return original(*args, **kwargs)
        flags = _recorder.CUT_SHORT
        try:
            generations.enter(args, kwargs)
            result = original(*args, **kwargs)
            flags = 0
            return result
        finally:
            generations.leave(flags)

    def before_token(is_unfinished: bool, /, *args: Any, **kwargs: Any) -> None:
        if not compiling() and is_unfinished:
            generations.before_token()

    def follow_cache(*args: Any, **kwargs: Any) -> None:
        if not compiling():
            for value in (*args, *kwargs.values()):
                if type(value) is dict:
                    kv_cache_roles.follow_cache_among(value)

    mixin.generate = generate
    # This is the condition of the loop over tokens, in every way of decoding.
    call_after(mixin, "_has_unfinished_sequences", before_token, with_result=True)
    # Both get the model's keywords. The second follows each forward pass.
    call_after(mixin, "_prepare_cache_for_generation", follow_cache)
    call_after(mixin, "_update_model_kwargs_for_generation", follow_cache)


class _Generations:
    """Of generations that overlap, on threads or as an assistant's does, the first has steps."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._depths: dict[int, int] = {}
        self._owner = threading.Lock()
        # The thread that has steps, their source, and how many tokens it has begun.
        self._thread = self._source = self._tokens = 0

    @harmless
    def enter(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        thread = threading.get_ident()
        self._depths[thread] = self._depths.get(thread, 0) + 1
        if self._depths[thread] > 1:
            return
        torch_batches.ignored_threads.add(thread)
        if _auto.WANTS_STEPS and self._owner.acquire(blocking=False):
            self._thread, self._source, self._tokens = thread, 0, 0
            self._source = _source_for(args[0])
            if self._source:
                _steps.begin("prefill", self._source)
        torch_batches.note(args[1:], kwargs)

    def before_token(self) -> None:
        if self._source and self._is_outermost_of_the_owner():
            self._tokens += 1
            if self._tokens > 1 and not _steps.is_outranked(self._source):
                _steps.prepare_to_end()
                _steps.begin("decode", self._source)

    @harmless
    def leave(self, flags: int) -> None:
        thread = threading.get_ident()
        if flags:
            # A pass that ran out of memory has filled some of the cache.
            kv_cache_roles.label_latest()
        if self._is_outermost_of_the_owner():
            if self._source:
                _steps.end(self._source, flags)
            self._thread = 0
            self._owner.release()
        if (depth := self._depths.pop(thread, 1)) > 1:
            self._depths[thread] = depth - 1
        else:
            torch_batches.ignored_threads.discard(thread)

    def _is_outermost_of_the_owner(self) -> bool:
        return self._thread == threading.get_ident() and self._depths.get(self._thread) == 1


def _source_for(model: Any) -> int:
    """The source of the program's other steps, which a higher one would silence. 0 for no steps."""
    if _steps.is_outranked(_recorder.TRAINER) or _steps.is_open(_recorder.TRAINER):
        return 0
    if _steps.is_outranked(_recorder.OPTIMIZER):
        return _recorder.TRAINER
    return _recorder.OPTIMIZER if evaluations.make_way_for(model) else 0
