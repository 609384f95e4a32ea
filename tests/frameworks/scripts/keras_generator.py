"""Three batches of train, two of validation, and two each of test and predict, by generator."""

import keras
import numpy as np


def batches(count):
    for _ in range(count):
        yield np.ones((4, 3), np.float32), np.ones((4, 1), np.float32)


model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(1)])
model.compile(optimizer="sgd", loss="mse")
model.fit(batches(3), validation_data=batches(2), verbose=0)
model.evaluate(batches(2), verbose=0)
model.predict(batches(2), verbose=0)
