"""usage: tensorflow_scopes.py MODELS EMPTY_FOLDER

Runs graphs in two scopes at once. Then loads and calls the example's encoder in several ways, each
time under another name.
"""

import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import tensorflow as tf

import truepeak

MIB = 1 << 20
folder = sys.argv[1]
both = threading.Barrier(2)


@tf.function
def after_a_copy(size):
    """Its ops on the GPU wait for a copy, so the thread that polls for events queues them."""
    with tf.device("/CPU:0"):
        value = tf.random.uniform([64])
    with tf.device("/GPU:0"):
        return tf.tile(value * 2, [size // 256])


def work(name, size):
    with truepeak.scope(name):
        results = []
        for _ in range(20):
            both.wait()
            results.append(after_a_copy(size))
        return results


def link(name):
    """Another name for the encoder."""
    path = os.path.join(sys.argv[2], name)
    os.symlink(os.path.join(folder, "encoder", "1"), path)
    return path


with ThreadPoolExecutor(2) as pool:
    kept = list(pool.map(work, ["a", "b"], [MIB, 2 * MIB]))

batch = tf.ones((8192, 16))
by_signature = tf.saved_model.load(link("by signature"))
by_signature.signatures["serving_default"](batch)

with truepeak.scope("chosen"):
    in_a_scope = tf.saved_model.load(link("not chosen"))

traced = tf.saved_model.load(link("traced") + "/")
tf.function(lambda features: traced(features))(batch[:1])

with tf.Graph().as_default():
    session = tf.compat.v1.Session()
    graph = tf.compat.v1.saved_model.load(session, ["serve"], link("in a session"))
signature = graph.signature_def["serving_default"]
session.run(signature.outputs["output_0"].name, {signature.inputs["features"].name: batch.numpy()})
os._exit(0)
