"""Following a job while it runs, as seen through `truepeak serve`."""

import os
import re
import shutil
import signal
from pathlib import Path

import pytest
from cuda_support import MACHINE, scenario
from follow_support import RunningTrace, caught_up, peaks_of
from trace_files import Trace

from harness import MIB, report_of, truepeak
from programs.actor import FILL_BUFFERS, Job
from prometheus import Exporter, eventually

HEAP = {"series": "host.heap"}


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "run"


@pytest.fixture
def exporter(folder):
    with Exporter(folder) as server:
        yield server


def test_the_figures_are_the_reports_at_every_stage_of_a_threaded_program(folder, exporter):
    # Blocks change hands between threads whose buffers are seen in part, and later as chunks.
    busy = "repeat 3000 { on 0 { malloc 1 700 } on 1 { realloc 1 900 } on 2 { free 1 } }"
    stages = [
        "malloc 0 1000",
        f"begin train on 3 {{ malloc 2 {MIB} }} {busy} end",
        f"begin train {FILL_BUFFERS} malloc 3 {2 * MIB} free 2 end",
        f"begin train {busy} map 4 {MIB} rw private free 0 end",
    ]
    with Job("run", folder, "workers 4 " + " ".join(f"{stage} pause" for stage in stages)) as job:
        currents = []
        for steps_done in range(len(stages)):
            job.wait_for_pause()
            page = caught_up(exporter)
            (process,) = report_of(folder)["processes"]
            assert peaks_of(page) == process["peaks"]
            assert page.value("steps_total") == steps_done
            currents.append(page.value("current_bytes", **HEAP))
            job.resume()
        job.finish()
    assert [level - currents[0] for level in currents] == [0, MIB, 2 * MIB, 2 * MIB - 1000]
    page = exporter.wait_for("process_running", 0)
    assert peaks_of(page, accuracy="exact") | peaks_of(page, accuracy="sampled") == peaks_of(page)
    assert peaks_of(page) == report_of(folder)["processes"][0]["peaks"]
    assert page.find("current_bytes") == page.find("warnings") == []


@pytest.mark.parametrize("seed", [1, 2])
def test_the_peaks_of_a_random_cuda_program_are_the_reports(folder, exporter, seed):
    command = scenario("linked/symbols", "random", seed)
    result = truepeak("run", "-q", "-o", folder, "--", *command, env=MACHINE)
    assert result.returncode == 0, result.stderr
    expected = max((p["peaks"] for p in report_of(folder)["processes"]), key=len)
    assert expected["cuda0.used"] > 0
    eventually(lambda: peaks_of(exporter.scrape(), process="linked"), expected)


@pytest.mark.parametrize("launcher", ["run", "preload"])
def test_a_killed_process_keeps_its_peak_and_holds_nothing(folder, exporter, launcher):
    with Job(launcher, folder, f"pause malloc 0 {50 * MIB} pause") as job:
        job.wait_for_pause()
        before = caught_up(exporter).value("current_bytes", **HEAP)
        job.resume()
        pid = job.wait_for_pause()
        os.kill(pid, signal.SIGKILL)
        page = exporter.wait_for("process_running", 0)
    assert page.value("peak_bytes", **HEAP) == before + 50 * MIB
    assert page.value("recent_peak_bytes", **HEAP) == before + 50 * MIB
    assert page.value("current_bytes", **HEAP) is None
    assert (page.value("process_complete"), page.value("process_pid")) == (1, pid)


def test_short_lived_children_share_names_and_none_of_their_spikes_is_missed(folder, exporter):
    def children(count, size_bytes):
        return f"repeat {count} {{ child fork {{ malloc 0 {size_bytes} }} reap }}"

    script = f"{children(100, 1000)} {children(1, 70 * MIB)} {children(100, 2000)} pause"
    with Job("run", folder, script) as job:
        job.wait_for_pause()
        exporter.wait_for("processes_total", 202)
        page = eventually(exporter.scrape, lambda page: len(page.find("process_lag_seconds")) == 1)
    # On a busy machine, one may not have been read to its end when the next is found.
    assert len(page.find("process_pid")) <= 5
    assert page.find("peak_bytes", process="actor#2")
    assert max(sample.value for sample in page.find("recent_peak_bytes", **HEAP)) == 70 * MIB


def test_a_process_is_named_after_its_script_or_module(folder):
    commands = {
        "serve.py": ["/env/bin/python3.12", "-u", "-X", "dev", "app/serve.py", "--port", "1"],
        "torch.distributed.run": ["python", "-m", "torch.distributed.run", "train.py"],
        "python3": ["python3", "-c", "import server"],
        "solver": ["./solver", "input.py"],
    }
    for pid, argv in enumerate(commands.values(), 1):
        Trace(pid, argv=argv).finish().write(folder)
    with Exporter(folder) as exporter:
        page = exporter.wait_for("processes_total", 4)
    assert [page.value("process_pid", process=name) for name in commands] == [1, 2, 3, 4]


def test_a_process_of_another_host_has_no_figures_until_it_ends(folder, exporter):
    process = Trace(host="node2").allocate(16, 1000).flush()
    folder.mkdir()
    path = folder / "node2-100-0.trace"
    path.write_bytes(b"".join(frame.encode() for frame in process.frames))
    page = exporter.wait_for("warnings", 1, code="buffers_unreachable", host="node2")
    assert (page.value("process_complete"), page.find("peak_bytes")) == (0, [])
    with path.open("ab") as file:
        file.write(process.finish().frames[-1].encode())
    exporter.wait_for("peak_bytes", 1000, accuracy="exact", **HEAP)


def test_in_a_shared_folder_it_follows_only_its_own_host(folder, exporter):
    Trace(host="node2", rank=1).finish().write(folder)
    with RunningTrace(folder, rank=0) as process:
        process.publish()
        page = exporter.wait_for("process_running", 1, rank=0)
    assert [sample.labels["host"] for sample in page.find("process_pid")] == ["node1"]


def test_it_goes_on_with_a_new_run_in_the_same_place(folder, exporter):
    for size_bytes in (9 * MIB, 5 * MIB):
        shutil.rmtree(folder, ignore_errors=True)
        with Job("run", folder, f"malloc 0 {size_bytes} pause") as job:
            exporter.wait_for("process_pid", job.wait_for_pause(), process="actor")
            page = caught_up(exporter)
        assert page.value("recent_peak_bytes", **HEAP) // MIB * MIB == size_bytes


def test_it_reads_each_event_once_and_keeps_none(folder, exporter):
    def cost():
        files = [Path(f"/proc/{exporter.process.pid}/{name}") for name in ("io", "status")]
        fields = dict(re.findall(r"(\w+):\s+(\d+)", "".join(map(Path.read_text, files))))
        return int(fields["rchar"]), int(fields["RssAnon"]) * 1024

    work = "repeat 20000 { begin train churn 50 end }"
    with Job("run", folder, f"repeat 4 {{ {work} pause }}") as job:
        costs = []
        for _ in range(4):
            job.wait_for_pause()
            caught_up(exporter)
            costs.append(cost())
            job.resume()
        job.finish()
    # 6 million events and 60,000 steps later.
    assert costs[-1][1] - costs[0][1] < 4 * MIB
    exporter.wait_for("process_running", 0)
    read_before = cost()[0]
    for _ in range(20):
        assert exporter.scrape().value("steps_total") == 80000
    (trace,) = folder.glob("*.trace")
    assert cost()[0] - read_before < trace.stat().st_size / 10
