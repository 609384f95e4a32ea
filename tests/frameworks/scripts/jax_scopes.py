"""Keeps an array of 32 MiB in one scope, and one of 64 MiB in another."""

import os
import sys

import jax
import jax.numpy as jnp

import truepeak

jax.config.update("jax_cpu_enable_async_dispatch", "inline" not in sys.argv)
# A plain number would be copied in each scope, and freed by another thread at any time afterwards.
one = jax.device_put(1.0)
kept = []
for name, mib in [("a", 32), ("b", 64)]:
    with truepeak.scope(name):
        kept.append(jax.jit(lambda x, mib=mib: jnp.sin(jnp.arange(mib << 18) * x))(one))
jax.block_until_ready(kept)
os._exit(0)
