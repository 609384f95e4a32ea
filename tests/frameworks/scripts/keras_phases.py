"""Each way to run batches in Keras. An explicit step would take over, so none divides them."""

import contextlib
import threading

import keras
import numpy as np

x, y = np.ones((8, 3), np.float32), np.ones((8, 1), np.float32)


class Plain(keras.layers.Layer):
    """Keras inspects the __init__ that it inherits."""

    def call(self, x):
        return x


def new_model(optimizer="sgd", **options):
    model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(1)])
    model.compile(optimizer=optimizer, loss="mse", **options)
    return model


def batches(count):
    for _ in range(count):
        yield x[:4], y[:4]


@contextlib.contextmanager
def before_each_train_batch(action):
    original = model.train_function

    def train_function(*args):
        action()
        return original(*args)

    model.train_function = train_function
    yield
    model.train_function = original


def predict_here_and_on_a_thread():
    teacher.predict(x, verbose=0)
    predict_on_a_thread()
    # The step must still be open for this.
    np.empty(1 << 30, np.uint8)


def predict_on_a_thread(*args, **kwargs):
    thread = threading.Thread(target=teacher.predict_on_batch, args=[x])
    thread.start()
    thread.join()


def fail():
    raise MemoryError


assert Plain(name="plain").get_config()["name"] == "plain"
model, teacher = new_model(), new_model()
teacher.predict_on_batch(x)

model.fit(x, y, batch_size=4, epochs=2, validation_data=(x[:4], y[:4]), verbose=0)
model.evaluate(x[:4], y[:4], batch_size=4, verbose=0)
model.predict(x, batch_size=4, verbose=0)

model.fit(batches(3), validation_data=batches(2), initial_epoch=10, epochs=11, verbose=0)
model.evaluate(batches(2), verbose=0)
model.predict(batches(2), verbose=0)

accumulating = new_model(keras.optimizers.SGD(gradient_accumulation_steps=2), steps_per_execution=2)
accumulating.fit(x, y, batch_size=2, initial_epoch=20, epochs=21, verbose=0)

with before_each_train_batch(predict_here_and_on_a_thread):
    loader = keras.callbacks.LambdaCallback(on_train_batch_end=predict_on_a_thread)
    model.fit(x, y, batch_size=4, initial_epoch=30, epochs=31, callbacks=[loader], verbose=0)

model.train_on_batch(x[:4], y[:4])
model.test_on_batch(x[:4], y[:4])
model.predict_on_batch(x[:4])

own_loop = keras.callbacks.CallbackList(model=model)
own_loop.on_train_begin()
own_loop.on_epoch_begin(40)
own_loop.on_train_batch_begin(0)
model.train_on_batch(x[:4], y[:4])
model.train_on_batch(x[:4], y[:4])
own_loop.on_train_batch_end(0)
own_loop.on_train_end()

# JAX's model has no weights left after this.
with before_each_train_batch(fail), contextlib.suppress(Exception):
    model.fit(x, y, batch_size=4, initial_epoch=50, epochs=51, verbose=0)
teacher.predict(x, verbose=0)
