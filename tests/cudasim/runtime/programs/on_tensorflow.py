"""Trains an MLP, and then asks for more memory than the device has."""

import ledger
import tensorflow as tf


def report(moment: str) -> None:
    figures = tf.config.experimental.get_memory_info("GPU:0")
    ledger.report(moment, 0, allocated=figures["current"], reserved=0)


with tf.device("/GPU:0"):
    weights = [tf.Variable(tf.random.normal(shape)) for shape in [(512, 4096), (4096, 10)]]
    for _ in range(2):
        with tf.GradientTape() as tape:
            hidden = tf.nn.relu(tf.random.normal((256, 512)) @ weights[0])
            loss = tf.reduce_mean(tf.square(hidden @ weights[1]))
        for weight, gradient in zip(weights, tape.gradient(loss, weights), strict=True):
            weight.assign_sub(1e-3 * gradient)
    report("mlp")

    try:
        tf.zeros((1 << 35,), tf.float32)
    except tf.errors.ResourceExhaustedError:
        report("out_of_memory")
