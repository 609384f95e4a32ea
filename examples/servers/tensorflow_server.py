"""Serves SavedModels from one pool, which TensorFlow takes from the GPU at the start.

It knows nothing of truepeak, which names a scope after each model's folder.
"""

import argparse
from pathlib import Path

import http_front
import numpy as np
import tensorflow as tf

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path, help="what export_models.py wrote")
parser.add_argument("--port", type=int, default=8000)
parser.add_argument("--pool-mib", type=int, default=4096)
options = parser.parse_args()

pool = tf.config.LogicalDeviceConfiguration(memory_limit=options.pool_mib)
tf.config.set_logical_device_configuration(tf.config.list_physical_devices("GPU")[0], [pool])
# The first op on a device takes a scratch buffer, which is no model's.
tf.abs([1.0])


def counters() -> dict[str, int]:
    return dict(tf.config.experimental.get_memory_info("GPU:0"))


models, loaded_bytes = {}, {}
for path in sorted(options.folder.glob("*/1")):
    before = counters()["current"]
    models[path.parent.name] = tf.saved_model.load(path)
    loaded_bytes[path.parent.name] = counters()["current"] - before
if not models:
    parser.error(f"{options.folder} has no NAME/1; run export_models.py")


def predict(name: str, batch: int) -> float:
    return float(models[name](np.ones((batch, 16), np.float32)))


def memory() -> object:
    return counters() | {"pool": options.pool_mib << 20, "loaded": loaded_bytes}


http_front.serve(options.port, models, predict, memory)
