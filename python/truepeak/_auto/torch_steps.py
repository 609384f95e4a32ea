"""One train step for each step of a PyTorch optimizer.

A step runs from the previous step's end. The first step runs from the first forward pass after the
optimizer was made, or from when the optimizer was made if no module is called. An optimizer's step
that is captured into a CUDA graph makes each replay of that graph end a step.
"""

from __future__ import annotations

import contextlib
import functools
import os
import sys
import weakref
from collections.abc import Callable
from types import FrameType, ModuleType
from typing import Any

from truepeak import _existing, _recorder, _steps
from truepeak._auto import torch_calls
from truepeak._auto.compiler import call_uncompiled, is_being_compiled
from truepeak._auto.patching import call_after, call_finally, harmless
from truepeak._auto.torch_evaluations import begin_training, evaluations

#: Called with the optimizer after each of its updates, whoever marks the steps.
update_listeners: list[Callable[[Any], None]] = []


@functools.lru_cache(maxsize=None)
def installed() -> OptimizerSteps:
    return OptimizerSteps(sys.modules["torch.optim.optimizer"])


@harmless
def install(module: ModuleType) -> None:
    steps = installed()
    call_after(module.Optimizer, "__init__", steps.on_new_optimizer)
    # An optimizer that was sent to a spawned process is only unpickled there.
    call_after(module.Optimizer, "__setstate__", steps.on_new_optimizer)
    _existing.adopters.append((module.Optimizer, harmless(steps.on_late_start)))


def _uncompiled(hook: Callable[..., None]) -> Callable[..., None]:
    """Keeps a hook out of torch.compile's graphs. In a graph that may not break, it is skipped."""
    compiler = sys.modules["torch"].compiler
    compiling, outside_the_graph = is_being_compiled(), compiler.disable(hook)
    must_be_whole = compiler.assume_constant_result(_graph_must_be_whole)

    def guarded(optimizer: Any, args: Any, kwargs: Any) -> None:
        if not compiling():
            call_uncompiled(hook, optimizer, args, kwargs)
        elif not must_be_whole():
            outside_the_graph(optimizer, args, kwargs)

    return guarded


def _graph_must_be_whole() -> bool:
    """Runs during tracing. If unsure, returns True: that loses steps, but breaks nothing."""
    with contextlib.suppress(Exception):
        tracer = sys.modules["torch._dynamo.symbolic_convert"].InstructionTranslator.current_tx()
        breaks_are_errors = getattr(
            sys.modules["torch._dynamo.utils"], "_get_error_on_graph_break", bool
        )
        if not tracer.one_graph and not breaks_are_errors():
            return False
    message = (
        "an optimizer steps inside torch.compile(fullgraph=True), where its steps cannot be seen. "
        "Mark them with truepeak.step() around the compiled function"
    )
    _recorder.warn("step_hook_failed", message)
    return True


class OptimizerSteps:
    def __init__(self, module: ModuleType) -> None:
        self._module = module
        self._first_forward: _FirstForward | None = None
        # The process in which steps have begun. A forked child inherits none.
        self._begun_in = 0
        # The optimizer whose steps count, and the ids of the others that have stepped since it did.
        self._leader: weakref.ref[Any] | None = None
        self._followers: set[int] = set()
        self._graphs: _SteppingGraphs | None = None
        self._open_wrappers = 0

    def enter_wrapper(self, *args: Any, **kwargs: Any) -> None:
        """Until `leave_wrapper`, an optimizer's step is only a part of a larger update."""
        self._open_wrappers += 1

    def leave_wrapper(self, *args: Any, **kwargs: Any) -> None:
        self._open_wrappers -= 1

    def on_update_of_wrapper(self, wrapper: Any, /, *args: Any, **kwargs: Any) -> None:
        self._on_step(wrapper, args, kwargs)

    def on_new_optimizer(self, optimizer: Any, /, *args: Any, **kwargs: Any) -> None:
        self._leader = None
        if self._first_forward is None:
            self._module.register_optimizer_step_post_hook(_uncompiled(harmless(self._on_step)))
            self._first_forward = _FirstForward(evaluations.restart_training)
            self._graphs = _SteppingGraphs(self._end_step)
        if self._begun_in != os.getpid():
            self._begun_in = os.getpid()
            begin_training()
            self._first_forward.watch()
        evaluations.on_new_optimizer(optimizer)

    def on_late_start(self, optimizers: list[Any]) -> None:
        """An old optimizer is no sign that training is about to begin, so a step awaits a model."""
        evaluations.reset()
        self._begun_in = os.getpid() if optimizers else 0
        for optimizer in optimizers:
            self.on_new_optimizer(optimizer)
        if optimizers and self._first_forward is not None:
            self._first_forward.watch()
            if self._first_forward.compiler_is_used:
                begin_training()

    def _on_step(self, optimizer: Any, args: Any, kwargs: Any) -> None:
        if self._open_wrappers:
            return
        if self._first_forward is not None:
            self._first_forward.stop()
        for listener in update_listeners:
            listener(optimizer)
        if _steps.is_outranked(_recorder.OPTIMIZER):
            return
        if self._is_inside_another_step() or not self._leads(optimizer):
            return
        if self._graphs is not None:
            self._graphs.note_a_step()
        self._end_step()

    def _end_step(self) -> None:
        if not _steps.is_outranked(_recorder.OPTIMIZER):
            self._begun_in = os.getpid()
            evaluations.on_update()
            _steps.prepare_to_end()
            begin_training()

    def _is_inside_another_step(self) -> bool:
        """A subclass that calls `super().step()` runs the hooks twice, and so does a wrapper."""
        hook_runners = 0
        frame: FrameType | None = sys._getframe()
        while frame is not None:
            code = frame.f_code
            hook_runners += code.co_name == "wrapper" and code.co_filename == self._module.__file__
            frame = frame.f_back
        return hook_runners > 1

    def _leads(self, optimizer: Any) -> bool:
        """The first optimizer to step leads, until another steps twice in a row without it."""
        leader = self._leader() if self._leader else None
        if leader is not None and leader is not optimizer and id(optimizer) not in self._followers:
            self._followers.add(id(optimizer))
            return False
        self._leader = weakref.ref(optimizer)
        self._followers.clear()
        return True


class _SteppingGraphs:
    """Reports each replay of a CUDA graph into which an optimizer's step was captured."""

    def __init__(self, callback: Callable[[], None]) -> None:
        self._callback = callback
        self._cuda = sys.modules["torch"].cuda
        self._graphs: weakref.WeakSet[Any] = weakref.WeakSet()
        self._capture_has_a_step = False
        self._is_patched = False

    def note_a_step(self) -> None:
        # The question about the stream would start CUDA in a program that has not.
        if not self._cuda.is_initialized() or not self._cuda.is_current_stream_capturing():
            return
        self._capture_has_a_step = True
        if not self._is_patched:
            self._is_patched = True
            call_finally(self._cuda.CUDAGraph, "capture_end", self._on_capture_end)
            call_after(self._cuda.CUDAGraph, "replay", self._on_replay)

    def _on_capture_end(self, graph: Any) -> None:
        # A graph can be reset and captured anew.
        (self._graphs.add if self._capture_has_a_step else self._graphs.discard)(graph)
        self._capture_has_a_step = False

    def _on_replay(self, graph: Any) -> None:
        if graph in self._graphs:
            self._callback()


class _FirstForward:
    """Reports the next call of any module.

    A module that is called in a compiled function is not seen, so a compilation's start counts too.
    """

    def __init__(self, callback: Callable[[], None]) -> None:
        self._callback = callback
        self._watching_in = 0
        self.compiler_is_used = False
        torch_calls.listeners.insert(0, self._on_call)
        dynamo = sys.modules.get("torch._dynamo")
        if dynamo is not None and hasattr(dynamo, "on_compile_start"):
            dynamo.on_compile_start(harmless(self._on_compile))
            self.compiler_is_used = bool(dynamo.utils.counters["frames"])

    def watch(self) -> None:
        self._watching_in = os.getpid()

    def stop(self) -> None:
        self._watching_in = 0

    def _on_call(self, *args: Any) -> None:
        # Otherwise this call may follow a forward pass that was compiled earlier.
        if self._watching_in and not self.compiler_is_used:
            self._fire()

    def _on_compile(self, *args: Any) -> None:
        self.compiler_is_used = True
        self._fire()
        evaluations.end_if_over()

    def _fire(self) -> None:
        # A DataLoader worker inherits the watch, and its transforms may be modules.
        ours = self._watching_in == os.getpid()
        self.stop()
        if ours:
            self._callback()
