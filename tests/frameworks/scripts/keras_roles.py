"""Prints the roles at the peak of a model's last step, and the bytes of its variables by role."""

import json

import keras
import numpy as np

import truepeak

# The pools round a block up to a multiple of 256 or of 512 bytes.
ROUNDING = 512 if keras.backend.backend() == "torch" else 256


def bytes_of(variables):
    sizes = [int(np.prod(variable.shape)) * 4 for variable in variables]
    return sum(-(-size // ROUNDING) * ROUNDING for size in sizes)


layers = keras.layers
frozen = layers.Dense(256, trainable=False)
model = keras.Sequential(
    [keras.Input((256,)), frozen, layers.Dense(256), layers.BatchNormalization()]
)
model.compile(optimizer="adam", loss="mse")
model.set_weights([np.ones_like(weight) for weight in model.get_weights()])
x = np.ones((3 * 64, 256), np.float32)
model.fit(x, x, batch_size=64, shuffle=False, verbose=0)

own = {
    "parameters": bytes_of(model.trainable_weights + frozen.weights),
    "buffers": bytes_of(model.layers[-1].non_trainable_weights),
    "optimizer_state": bytes_of(model.optimizer.variables),
}
print(json.dumps({"own": own, "roles": truepeak.last_step().roles["cuda0.allocated"]}))
