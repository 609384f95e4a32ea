"""Trains an MLP, and then asks for more memory than the device has.

JAX's peak cannot be reset, so each step must set a new one. A larger batch is not enough, since on
a GPU the autotuner's buffers may have set the last. So each step also holds a block of that size.
"""

import contextlib

import counters
import jax
import jax.numpy as jnp
import numpy as np

DEVICE = jax.devices("gpu")[0]


@contextlib.contextmanager
def step(phase):
    earlier_peak = DEVICE.memory_stats()["peak_bytes_in_use"]
    with counters.step(phase):
        yield
    figures = DEVICE.memory_stats()
    # Only the BFC allocator knows its pool's size.
    peaks = {"cuda0.reserved": figures["peak_pool_bytes"]} if "peak_pool_bytes" in figures else {}
    if phase == "train":
        assert figures["peak_bytes_in_use"] > earlier_peak
        peaks["cuda0.allocated"] = figures["peak_bytes_in_use"]
    counters.report(phase, peaks, {})


def loss(weights, inputs):
    return jnp.mean((jnp.tanh(inputs @ weights[0]) @ weights[1]) ** 2)


@jax.jit
def train(weights, inputs):
    gradients = jax.grad(loss)(weights, inputs)
    return [weight - 1e-3 * gradient for weight, gradient in zip(weights, gradients, strict=True)]


weights = [jax.device_put(np.ones(shape, np.float32)) for shape in [(512, 4096), (4096, 10)]]
batches = [np.ones((batch_size, 512), np.float32) for batch_size in (1024, 4096, 2000)]
for inputs in batches:
    with step("train"):
        ballast = jnp.zeros(DEVICE.memory_stats()["peak_bytes_in_use"] // 4, jnp.float32)
        ballast.block_until_ready()
        weights = jax.block_until_ready(train(weights, inputs))
        ballast.delete()
with step("out_of_memory"):
    try:
        jnp.zeros((1 << 19, 1 << 19)).block_until_ready()
    except Exception as error:
        assert "RESOURCE_EXHAUSTED" in str(error), error
    else:
        raise SystemExit("a request for 1 TiB did not fail")
