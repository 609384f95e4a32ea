"""Prints the roles at the peak of the last step of several loops. Each array has 1 MiB."""

import collections
import json
import time

import jax
import jax.numpy as jnp
import numpy as np

import truepeak

# Optax's states are named tuples like this one.
Adam = collections.namedtuple("Adam", ["first", "second"], module="optax._src.transform")
State = collections.namedtuple("State", ["weights", "inner", "batch_stats", "average"])


def arrays(count):
    return [jax.device_put(np.ones((512, 512), np.float32)) for _ in range(count)]


def loss(weights, x):
    return jnp.mean(x * weights[0] * weights[1])


def add(tree, gradients):
    return jax.tree.map(jnp.add, tree, gradients)


def typed(state, x):
    gradients = jax.grad(loss)(state.weights, x)
    inner = Adam(*(add(moment, gradients) for moment in state.inner))
    return (state._replace(weights=add(state.weights, inner.first), inner=inner),)


def named(weights, opt_state, x):
    opt_state = add(opt_state, jax.grad(loss)(weights, x))
    return add(weights, opt_state), opt_state


def loop(name, step, make_state):
    (x,), state = arrays(1), make_state()
    for _ in range(3):
        with truepeak.step():
            # A peak before the call has one copy of the state.
            jax.device_put(np.ones(64 << 20, np.uint8)).block_until_ready().delete()
            # The thread that made the copy may be the last to let go of it.
            while jax.devices()[0].memory_stats()["bytes_in_use"] >= 64 << 20:
                time.sleep(0.001)
            state = jax.block_until_ready(step(*state, x))
    print(json.dumps({name: truepeak.last_step().roles["cuda0.allocated"]}))


def new_state():
    return [State(arrays(2), Adam(arrays(2), arrays(2)), arrays(1), arrays(2))]


loop("donated", jax.jit(typed, donate_argnums=0), new_state)
loop("replaced", jax.jit(named), lambda: [arrays(2), arrays(2)])
loop("ahead_of_time", jax.jit(typed).lower(*new_state(), *arrays(1)).compile(), new_state)
