"""Makes tensors on the CPU, and prints TensorFlow's own figures."""

import counters
import tensorflow as tf

kept = tf.random.normal((1024, 1024))
for rows in (20_000, 3_000):
    tf.config.experimental.reset_memory_stats("CPU:0")
    with counters.step("train"):
        tf.nn.relu(tf.random.normal((rows, 1024)))
    figures = tf.config.experimental.get_memory_info("CPU:0")
    counters.report(
        "train", {"host.tensors": figures["peak"]}, {"host.tensors": figures["current"]}
    )
