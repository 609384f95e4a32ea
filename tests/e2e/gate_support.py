"""Planted jobs for the gate, whose every figure is known."""

import itertools
import json

from trace_files import Trace, python_frame, write_run

from harness import MIB, truepeak

PASSED, REGRESSED, BAD_INPUT, CANNOT_JUDGE = range(4)
# For job(extra=), and what `check` says of it.
SPIKE = {3: 141 * MIB}
SPIKE_FAILURE = "train host.heap 280 -> 421 MiB (step 3): +141 MiB at train.py:3"
_addresses = itertools.count(0x100000, 16)


def at(trace, number, path="/job/train.py", function="main"):
    return trace.stack(python_frame(path, number, function))


def keep(trace, size_bytes, stack):
    return trace.allocate(next(_addresses), size_bytes, stack) if size_bytes else trace


def job(
    *, steps=6, extra=None, leak=0, load=0, validation=0, asynchronous=False, finish=True, **process
):
    """Line 1 keeps 100 MiB. Line 2 takes 180 more in each train step, and in the first 200.

    `extra` is what line 3 adds to that, by step. Line 4 keeps `leak` bytes after each. Line 5 takes
    `load` bytes before the first step, and line 6 `validation` bytes in two steps of that phase.
    """
    trace = Trace(**process)
    keep(trace, 100 * MIB, at(trace, 1)).spike(load, at(trace, 5))
    for step in range(steps):
        trace.begin(asynchronous=asynchronous)
        trace.allocate(0x10, (180 if step else 200) * MIB, at(trace, 2))
        trace.spike((extra or {}).get(step, 0), at(trace, 3)).free(0x10)
        keep(trace, leak, at(trace, 4)).end()
    for _ in range(2 if validation else 0):
        trace.step(validation, "validation", at(trace, 6))
    return trace.finish() if finish else trace


class Gate:
    """Writes runs into a folder, and gives them to the commands."""

    def __init__(self, folder):
        self.folder = folder
        self.file = folder / "memory.json"
        self._numbers = itertools.count()

    def run(self, traces):
        """From a trace, or a list of them. A run's folder is returned as it is."""
        if not isinstance(traces, Trace | list):
            return traces
        traces = traces if isinstance(traces, list) else [traces]
        return write_run(self.folder / f"planted-{next(self._numbers)}", *traces)

    def try_to_learn(self, *runs, options=()):
        return truepeak("baseline", *map(self.run, runs), "-o", self.file, *options)

    def learn(self, *runs, options=()):
        result = self.try_to_learn(*runs, options=options)
        assert result.returncode == 0, result.stderr
        return result

    def check(self, run, *options):
        """Against the baseline, if there is one."""
        baseline = ["--baseline", self.file] if self.file.exists() else []
        return truepeak("check", self.run(run), *baseline, *options)

    def failures(self, run, *options):
        result = self.check(run, *options)
        lines = starting("FAIL ", result)
        assert result.returncode == (REGRESSED if lines else PASSED), result.stdout + result.stderr
        return lines

    def obstacles(self, run, *options):
        result = self.check(run, *options)
        assert result.returncode == CANNOT_JUDGE, result.stdout + result.stderr
        assert "passed" not in result.stdout
        return starting("CANNOT JUDGE: ", result)

    def refusal(self, run, *options):
        return refusal(self.check(run, *options))

    def report(self, run):
        return truepeak("report", self.run(run)).stdout

    def read(self):
        return json.loads(self.file.read_text())

    def write(self, baseline):
        self.file.write_text(json.dumps(baseline, indent=1))


def starting(prefix, result):
    """The rest of each line of the output that has this prefix."""
    return [line[len(prefix) :] for line in result.stdout.splitlines() if line.startswith(prefix)]


def refusal(result):
    assert (result.returncode, result.stdout) == (BAD_INPUT, ""), result.stdout + result.stderr
    return result.stderr


def figure(baseline, phase, kind, series="host.heap"):
    wanted = (phase, kind, series)
    (found,) = [
        f for f in baseline["figures"] if (f.get("phase"), f["kind"], f["series"]) == wanted
    ]
    return found
