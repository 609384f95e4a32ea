"""Training loops in plain JAX. Runs each one that is named in a process of its own.

Each iteration keeps one more MARK of memory, so the heap tells in which one a step began or ended.
"""

import functools
import inspect
import os
import sys
import traceback

import forks
import jax
import jax.numpy as jnp
import numpy as np

import truepeak

MARK = 1 << 28
marks = []


def iterations(count=3):
    for _ in range(count):
        marks.append(np.empty(MARK, np.uint8))
        yield np.ones((4, 2), np.float32)


def new_parameters(width=3):
    return jax.device_put({"w": np.ones((2, width), "f"), "b": np.zeros(width, "f")})


def loss(parameters, x):
    return jnp.sum(x @ parameters["w"]) + jnp.sum(parameters["b"])


def descend(parameters, gradients):
    return jax.tree.map(jnp.subtract, parameters, gradients)


def update(parameters, x):
    return descend(parameters, jax.grad(loss)(parameters, x))


def train(step, count=3):
    parameters = new_parameters()
    for x in iterations(count):
        parameters = step(parameters, x)
    return parameters


def jitted():
    train(jax.jit(update, donate_argnums=0))


def not_jitted():
    train(lambda parameters, x: descend(parameters, jax.value_and_grad(loss)(parameters, x)[1]))


def jitted_anew_each_time():
    train(lambda parameters, x: jax.jit(update)(parameters, x))


def momentum_among_helpers():
    @jax.jit
    def step(x, velocity, parameters):
        value, gradients = jax.value_and_grad(loss)(parameters, x)
        velocity = jax.tree.map(lambda v, g: 0.9 * v + g, velocity, gradients)
        return value, velocity, descend(parameters, velocity)

    parameters = jax.jit(new_parameters)()
    velocity, augment, evaluate = new_parameters(), jax.jit(jnp.flip), jax.jit(loss)
    for x in iterations():
        _, velocity, parameters = step(augment(x), velocity, parameters=parameters)
        float(evaluate(parameters, x) + evaluate(parameters, x[:2]))


def compiled_ahead():
    x = np.ones((4, 2), np.float32)
    step = jax.jit(lambda n, p, x: update(p, n * x), static_argnums=0).lower(2, new_parameters(), x)
    step, evaluate = step.compile(), jax.jit(loss).lower(new_parameters(), x).compile()
    train(lambda parameters, x: step(parameters, x * np.isfinite(evaluate(parameters, x))))


def mapped_over_devices():
    step, parameters = jax.pmap(update), jax.tree.map(lambda p: np.array([p]), new_parameters())
    for x in iterations():
        parameters = step(parameters, x[None])


def per_example():
    gradients = jax.vmap(jax.grad(loss), in_axes=(None, 0))
    train(jax.jit(lambda p, x: descend(p, jax.tree.map(lambda g: g.sum(0), gradients(p, x)))))


def traced_ahead():
    step, x = jax.jit(update), np.ones((4, 2), np.float32)
    jax.eval_shape(step, new_parameters(), x)
    jax.make_jaxpr(update)(new_parameters(), x)
    step.lower(new_parameters(), x).compile()
    train(step)


def nested():
    inner = jax.jit(jax.grad(loss))
    inner.lower(new_parameters(), np.ones((4, 2), np.float32))
    train(jax.jit(lambda parameters, x: descend(parameters, inner(parameters, x))))


def accumulate_with(gradient):
    def step(parameters, x):
        total = jax.tree.map(jnp.zeros_like, parameters)
        for _ in range(3):
            total = gradient(total, parameters, x)
        return descend(parameters, total)

    train(step)


def add_gradient(total, parameters, x):
    return jax.tree.map(jnp.add, total, jax.grad(loss)(parameters, x))


def accumulation():
    accumulate_with(jax.jit(add_gradient))


def accumulation_not_jitted():
    accumulate_with(add_gradient)


def accumulation_in_mixed_precision():
    @jax.jit
    def gradient(x, parameters):
        return jax.grad(loss)(jax.tree.map(lambda p: p.astype(jnp.bfloat16), parameters), x)

    accumulate_with(lambda total, p, x: jax.tree.map(jnp.add, total, gradient(x, p)))


def accumulation_by_scan():
    @jax.jit
    def step(parameters, x):
        zeros = jax.tree.map(jnp.zeros_like, parameters)
        total, _ = jax.lax.scan(lambda t, row: (add_gradient(t, parameters, row), 0), zeros, x)
        return descend(parameters, total)

    train(step)


def frozen_twin():
    twin = new_parameters()
    step = jax.jit(lambda twin, parameters, x: update(parameters, x + loss(twin, x)))
    train(functools.partial(step, twin))


def two_models():
    step, first, second = jax.jit(update), new_parameters(3), new_parameters(5)
    for x in iterations():
        first, second = step(first, x), step(second, x)


def static_switch():
    @functools.partial(jax.jit, static_argnames="training")
    def step(parameters, x, training):
        return update(parameters, x) if training else parameters

    train(lambda p, x: step(step(p, x, True), x, training=False))


def switch_by_none():
    @jax.jit
    def step(parameters, training_data, test_data):
        return parameters if training_data is None else update(parameters, training_data)

    train(lambda p, x: step(step(p, x, None), None, x))


def gradient_in_a_gradient():
    train(lambda p, x: descend(p, jax.grad(lambda p: loss(update(p, x), x))(p)))


def gradients_of_the_input():
    step, saliency = jax.jit(update), jax.jit(jax.grad(loss, argnums=1))

    def step_and_inspect(parameters, x):
        saliency(parameters, x)
        parameters = step(parameters, x)
        for _ in range(3):
            jax.grad(functools.partial(loss, parameters))(jnp.asarray(x))
        return parameters

    train(step_and_inspect)


def single_array():
    step, w = jax.jit(lambda w, x: w - jax.grad(lambda w: jnp.sum(x @ w))(w)), jnp.ones(2)
    for x in iterations():
        w = step(w, x)


def numpy_in_place():
    parameters = jax.tree.map(np.array, new_parameters())
    for x in iterations():
        for name, gradient in jax.grad(loss)(parameters, x).items():
            parameters[name] -= np.asarray(gradient)


def checking_leaks():
    with jax.checking_leaks():
        jitted()


def inference():
    parameters, predict = new_parameters(), jax.jit(loss)
    for x in iterations():
        predict(parameters, x)
        jax.grad(jnp.sin)(1.0)


def scan_outside_jit():
    step = jax.jit(update)
    jax.lax.scan(lambda p, x: (step(p, x), 0), new_parameters(), np.ones((3, 4, 2), np.float32))
    # An open step would now be reported as a partial one.
    os._exit(1)


def explicit():
    step = jax.jit(update)

    def twice(parameters, x):
        with truepeak.step("mine"):
            return step(step(parameters, x), x)

    train(twice)


def describe():
    """What a program can see of the functions that are hooked."""
    step, gradient = jax.jit(update), jax.value_and_grad(loss)
    calls = []
    sys.setprofile(lambda frame, *_: calls.append(frame.f_code.co_name))
    parameters = train(step, 5)
    sys.setprofile(None)
    print(parameters, "slow calls:", calls.count("cache_miss"))
    print(type(step), sorted(vars(step)), step._cache_size(), inspect.signature(step))
    print(gradient.__name__, gradient.__doc__, gradient.__wrapped__ is loss)
    print(inspect.signature(gradient), inspect.signature(jax.value_and_grad))
    print("truepeak/python" in step.lower(parameters, np.ones((4, 2))).as_text(debug_info=True))
    for wrong in (gradient, jax.grad(loss, argnums=2)):
        try:
            wrong(parameters, np.ones((4, 7)))
        except TypeError as error:
            print(error, [frame.name for frame in traceback.extract_tb(error.__traceback__)])


def interrupted():
    def interrupt():
        raise KeyboardInterrupt

    jax.live_arrays = interrupt
    try:
        jitted()
    except KeyboardInterrupt:
        print("interrupted in iteration", len(marks), file=sys.stderr)


jax.config.update("jax_disable_most_optimizations", True)
forks.run_each(sys.argv[1:], lambda case: globals()[case]())
