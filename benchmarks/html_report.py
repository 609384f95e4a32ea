"""Measures the HTML report of a long run with one spike: its size, and how soon it shows.

Run it with the tests' interpreter, after scripts/build and scripts/setup test.
"""

import argparse
import importlib
import os
import statistics
import sys
import tempfile
from pathlib import Path

TESTS = Path(__file__).resolve().parent.parent / "tests"
sys.path[:0] = [str(TESTS), str(TESTS / "e2e")]
# By name, since the tests' helpers have no type annotations to check.
browser, harness, html_runs = map(importlib.import_module, ["browser", "harness", "html_runs"])


def seconds_to_open(chromium: object, path: Path, spike_step: int) -> float:
    """From the start of navigation, in a new tab, to the first frame with the charts drawn."""
    page = browser.Page(chromium, path)
    page.await_frame()
    seconds = float(page.evaluate("() => performance.now()")) / 1000
    assert page.text("#detail-title") == f"train step {spike_step}" and not page.errors
    page.close()
    return seconds


def cpu_seconds(*arguments: object) -> float:
    before = os.times()
    harness.truepeak(*arguments, check=True)
    after = os.times()
    return (
        after.children_user + after.children_system - before.children_user - before.children_system
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=100_000)
    parser.add_argument("--ranks", type=int, default=1)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--cpu", action="store_true", help="a job with a heap alone, and no roles")
    options = parser.parse_args()

    spike_step = options.steps * 618 // 1000
    plant = html_runs.long_training if options.cpu else html_runs.long_gpu_training
    with tempfile.TemporaryDirectory() as folder:
        run, path = Path(folder) / "run", Path(folder) / "report.html"
        for rank in range(options.ranks):
            plant(options.steps, spike_step, pid=100 + rank, rank=rank).write(run)
        text_seconds, page_seconds = (
            cpu_seconds("report", run),
            cpu_seconds("report", run, "-o", path),
        )
        print(f"{path.stat().st_size / 1e6:.1f} MB, written in {page_seconds:.1f} s of CPU")
        print(f"the text report takes {text_seconds:.1f} s of CPU")
        with browser.Browser() as chromium:
            times = [seconds_to_open(chromium, path, spike_step) for _ in range(options.repeats)]
    each = " ".join(f"{seconds:.2f}" for seconds in times)
    print(f"opens in {statistics.median(times):.2f} s (median of {each})")
    print(f"load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")


if __name__ == "__main__":
    main()
