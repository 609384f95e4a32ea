"""Finds the program's own calls that take a gradient, jitted or not.

A jitted function runs its Python code only while it is traced. What it differentiates is noted
then, and looked up after each call.
"""

from __future__ import annotations

import contextlib
import functools
import os
import sys
import weakref
from collections.abc import Callable, Iterator
from types import FrameType, ModuleType
from typing import Any, NamedTuple, Protocol

from truepeak import _auto, _recorder
from truepeak._auto import jax_functions, jax_roles
from truepeak._auto.patching import call_after, call_before, harmless

# Two functions of jax._src.pjit: the first runs a call that is not cached, the second traces it.
_CALLER, _TRACER = "cache_miss", "_infer_params"


class Gradient(NamedTuple):
    """The arrays that a call takes a gradient with respect to."""

    shapes: tuple[tuple[int, ...], ...]
    is_of_a_tree: bool
    #: The indexes of the differentiated arrays among all of the call's arrays; None if unknown.
    positions: tuple[int, ...] | None
    #: For each role, the indexes of the call's arrays that have it.
    roles: jax_roles.Positions = ()

    @property
    def may_be_of_parameters(self) -> bool:
        """A tree of arrays is parameters. A single array may be an input, unless it comes first."""
        return self.is_of_a_tree or (self.positions == (0,) and self.shapes != ((),))

    def among(self, arrays: list[Any]) -> list[Any] | None:
        return None if self.positions is None else [arrays[index] for index in self.positions]


class Listener(Protocol):
    def is_listening(self) -> bool: ...

    def on_start(self) -> None:
        """A call is under way that seems to take a gradient of parameters."""

    def on_nothing(self) -> None:
        """The call that `on_start` announced took no gradient of parameters."""

    def on_gradient(self, gradient: Gradient, parameters: list[Any] | None) -> None:
        """A call took a gradient of parameters, and has returned."""


def watch(jax: ModuleType, listener: Listener) -> None:
    api = jax._src.api
    if not hasattr(jax._src.pjit, "jit_trace"):
        _warn_on_use(jax, listener)
        return
    calls = _Calls(jax, listener)
    # Hide truepeak's frames from JAX's tracebacks, and from the source locations that it compiles.
    jax._src.source_info_util.register_exclusion(os.path.dirname(__file__))
    jax._src.traceback_util.register_exclusion(os.path.dirname(__file__))
    jax_functions.watch_new_functions(jax._src.pjit, labels=False)
    original, boundary = api.value_and_grad, jax._src.traceback_util.api_boundary

    @functools.wraps(original)
    def value_and_grad(fun: Any, argnums: Any = 0, *args: Any, **kwargs: Any) -> Any:
        function = original(fun, argnums, *args, **kwargs)
        watched = boundary(_watched(function, _GradientCall(calls, argnums)))
        # So that `__wrapped__` is still the program's function.
        vars(watched).update(vars(function))
        return watched

    # This covers `jax.grad` too, which looks value_and_grad up in `api`.
    vars(api)["value_and_grad"] = vars(jax)["value_and_grad"] = value_and_grad
    _watch_stages(jax, calls)


def _warn_on_use(jax: ModuleType, listener: Listener) -> None:
    """Warns that JAX is too old, but only at the first gradient: Keras may merely import it."""

    def warn(*args: Any, **kwargs: Any) -> None:
        if listener.is_listening():
            message = (
                f"the steps of a plain loop cannot be found with JAX {jax.__version__}. "
                "Mark them with truepeak.step(), or use JAX 0.6 or later"
            )
            _recorder.warn("step_hook_failed", message)

    call_before(jax._src.api, "value_and_grad", warn)
    vars(jax)["value_and_grad"] = jax._src.api.value_and_grad


def _watch_stages(jax: ModuleType, calls: _Calls) -> None:
    """Follows a function from `trace` through `lower` and `compile`, to the calls of the result."""
    stages = jax._src.stages
    gradients: weakref.WeakKeyDictionary[Any, Gradient] = weakref.WeakKeyDictionary()

    def after_trace(traced: Any, jitted: Any, /, *args: Any, **kwargs: Any) -> None:
        if gradient := calls.look_up(jitted, args, kwargs)[0]:
            gradients[traced] = gradient

    def pass_on(later: Any, earlier: Any, /, *args: Any, **kwargs: Any) -> None:
        if earlier in gradients:
            gradients[later] = gradients[earlier]

    def before_call(compiled: Any, /, *args: Any, **kwargs: Any) -> None:
        gradient = gradients.get(compiled)
        calls.start(gradient)
        if gradient and jax_roles.are_wanted():
            jax_roles.label_arguments(gradient.roles, jax.tree_util.tree_leaves((args, kwargs)))

    def after_call(result: Any, compiled: Any, /, *args: Any, **kwargs: Any) -> None:
        if gradient := gradients.get(compiled):
            calls.report(gradient, gradient.among(jax.tree_util.tree_leaves((args, kwargs))))

    call_after(jax._src.pjit, "jit_trace", after_trace, with_result=True)
    call_after(stages.Traced, "lower", pass_on, with_result=True)
    call_after(stages.Lowered, "compile", pass_on, with_result=True)
    call_before(stages.Compiled, "__call__", before_call)
    call_after(stages.Compiled, "__call__", after_call, with_result=True)


def _watched(function: Any, around: _GradientCall) -> Any:
    @functools.wraps(function)
    def value_and_grad_f(*args: Any, **kwargs: Any) -> Any:
        with around(args):
            return function(*args, **kwargs)

    return value_and_grad_f


class _GradientCall:
    def __init__(self, calls: _Calls, argnums: Any) -> None:
        self._calls, self._argnums = calls, argnums

    @contextlib.contextmanager
    def __call__(self, args: tuple[Any, ...]) -> Iterator[None]:
        self._calls.before_gradient(self._argnums, args)
        yield
        self._calls.after_gradient(self._argnums, args)

    def __reduce__(self) -> tuple[Callable[..., Any], tuple[Any, ...]]:
        """Cloudpickle may send the function to a machine that does not have this package."""
        return functools.partial, (contextlib.nullcontext,)


class _Calls:
    def __init__(self, jax: ModuleType, listener: Listener) -> None:
        self._listener = listener
        self._flatten = jax.tree_util.tree_flatten
        self._is_outermost = jax._src.core.trace_state_clean
        self._pjit_file = jax._src.pjit.__file__
        # The gradients found by tracing: by Python function, then by the call's form (see _split).
        self._known: weakref.WeakKeyDictionary[Any, dict[int, Gradient]]
        self._known = weakref.WeakKeyDictionary()
        self._has_had_a_gradient = False
        self._is_in_an_eager_gradient = False

    def _is_needed(self) -> bool:
        return _auto.WANTS_LABELS or self._listener.is_listening()

    @harmless
    def before_gradient(self, argnums: Any, args: tuple[Any, ...]) -> None:
        if not self._is_needed():
            return
        gradient, arrays = self._describe(argnums, args)
        if not arrays:
            return
        if not self._is_outermost():
            self._note_in_trace(gradient, arrays)
        else:
            self._is_in_an_eager_gradient = True
            self.start(gradient)
            if gradient.may_be_of_parameters and jax_roles.are_wanted():
                jax_roles.label(arrays, "parameters")

    @harmless
    def after_gradient(self, argnums: Any, args: tuple[Any, ...]) -> None:
        if self._listener.is_listening() and self._is_outermost():
            self._is_in_an_eager_gradient = False
            gradient, arrays = self._describe(argnums, args)
            if arrays:
                self.report(gradient, arrays)

    @harmless
    def _before_jitted(self, jitted: Any, /, *args: Any, **kwargs: Any) -> None:
        """Labels the arguments before the call can donate them. Also starts the first step, for a
        jitted function that was traced before its first call."""
        may_start = not self._has_had_a_gradient and self._listener.is_listening()
        wants_roles = jax_roles.are_wanted()
        if not (may_start or wants_roles) or not self._is_outermost():
            return
        gradient, arrays = self._find(jitted, args, kwargs)
        if may_start:
            self.start(gradient)
        if gradient and wants_roles:
            donates = bool(jitted._jit_info.donate_argnums or jitted._jit_info.donate_argnames)
            jax_roles.label_arguments(gradient.roles, arrays, donates=donates)

    @harmless
    def _after_jitted(self, jitted: Any, /, *args: Any, **kwargs: Any) -> None:
        if not self._listener.is_listening() and self._is_outermost():
            return
        gradient, parameters = self.look_up(jitted, args, kwargs)
        if gradient is None:
            return
        if self._is_outermost():
            self.report(gradient, parameters)
        else:
            self._note_in_trace(gradient, parameters)

    def start(self, gradient: Gradient | None) -> None:
        if gradient and gradient.may_be_of_parameters and self._listener.is_listening():
            self._listener.on_start()

    def report(self, gradient: Gradient, parameters: list[Any] | None) -> None:
        if not self._listener.is_listening():
            return
        if gradient.may_be_of_parameters:
            self._has_had_a_gradient = True
            self._listener.on_gradient(gradient, parameters)
        else:
            self._listener.on_nothing()

    def _describe(self, argnums: Any, args: tuple[Any, ...]) -> tuple[Gradient, list[Any]]:
        """Invalid `argnums` give no arrays here, and JAX then raises its own error."""
        numbers = [argnums] if hasattr(argnums, "__index__") else list(argnums)
        chosen = [args[number] for number in numbers if -len(args) <= number < len(args)]
        arrays, _ = self._flatten(chosen)
        is_of_a_tree = len(arrays) != 1 or arrays[0] is not chosen[0]
        return Gradient(_shapes_of(arrays), is_of_a_tree, (0,) if numbers == [0] else None), arrays

    def look_up(
        self, jitted: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> tuple[Gradient | None, list[Any] | None]:
        gradient, arrays = self._find(jitted, args, kwargs)
        parameters = gradient.among(arrays) if gradient else None
        if gradient and parameters:
            # One function may serve several models.
            gradient = gradient._replace(shapes=_shapes_of(parameters))
        return gradient, parameters

    def _find(
        self, jitted: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> tuple[Gradient | None, list[Any]]:
        """The gradient that the call takes, if any, and then all of the call's arrays."""
        forms = self._known.get(jitted._fun)
        if forms is None or not self._is_needed():
            return None, []
        form, arrays = self._split(jitted._jit_info, args, kwargs)
        return forms.get(form), arrays

    def _split(
        self, jit_info: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> tuple[int, list[Any]]:
        """Returns the call's form (a hash of its structure and static arguments) and its arrays."""
        numbers = {number + len(args) * (number < 0) for number in jit_info.static_argnums}
        names = sorted(kwargs.keys() & set(jit_info.static_argnames))
        static = [arg for number, arg in enumerate(args) if number in numbers]
        static += [kwargs[name] for name in names]
        arrays, structure = self._flatten(
            (
                [arg for number, arg in enumerate(args) if number not in numbers],
                {name: arg for name, arg in kwargs.items() if name not in names},
            )
        )
        return hash((structure, len(args), *sorted(kwargs), *static)), arrays

    def _note_in_trace(self, gradient: Gradient, arrays: list[Any] | None) -> None:
        """Records a gradient as part of the innermost jitted function that is being traced."""
        trace, inputs, is_called = self._enclosing_trace()
        if trace is None:
            # An enclosing eager gradient, as in meta-learning, reports itself when it returns.
            if not self._is_in_an_eager_gradient:
                self._listener.on_nothing()
            return
        form, arguments = self._split(trace["ji"], trace["args"], trace["kwargs"])
        index_of = {id(tracer): index for index, tracer in enumerate(inputs)}
        positions = tuple(index_of.get(id(array), -1) for array in arrays or [None])
        if len(inputs) == len(arguments) and -1 not in positions:
            gradient = gradient._replace(positions=positions)
        else:
            gradient = gradient._replace(positions=_only_match(gradient.shapes, arguments))
        forms = self._known.setdefault(trace["fun"], {})
        gradient = gradient._replace(roles=())
        if _auto.WANTS_LABELS and gradient.may_be_of_parameters:
            named = jax_roles.by_name(trace["fun"], trace["args"], trace["kwargs"])
            gradient = gradient._replace(
                roles=jax_roles.positions(named, arguments, gradient.positions or ())
            )
            jax_roles.label_arguments(gradient.roles, arguments)
        # A function may take several gradients. Keep the one most likely to be of its parameters.
        earlier = forms.get(form, gradient)
        roles = tuple(dict.fromkeys(earlier.roles + gradient.roles))
        forms[form] = max(gradient, earlier, key=_weight)._replace(roles=roles)
        _recorder.observe_jitted(self._before_jitted, self._after_jitted)
        if is_called:
            self.start(gradient)

    def _enclosing_trace(self) -> tuple[dict[str, Any] | None, list[Any], bool]:
        """For the innermost jitted function being traced: the variables of JAX's _TRACER frame, the
        arguments' tracers, and whether a call follows, as none does for `lower` or `eval_shape`."""
        trace, tracing, is_called = None, None, False
        frame: FrameType | None = sys._getframe()
        while frame is not None:
            code = frame.f_code
            if trace is None and code.co_name.startswith("trace_to_jaxpr"):
                tracing = frame if "in_tracers" in code.co_varnames else tracing
            elif code.co_filename == self._pjit_file and code.co_name in (_CALLER, _TRACER):
                is_called = code.co_name == _CALLER
                if trace is None and not is_called:
                    trace = _variables_of(frame)
            frame = frame.f_back
        inputs = _variables_of(tracing).get("in_tracers", ()) if tracing else ()
        return trace, list(inputs), is_called


def _variables_of(frame: FrameType) -> dict[str, Any]:
    view = frame.f_locals
    variables = dict(view)
    # Before Python 3.13, f_locals is a copy kept on the frame, which JAX would see as a leak.
    if isinstance(view, dict):
        view.clear()
    return variables


def _shapes_of(arrays: list[Any]) -> tuple[tuple[int, ...], ...]:
    return tuple([getattr(array, "shape", ()) for array in arrays])


def _only_match(shapes: tuple[tuple[int, ...], ...], arrays: list[Any]) -> tuple[int, ...] | None:
    """Finds the parameters by shape alone, for when they were cast, or lost the axis of `pmap`."""
    given = _shapes_of(arrays)
    found = [
        start
        for start in range(len(given) - len(shapes) + 1)
        if all(
            shape in (given[index], given[index][1:]) for index, shape in enumerate(shapes, start)
        )
    ]
    return tuple(range(found[0], found[0] + len(shapes))) if len(found) == 1 else None


def _weight(gradient: Gradient) -> tuple[bool, bool, int]:
    return gradient.is_of_a_tree, gradient.positions is not None, len(gradient.shapes)
