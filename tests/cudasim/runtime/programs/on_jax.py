"""Trains an MLP, and then asks for more memory than the device has."""

import jax
import jax.numpy as jnp
import ledger
import numpy as np


def report(moment: str) -> None:
    figures = jax.devices("gpu")[0].memory_stats()
    ledger.report(moment, 0, allocated=figures["bytes_in_use"], reserved=figures["pool_bytes"])


def loss(weights: list[jax.Array], inputs: jax.Array) -> jax.Array:
    return jnp.mean((jnp.tanh(inputs @ weights[0]) @ weights[1]) ** 2)


@jax.jit
def step(weights: list[jax.Array], inputs: jax.Array) -> list[jax.Array]:
    gradients = jax.grad(loss)(weights, inputs)
    return [weight - 1e-3 * gradient for weight, gradient in zip(weights, gradients, strict=True)]


weights = [jax.device_put(np.ones(shape, np.float32)) for shape in [(512, 4096), (4096, 10)]]
assert np.asarray(weights[0]).all()
for _ in range(2):
    weights = jax.block_until_ready(step(weights, np.ones((256, 512), np.float32)))
report("mlp")

try:
    jnp.zeros((1 << 17, 1 << 17)).block_until_ready()
except Exception as error:
    assert "RESOURCE_EXHAUSTED" in str(error), error
    report("out_of_memory")
