"""The example servers on the simulated GPU, as a real Prometheus sees them through `serve`."""

import contextlib
import json
import os
import signal

import pytest
from framework_support import ONE_DEVICE, PYTHON, SERVERS

from harness import BUILD, CUDASIM, MIB, TRUEPEAK, start
from prometheus import Exporter, Prometheus, check_metrics, eventually, fetch

COMMANDS = {
    "tensorflow": [PYTHON, SERVERS / "tensorflow_server.py", "--port", 0],
    "torch": [PYTHON, SERVERS / "torch_server.py", "--port", 0],
    "c++": [BUILD / "examples" / "pool_server", 0],
}
MODELS = ("ranker", "encoder")
ENCODER_WIDTH = 2048
# A layer's output is then 512 MiB.
LARGE_BATCH = 65536


@contextlib.contextmanager
def recorded_server(folder, command):
    """Gives a function that sends it a request."""
    run = [TRUEPEAK, "run", "-q", "-o", folder, "--", CUDASIM, *command]
    with start(*run, env=ONE_DEVICE, start_new_session=True) as server:
        try:
            url = server.stdout.readline().removeprefix("listening on ").strip()
            assert url.startswith("http://127.0.0.1:")
            yield lambda path: json.loads(fetch(url + path))
        finally:
            os.killpg(server.pid, signal.SIGKILL)


def used(metric, scope):
    return f'truepeak_{metric}_bytes{{series="cuda0.used",scope="{scope}"}}'


def wait_until_they_agree(prometheus, ask):
    """Returns the server's own figures. TensorFlow frees some tensors after it has answered."""

    def both():
        own = ask("/memory")
        shown = {
            "current": prometheus.value('sum(truepeak_current_bytes{series="cuda0.used"})'),
            "free": prometheus.value('truepeak_pool_free_bytes{device="cuda0"}'),
            "loaded": {model: prometheus.value(used("current", model)) for model in MODELS},
        }
        return own | {"free": own["pool"] - own["current"]}, shown

    return eventually(both, lambda pair: pair[0].items() >= pair[1].items())[0]


@pytest.mark.parametrize("kind", COMMANDS)
def test_prometheus_has_each_model_the_free_bytes_and_a_spike(kind, tmp_path, request):
    models = [request.getfixturevalue("saved_models")] if kind == "tensorflow" else []
    with (
        Exporter(tmp_path / "run") as exporter,
        Prometheus(tmp_path / "prometheus", exporter) as prometheus,
        recorded_server(tmp_path / "run", COMMANDS[kind] + models) as ask,
    ):
        for model in MODELS:
            ask(f"/predict/{model}/8")
        before = wait_until_they_agree(prometheus, ask)
        assert min(before["loaded"].values()) >= 4 * MIB
        assert before["peak"] < 100 * MIB

        ask(f"/predict/encoder/{LARGE_BATCH}")
        after = wait_until_they_agree(prometheus, ask)

        spike_bytes = after["peak"] - after["current"]
        assert spike_bytes >= LARGE_BATCH * ENCODER_WIDTH * 4
        for metric in ("recent_peak", "peak"):
            prometheus.wait_for(used(metric, "encoder"), after["loaded"]["encoder"] + spike_bytes)
            assert prometheus.value(used(metric, "")) == after["peak"]
            assert prometheus.value(used(metric, "ranker")) < 100 * MIB
        assert prometheus.value(used("current", "(unknown)")) is None
        check_metrics(exporter.scrape().text)
