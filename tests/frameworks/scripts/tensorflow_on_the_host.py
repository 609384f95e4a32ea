"""Makes tensors of 4, 100 and 12 MiB on the CPU. With oneDNN, prints the pool's own figures."""

import os

import counters
import tensorflow as tf

keeps_figures = os.environ["TF_ENABLE_ONEDNN_OPTS"] == "1"
kept = tf.random.uniform((1 << 20,))
for size_mib in (100, 12):
    if keeps_figures:
        tf.config.experimental.reset_memory_stats("CPU:0")
    with counters.step("train"):
        tf.random.uniform((size_mib << 18,))
    if keeps_figures:
        own = tf.config.experimental.get_memory_info("CPU:0")
        counters.report("train", {"host.tensors": own["peak"]}, {"host.tensors": own["current"]})
