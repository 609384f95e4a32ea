"""Trains an MLP eagerly and as a graph, and then asks for more memory than the device has."""

import contextlib
import itertools
import threading
import time
from pathlib import Path

import counters
import tensorflow as tf


def another_thread_has_work():
    for thread in Path("/proc/self/task").iterdir():
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            state = (thread / "stat").read_text().rpartition(")")[2].split()[0]
            if state in "RD" and int(thread.name) != threading.get_native_id():
                return True
    return False


def wait_for_frees():
    """On a GPU, a thread that polls for events frees some tensors after the device is done.

    Steady figures alone would not do: on a busy machine that thread may be waiting for a core.
    """
    tf.test.experimental.sync_devices()
    earlier = None
    for attempt in itertools.count():
        # A thread may spin for good.
        is_quiet = attempt >= 100 or not another_thread_has_work()
        figures = tf.config.experimental.get_memory_info("GPU:0")
        if is_quiet and figures == earlier:
            return
        earlier = figures
        time.sleep(0.05)


@contextlib.contextmanager
def step(phase):
    wait_for_frees()
    tf.config.experimental.reset_memory_stats("GPU:0")
    with counters.step(phase):
        yield
        wait_for_frees()
    figures = tf.config.experimental.get_memory_info("GPU:0")
    counters.report(
        phase, {"cuda0.allocated": figures["peak"]}, {"cuda0.allocated": figures["current"]}
    )


def train(weights, batch_size):
    with tf.GradientTape() as tape:
        hidden = tf.nn.relu(tf.random.normal((batch_size, 512)) @ weights[0])
        loss = tf.reduce_mean(tf.square(hidden @ weights[1]))
    for weight, gradient in zip(weights, tape.gradient(loss, weights), strict=True):
        weight.assign_sub(1e-3 * gradient)


with tf.device("/GPU:0"):
    weights = [tf.Variable(tf.random.normal(shape)) for shape in [(512, 4096), (4096, 10)]]
    for phase, function in [("eager", train), ("graph", tf.function(train))]:
        for batch_size in (256, 1000, 17):
            with step(phase):
                function(weights, batch_size)
    with step("out_of_memory"):
        try:
            tf.zeros((1 << 38,), tf.float32)
        except tf.errors.ResourceExhaustedError:
            train(weights, 64)
        else:
            raise SystemExit("a request for 1 TiB did not fail")
