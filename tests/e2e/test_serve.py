"""`truepeak serve` as a server: its address, its metrics, and a real Prometheus that reads them."""

import concurrent.futures
import re
import signal
import socket
import subprocess
import urllib.error

import pytest
from follow_support import RunningTrace, caught_up, in_scope
from trace_files import Trace

from harness import (
    MIB,
    ROOT,
    TRUEPEAK,
    execute,
    python,
    report_of,
    start,
    truepeak,
    with_room_for_threads,
)
from programs.actor import Job
from prometheus import Exporter, Prometheus, check_metrics, eventually, fetch


def test_prometheus_gets_each_model_the_free_bytes_and_a_spike_between_scrapes(tmp_path):
    with (
        Exporter(tmp_path / "run") as exporter,
        Prometheus(tmp_path / "prometheus", exporter) as prometheus,
        RunningTrace(tmp_path / "run", rank=3) as server,
    ):
        server.two_models().publish()
        used = 'series="cuda0.used",process="train.py",rank="3",device="cuda0",uuid="GPU-1"'
        prometheus.wait_for(f'truepeak_current_bytes{{{used},scope="a"}}', 130 * MIB)
        assert prometheus.value(f'truepeak_current_bytes{{{used},scope="b"}}') == 200 * MIB
        assert prometheus.value(f'truepeak_current_bytes{{{used},scope="(none)"}}') == 5 * MIB
        assert prometheus.value(f'truepeak_nested_bytes{{{used},scope="a/cache"}}') == 30 * MIB
        assert prometheus.value(f"sum(truepeak_current_bytes{{{used}}})") == 335 * MIB
        assert prometheus.value('truepeak_pool_free_bytes{device="cuda0"}') == 665 * MIB

        server.now().tensor(400, 500 * MIB, in_scope(2)).free_tensor(400).publish()
        prometheus.wait_for(f'truepeak_recent_peak_bytes{{{used},scope="b"}}', 700 * MIB)
        assert prometheus.value(f"max(truepeak_recent_peak_bytes{{{used}}})") == 835 * MIB
        assert prometheus.value(f'truepeak_peak_bytes{{{used},scope=""}}') == 835 * MIB
        sampled = f'max_over_time(truepeak_current_bytes{{{used},scope="b"}}[1h])'
        assert prometheus.value(sampled) == 200 * MIB
        assert prometheus.value("min_over_time(up[1h])") == 1
        check_metrics(exporter.scrape().text)

        manual = (ROOT / "docs" / "serve.md").read_text()
        queries = re.findall(r"^\| .*\? \| `(.*)` \|$", manual, re.MULTILINE)
        assert [len(prometheus.query(query)) for query in queries] == [3, 4, 1, 1, 1, 0]


def test_no_scraper_takes_a_spike_from_another(tmp_path):
    script = f"pause map 0 {300 * MIB} rw private unmap 0 0 {300 * MIB} pause"
    with Exporter(tmp_path / "run") as exporter, Job("run", tmp_path / "run", script) as job:
        job.wait_for_pause()
        page = exporter.wait_for("current_bytes", lambda b: b is not None, series="host.mapped")
        before = page.value("current_bytes", series="host.mapped")
        job.resume()
        job.wait_for_pause()
        exporter.wait_for("recent_peak_bytes", before + 300 * MIB, series="host.mapped")
        exporter.wait_for("current_bytes", before, series="host.mapped")
        with concurrent.futures.ThreadPoolExecutor(24) as scrapers:
            pages = list(scrapers.map(lambda _: exporter.scrape(), range(96)))
    peaks = {page.value("recent_peak_bytes", series="host.mapped") for page in pages}
    assert peaks == {before + 300 * MIB}


def test_a_spike_from_before_the_server_started_is_recent_only_if_it_was(tmp_path):
    with RunningTrace(tmp_path / "run", age_s=60) as process:
        process.spike(9000).now().spike(4000).publish()
        with Exporter(tmp_path / "run", "--window", "50s") as exporter:
            page = exporter.wait_for("recent_peak_bytes", 4000, series="host.heap")
    assert page.value("peak_bytes", series="host.heap") == 9000
    assert page.value("window_seconds") == 50


def test_any_name_of_a_scope_is_a_valid_label(tmp_path):
    names = ['say "hi"', "back\\slash\\n", "two\nlines", "modèle", "{a=1},", "(none)"]
    source = f"""
        import sys, truepeak
        kept = []
        for i, name in enumerate({names!r}):
            with truepeak.scope(name):
                kept.append(bytearray((i + 1 << 20) - 1))
        print(flush=True)
        sys.stdin.read()
    """
    command = [TRUEPEAK, "run", "-q", "-o", tmp_path / "run", "--", *python(source)]
    with Exporter(tmp_path / "run") as exporter, start(*command) as job:
        job.stdout.readline()
        page = caught_up(exporter)
    parts = {s.value: s.labels["scope"] for s in page.find("current_bytes", series="host.heap")}
    assert [parts[size * MIB] for size in range(1, 6)] == names[:5]
    # It is told apart from what is really in no scope.
    assert parts[6 * MIB].startswith("(none) #")
    check_metrics(page.text)


def test_it_says_which_figures_are_not_exact(tmp_path):
    with Exporter(tmp_path / "run") as exporter, RunningTrace(tmp_path / "run") as process:
        process.slab(MIB).event(notice={"code": "heap_hidden", "message": "it has its own malloc"})
        process.event(notice={"code": "cuda_pool_unseen", "message": "a pool is hidden"}).publish()
        page = exporter.wait_for("warnings", 1, code="cuda_pool_unseen")
        eventually(lambda: exporter.log, lambda log: "a pool is hidden" in log)
        assert exporter.log.count("it has its own malloc") == 1
        expected = {s: about["accuracy"] for s, about in report_of(process.path)["series"].items()}
    accuracies = {s.labels["series"]: s.labels["accuracy"] for s in page.find("current_bytes")}
    assert accuracies == expected
    assert "host.heap" not in accuracies
    assert (accuracies["cuda0.used"], accuracies["host.resident"]) == ("approximate", "sampled")
    assert page.value("pool_free_bytes") is None
    assert page.value("process_complete") == 1


def test_lost_events_make_a_process_incomplete(tmp_path):
    Trace().spike(100).finish(loss="the disk was full").write(tmp_path / "run")
    with Exporter(tmp_path / "run") as exporter:
        page = exporter.wait_for("warnings", 1, code="events_lost")
    assert page.value("process_complete") == 0
    assert page.value("peak_bytes", series="host.heap", accuracy="approximate") == 100


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_ends_it_cleanly_and_frees_the_port(tmp_path, how):
    with Exporter(tmp_path / "run") as first:
        check_metrics(first.scrape().text)
        assert first.stop(how) == 0
    with Exporter(tmp_path / "run", listen=first.address) as second:
        assert second.scrape().value("processes_total") == 0


def test_by_default_it_takes_port_9464_of_loopback(tmp_path):
    with start(TRUEPEAK, "serve", tmp_path, stderr=subprocess.PIPE) as server:
        line = server.stderr.readline()
        server.terminate()
    # Or it says that it cannot, if another program has that port.
    assert "127.0.0.1:9464" in line


def test_a_port_alone_is_on_loopback(tmp_path):
    with Exporter(tmp_path, listen="0") as exporter:
        host, port = exporter.address.split(":")
        with open("/proc/net/tcp") as sockets:
            listening = [row[1] for row in map(str.split, sockets) if row[3] == "0A"]
    assert host == "127.0.0.1"
    assert f"0100007F:{int(port):04X}" in listening


def test_it_listens_where_it_is_told_and_has_only_its_own_pages(tmp_path):
    with Exporter(tmp_path, listen="127.0.0.2:0") as exporter:
        assert exporter.address.startswith("127.0.0.2:")
        assert "/metrics" in fetch(f"http://{exporter.address}/")
        with pytest.raises(urllib.error.HTTPError, match="404"):
            fetch(f"http://{exporter.address}/other")


def test_a_client_that_says_nothing_keeps_no_scraper_waiting(tmp_path):
    with Exporter(tmp_path) as exporter:
        host, port = exporter.address.split(":")
        with socket.create_connection((host, int(port))):
            assert exporter.scrape().value("processes_total") == 0
            assert exporter.stop() == 0


def test_it_answers_with_one_thread_and_is_refused_with_none(tmp_path):
    with Exporter(tmp_path / "run", prefix=with_room_for_threads(1)) as exporter:
        assert [exporter.scrape().value("processes_total") for _ in range(2)] == [0, 0]

    command = [TRUEPEAK, "serve", tmp_path / "run", "--listen", "127.0.0.1:0"]
    result = execute(*with_room_for_threads(0), *command)
    assert (result.returncode, "cannot start a thread" in result.stderr) == (2, True)


def test_a_port_that_is_in_use_is_refused(tmp_path):
    with Exporter(tmp_path) as first:
        result = truepeak("serve", tmp_path, "--listen", first.address)
    assert result.returncode == 2
    assert f"cannot listen on {first.address}: the port is in use" in result.stderr


@pytest.mark.parametrize(
    ("option", "value", "cause"),
    [
        ("--listen", "", "must end with a port"),
        ("--listen", "127.0.0.1", "must end with a port"),
        ("--listen", "127.0.0.1:65536", "must end with a port"),
        ("--listen", "127.0.0.1:-1", "must end with a port"),
        ("--listen", ":9464", "it has no host"),
        ("--listen", "::1:9464", "in brackets"),
        ("--listen", "http://127.0.0.1:9464", "must be HOST:PORT"),
        ("--window", "60", "is not a duration"),
        ("--window", "10ms", "is not a duration from 1s"),
        ("--window", "inf", "is not a duration"),
    ],
)
def test_a_bad_option_is_refused(tmp_path, option, value, cause):
    result = truepeak("serve", tmp_path, option, value)
    assert result.returncode == 2
    assert cause in result.stderr


@pytest.mark.parametrize("command", ["serve", "watch"])
def test_a_file_is_no_run(tmp_path, command):
    result = truepeak(command, Trace().finish().write(tmp_path))
    assert result.returncode == 2
    assert "it is a file; name the run's folder" in result.stderr
