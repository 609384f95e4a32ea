"""Runs the named uses of the Keras callback, and writes to FOLDER what each gave and printed.

usage: keras_monitor.py FOLDER CASE...
"""

import contextlib
import copy
import csv
import json
import sys
import threading
from pathlib import Path
from unittest import mock

import keras
import numpy as np

from truepeak.callbacks._meter import Meter, Reading
from truepeak.callbacks.keras import MemoryMonitor
from truepeak.live import Figures

FOLDER = Path(sys.argv[1])
x, y = np.ones((8, 3), np.float32), np.ones((8, 1), np.float32)
FIT = {"x": x, "y": y, "batch_size": 4, "epochs": 2, "validation_data": (x[:4], y[:4])}


class Spikes(keras.callbacks.Callback):
    """Takes the next number of GiB in each batch, and frees it at once. The rest is under 1 GiB."""

    def __init__(self, *gibs):
        super().__init__()
        self._gibs = iter(gibs)

    def on_train_batch_begin(self, batch, logs=None):
        np.empty(next(self._gibs) << 30, np.uint8)

    on_test_batch_begin = on_predict_batch_begin = on_train_batch_begin


class Batches(keras.callbacks.Callback):
    """Keeps what `read` makes of each batch's logs."""

    def __init__(self, read):
        super().__init__()
        self._read, self.seen = read, []

    def on_train_batch_end(self, batch, logs=None):
        self.seen.append(self._read(logs))

    on_test_batch_end = on_predict_batch_end = on_train_batch_end


def new_model(width=1):
    model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(width), keras.layers.Dense(1)])
    if keras.backend.backend() != "openvino":
        model.compile(optimizer="sgd", loss="mse")
    return model


def peaks_in(logs):
    return {name: value for name, value in logs.items() if "peak_" in name}


def per_epoch():
    monitor, table = MemoryMonitor(), FOLDER / "epochs.csv"
    callbacks = [keras.callbacks.CSVLogger(table), Spikes(2, 0, 1, 0, 1, 3, 2, 1), monitor]
    history = model.fit(**FIT, callbacks=callbacks, verbose=1).history
    assert len(callbacks) == 3 and callbacks[-1] is monitor
    with table.open() as rows:
        logged = [float(row["peak_host_memory"]) for row in csv.DictReader(rows)]
    loss = model.evaluate(x, y, batch_size=4, callbacks=callbacks[1:], verbose=1)
    assert isinstance(loss, float)
    return {"history": peaks_in(history), "csv": logged, "evaluate": monitor.latest}


def per_batch():
    batches = Batches(lambda logs: logs)
    board = keras.callbacks.TensorBoard(FOLDER / "keras", update_freq="batch", write_graph=False)
    monitor = MemoryMonitor(per_batch=True, log_dir=FOLDER / "own")
    callbacks = [batches, board, Spikes(2, 0, 1, 0, 1, 3), copy.deepcopy(monitor)]
    history = model.fit(**FIT, callbacks=callbacks, verbose=2).history
    return {"history": peaks_in(history), "batches": [*map(peaks_in, batches.seen)]}


def predict():
    monitor, batches = MemoryMonitor(per_batch=True, log_dir=FOLDER / "own"), Batches(peaks_in)
    outputs = model.predict(x, batch_size=4, callbacks=[batches, Spikes(2, 1), monitor], verbose=1)
    assert np.array_equal(outputs, model.predict(x, batch_size=4, verbose=0))
    return {"latest": monitor.latest, "batches": batches.seen}


def shared_logs():
    """Keras 3.3 does not copy the logs for its callbacks."""
    uncopied = mock.Mock(pythonify_logs=lambda logs: logs or {})
    with (
        mock.patch("keras.src.callbacks.callback_list.python_utils", uncopied, create=True),
        mock.patch("truepeak.callbacks.keras._KERAS_COPIES_LOGS", False),
    ):
        monitor = MemoryMonitor(per_batch=True)
        return list(model.evaluate(x, y, 4, verbose=2, callbacks=[monitor], return_dict=True))


def dispatch():
    """Whether callbacks run on the main thread, and so hold up the next batch."""

    class Probe(MemoryMonitor):
        def on_train_batch_end(self, batch, logs=None):
            self.is_waited_for = threading.current_thread() is threading.main_thread()

    per_epoch, per_batch = Probe(), Probe(per_batch=True)
    model.fit(x, y, callbacks=[per_epoch], verbose=None)
    model.fit(x, y, callbacks=per_batch, verbose=2)
    return {"per_epoch": per_epoch.is_waited_for, "per_batch": per_batch.is_waited_for}


def nowhere_to_write():
    model.fit(x, y, callbacks=[MemoryMonitor(per_batch=True)], verbose=0)
    (FOLDER / "file").touch()
    monitor = MemoryMonitor(per_batch=True, log_dir=FOLDER / "file")
    return peaks_in(model.fit(**FIT, callbacks=[monitor], verbose=1).history)


def plain():
    return peaks_in(model.fit(**FIT, callbacks=[MemoryMonitor()], verbose=1).history)


def tpu():
    """JAX's real devices run it, and a stand-in answers for a TPU."""

    class Tpu:
        def local_devices(self):
            return [self]

        def memory_stats(self):
            return {"bytes_in_use": 3 << 30}

    from jax._src import xla_bridge

    monitor = MemoryMonitor()
    xla_bridge._backends["tpu"] = Tpu()
    model.evaluate(x, y, callbacks=[monitor], verbose=0)
    del xla_bridge._backends["tpu"]
    return monitor.latest


def approximate():
    """A stand-in for a device whose figure calls for advice in the middle of an epoch."""
    reading = Reading({"cuda0.used": Figures(0, 1 << 30, 0, "approximate")})
    with mock.patch.object(Meter, "read", return_value=reading):
        model.fit(**FIT, callbacks=[MemoryMonitor(per_batch=True)], verbose=1)


def device():
    """Batches of several sizes, the largest in the middle."""

    def batches(*sizes):
        return [(np.ones((size, 3), np.float32), np.ones((size, 1), np.float32)) for size in sizes]

    class Data(keras.utils.PyDataset):
        def __init__(self, *sizes):
            super().__init__()
            self._batches = batches(*sizes)

        def __len__(self):
            return len(self._batches)

        def __getitem__(self, index):
            return self._batches[index]

    reset, read = own_counter()
    logged, own = Batches(lambda logs: logs["peak_cuda_memory"]), Batches(lambda logs: read())
    own.on_train_batch_begin = own.on_test_batch_begin = lambda batch, logs=None: reset()
    history = new_model(8192).fit(
        Data(512, 4096, 1024),
        validation_data=Data(256),
        shuffle=False,
        callbacks=[logged, own, MemoryMonitor(per_batch=True)],
        verbose=0,
    )
    return {"history": peaks_in(history.history), "batches": logged.seen, "counters": own.seen}


def own_counter():
    """Functions that reset and read the backend's own peak. JAX's cannot be reset."""
    framework = sys.modules[keras.backend.backend()]
    if keras.backend.backend() == "torch":
        return framework.cuda.reset_peak_memory_stats, framework.cuda.max_memory_allocated
    if keras.backend.backend() == "jax":
        return lambda: None, lambda: framework.devices()[0].memory_stats()["peak_bytes_in_use"]
    config = framework.config.experimental
    return (
        lambda: config.reset_memory_stats("GPU:0"),
        lambda: config.get_memory_info("GPU:0")["peak"],
    )


model, results = new_model(), {}
for case in sys.argv[2:]:
    # One stream, as on a terminal, where advice could land in the middle of the progress bar.
    with (
        (FOLDER / f"{case}.txt").open("w", encoding="utf-8") as terminal,
        contextlib.redirect_stdout(terminal),
        contextlib.redirect_stderr(terminal),
    ):
        results[case] = globals()[case]()
(FOLDER / "results.json").write_text(json.dumps(results))
