"""`truepeak serve`, and a real Prometheus server that scrapes it. All of it is on loopback.

with Exporter(folder) as exporter, Prometheus(tmp_path / "prometheus", exporter) as prometheus:
    prometheus.wait_for('truepeak_current_bytes{series="cuda0.used",scope="a"}', 4096)
"""

import contextlib
import dataclasses
import json
import re
import shutil
import signal
import subprocess
import tempfile
import time
import urllib.error
import urllib.parse
import urllib.request
from pathlib import Path

from harness import CACHE, TIMEOUT_SECONDS, TRUEPEAK, environment, execute

# Figures are less than a second behind. This only turns a wrong one into a failure.
PATIENCE_SECONDS = 120
_SAMPLE = re.compile(r"(\w+)(?:\{(.*)\})? (\S+)")
_LABEL = re.compile(r'(\w+)="((?:[^"\\]|\\.)*)"')


def _program(name):
    """scripts/setup looks in the same places."""
    unpacked = CACHE / "prometheus" / "usr" / "bin" / name
    found = unpacked if unpacked.exists() else shutil.which(name)
    assert found, f"{name} is missing; run scripts/setup test"
    return found


def fetch(url):
    without_proxies = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with without_proxies.open(url, timeout=TIMEOUT_SECONDS) as response:
        return response.read().decode()


def eventually(read, expected):
    """Calls `read` until its result equals `expected`, or passes it if that is a function."""
    accept = expected if callable(expected) else lambda result: result == expected
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not accept(result := read()):
        assert time.monotonic() < deadline, f"waited for {expected}, but it stays {result}"
        time.sleep(0.05)
    return result


def check_metrics(text):
    result = execute(_program("promtool"), "check", "metrics", input=text)
    assert (result.returncode, result.stdout + result.stderr) == (0, ""), text


@dataclasses.dataclass
class Sample:
    name: str
    labels: dict
    value: float


class Page:
    """One answer of the exporter."""

    def __init__(self, text):
        self.text = text
        self.samples = []
        for line in text.split("\n"):
            if line and not line.startswith("#"):
                name, labels, value = _SAMPLE.fullmatch(line).groups(default="")
                pairs = _LABEL.findall(labels)
                labels = {key: json.loads(f'"{text}"', strict=False) for key, text in pairs}
                self.samples.append(Sample(name, labels, float(value)))
        identities = {(sample.name, *sample.labels.items()) for sample in self.samples}
        assert len(identities) == len(self.samples), text

    def find(self, name, **labels):
        """The samples of truepeak_NAME with these labels. An empty one matches its absence."""
        return [
            sample
            for sample in self.samples
            if sample.name == f"truepeak_{name}"
            and all(sample.labels.get(key, "") == str(value) for key, value in labels.items())
        ]

    def value(self, name, **labels):
        """Of the only such sample, or None."""
        found = self.find(name, **labels)
        assert len(found) <= 1, found
        return found[0].value if found else None


class _Server:
    """A program that says on its standard error where it listens."""

    def __init__(self, command, announcement):
        self._folder = tempfile.TemporaryDirectory()
        self._log = Path(self._folder.name) / "log"
        with self._log.open("w") as log:
            words = [str(word) for word in command]
            self.process = subprocess.Popen(
                words, env=environment(), stdin=subprocess.DEVNULL, stderr=log
            )
        with contextlib.ExitStack() as on_failure:
            on_failure.push(self)
            log = eventually(self._log_while_alive, lambda log: re.search(announcement, log))
            self.address = re.search(announcement, log)[1]
            on_failure.pop_all()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.process.kill()
        self.process.wait()
        self._folder.cleanup()

    @property
    def log(self):
        return self._log.read_text(errors="replace")

    def _log_while_alive(self):
        assert self.process.poll() is None, self.log
        return self.log

    def stop(self, how=signal.SIGTERM):
        """Returns the exit code."""
        self.process.send_signal(how)
        return self.process.wait(TIMEOUT_SECONDS)


class Exporter(_Server):
    """`truepeak serve`, on a free port. The folder need not exist yet."""

    def __init__(self, folder, *options, listen="127.0.0.1:0", prefix=()):
        command = [*prefix, TRUEPEAK, "serve", folder, "--listen", listen, *options]
        super().__init__(command, r"at http://(\S+)/metrics\n")

    def scrape(self):
        return Page(fetch(f"http://{self.address}/metrics"))

    def wait_for(self, name, expected, **labels):
        """Returns the first page on which `Page.value` is `expected`, or passes it."""
        page = None

        def read():
            nonlocal page
            page = self.scrape()
            return page.value(name, **labels)

        eventually(read, expected)
        return page


class Prometheus(_Server):
    """Scrapes the exporters. It takes some 5 s to begin, so start it early."""

    def __init__(self, folder, *exporters, interval="1s"):
        folder.mkdir(parents=True)
        targets = [{"targets": [exporter.address for exporter in exporters]}]
        configuration = {
            "global": {"scrape_interval": interval},
            "scrape_configs": [{"job_name": "truepeak", "static_configs": targets}],
        }
        # JSON is YAML too.
        (folder / "prometheus.yml").write_text(json.dumps(configuration))
        command = [
            _program("prometheus"),
            f"--config.file={folder / 'prometheus.yml'}",
            f"--storage.tsdb.path={folder / 'data'}",
            "--web.listen-address=127.0.0.1:0",
        ]
        super().__init__(command, r'(?s)(?=.*Server is ready).*"Listening on".*? address=(\S+)')

    def query(self, expression):
        """The Samples of an instant query."""
        parameters = urllib.parse.urlencode({"query": expression})
        try:
            answer = json.loads(fetch(f"http://{self.address}/api/v1/query?{parameters}"))
        except urllib.error.HTTPError as error:
            raise AssertionError(f"{expression}: {error.read().decode()}") from None
        return [
            Sample(row["metric"].pop("__name__", ""), row["metric"], float(row["value"][1]))
            for row in answer["data"]["result"]
        ]

    def value(self, expression):
        """Of a query that gives one sample, or None if it gives none."""
        samples = self.query(expression)
        assert len(samples) <= 1, samples
        return samples[0].value if samples else None

    def wait_for(self, expression, expected=lambda value: value is not None):
        """Returns `value` once it is `expected`, or passes it."""
        return eventually(lambda: self.value(expression), expected)
