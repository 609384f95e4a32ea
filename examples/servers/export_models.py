"""Writes two SavedModels for tensorflow_server.py: FOLDER/ranker/1 and FOLDER/encoder/1."""

import argparse
from pathlib import Path

import tensorflow as tf


class Network(tf.Module):  # type: ignore[misc]
    def __init__(self, width: int) -> None:
        shapes = [(16, width), (width, width), (width, 1)]
        self.weights = [tf.Variable(tf.random.normal(shape, stddev=0.02)) for shape in shapes]

    @tf.function(input_signature=[tf.TensorSpec((None, 16))])
    def __call__(self, features: tf.Tensor) -> tf.Tensor:
        for weight in self.weights:
            features = tf.nn.relu(features @ weight)
        return tf.reduce_mean(features)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path)
folder = parser.parse_args().folder
for name, width in [("ranker", 1024), ("encoder", 2048)]:
    network = Network(width)
    tf.saved_model.save(network, folder / name / "1", signatures=network.__call__)
