"""Two epochs of two batches with one of validation, then one of test and two of predict."""

import keras
import numpy as np

x, y = np.ones((8, 3), np.float32), np.ones((8, 1), np.float32)


class Plain(keras.layers.Layer):
    """Keras inspects the __init__ that it inherits."""

    def call(self, x):
        return x


assert Plain(name="plain").get_config()["name"] == "plain"
model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(1)])
model.compile(optimizer="sgd", loss="mse")
model.fit(x, y, batch_size=4, epochs=2, validation_data=(x[:4], y[:4]), verbose=0)
model.evaluate(x[:4], y[:4], batch_size=4, verbose=0)
model.predict(x, batch_size=4, verbose=0)
