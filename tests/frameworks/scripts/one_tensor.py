"""usage: one_tensor.py torch|tensorflow|jax

In one step, makes a tensor of 32 MiB on the GPU, and one of 16 MiB on the CPU except with JAX.
"""

import sys

import counters

GPU_FLOATS, CPU_FLOATS = 8 << 20, 4 << 20


def torch():
    import torch

    torch.empty(GPU_FLOATS, device="cuda")
    torch.empty(CPU_FLOATS)


def tensorflow():
    import tensorflow as tf

    for device, count in (("/GPU:0", GPU_FLOATS), ("/CPU:0", CPU_FLOATS)):
        with tf.device(device):
            tf.fill((count,), 1.0)


def jax():
    import jax.numpy as jnp

    jnp.ones(GPU_FLOATS).block_until_ready()


with counters.step("tensor"):
    globals()[sys.argv[1]]()
