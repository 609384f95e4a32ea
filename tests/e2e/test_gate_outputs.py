"""JUnit, Markdown, and `truepeak diff`."""

import json
import re
from xml.etree import ElementTree

import pytest
from gate_support import CANNOT_JUDGE, PASSED, REGRESSED, SPIKE, SPIKE_FAILURE, job, refusal
from trace_files import Trace

from harness import MIB, TRUEPEAK, execute, truepeak


def junit_of(gate, run, *options):
    """The exit code; and by test case, the element and the message of its result."""
    path = gate.folder / "reports" / "memory.xml"
    code = gate.check(run, "--junit", path, *options).returncode
    (suite,) = ElementTree.parse(path).getroot()
    cases = {case.get("name"): [(r.tag, r.get("message")) for r in case] for case in suite}
    assert int(suite.get("tests")) == len(cases)
    for count, tag in [("failures", "failure"), ("errors", "error"), ("skipped", "skipped")]:
        assert int(suite.get(count)) == len(suite.findall(f"*/{tag}"))
    return code, cases


class TestJUnit:
    def test_each_figure_is_a_case_with_the_same_name_in_every_run(self, gate):
        gate.learn(job())

        code, passing = junit_of(gate, job(), "--max=host.heap=1g")
        assert (code, any(passing.values())) == (PASSED, False)
        code, failing = junit_of(gate, job(extra=SPIKE), "--max=host.heap=1g")

        assert (code, list(failing)) == (REGRESSED, list(passing))
        assert failing["train host.heap peak"] == [("failure", "FAIL " + SPIKE_FAILURE)]
        assert failing["train host.heap warmup"] == failing["--max host.heap=1g"] == []

    def test_what_cannot_be_judged_is_an_error(self, gate):
        gate.learn(job())

        assert junit_of(gate, job(finish=False).finish(code=9)) == (
            CANNOT_JUDGE,
            {"the run can be judged": [("error", "python train.py (pid 100) exited with code 9")]},
        )
        code, cases = junit_of(gate, job(steps=3, validation=MIB))
        assert (code, cases["train host.heap growth"][0][0]) == (CANNOT_JUDGE, "error")
        assert cases["validation host.heap peak"][0][0] == "skipped"

    def test_any_name_gives_valid_xml(self, gate):
        phase = 'a<b> & "c"\x01\uffff: é'
        gate.learn(Trace().step(MIB, phase).finish())

        _, cases = junit_of(gate, Trace().step(9 * MIB, phase).finish())

        assert cases['a<b> & "c"??: é host.heap warmup'][0][0] == "failure"


def test_markdown_has_the_answer_the_line_and_the_table(gate):
    gate.learn(job())
    path = gate.folder / "summary.md"

    assert gate.check(job(extra=SPIKE), "--markdown", path).returncode == REGRESSED

    lines = path.read_text().splitlines()
    assert lines[:3] == [
        "### Memory: 2 of 7 checks failed",
        "",
        r"FAIL train host.heap 280 -\> 421 MiB (step 3): +141 MiB at train.py:3",
    ]
    assert "| train | host.heap | peak | 280 MiB | 421 MiB | 286 MiB | FAIL |" in lines

    gate.check(job(finish=False), "--markdown", path)
    assert path.read_text().startswith("### Memory: this run cannot be judged\n")


def test_a_report_never_replaces_the_baseline_and_is_never_missing_in_silence(gate):
    gate.learn(job())

    assert "is the baseline" in gate.refusal(job(), "--junit", gate.file)
    assert "the same file" in gate.refusal(job(), "--junit=a", "--markdown=./a")
    link = gate.folder / "link"
    link.symlink_to(".")
    assert "the same file" in gate.refusal(
        job(), "--junit", gate.folder / "a", "--markdown", link / "a"
    )
    result = gate.check(job(), "--markdown", gate.file / "below-a-file.md")
    assert (result.returncode, "cannot write" in result.stderr) == (2, True)
    assert gate.failures(job()) == []


def test_a_report_on_standard_output_is_added_to_the_log(gate):
    script = (
        '{ echo first; "$0" check "$1" --max host.heap=1g --junit /dev/stdout; echo last; } >log'
    )

    execute("sh", "-c", script, TRUEPEAK, gate.run(job()), cwd=gate.folder)

    log = (gate.folder / "log").read_text()
    assert re.fullmatch(r"first\n.* passed\n<\?xml.*</testsuites>\nlast\n", log, re.DOTALL)


def test_a_baseline_on_standard_output_is_added_to_the_log(gate):
    gate.learn(job())
    script = '{ echo first; "$0" baseline "$1" -o /dev/stdout; } >log'

    execute("sh", "-c", script, TRUEPEAK, gate.run(job()), cwd=gate.folder)

    assert (gate.folder / "log").read_text() == "first\n" + gate.file.read_text()


class TestDiff:
    @staticmethod
    def diff(gate, before, after, *options):
        result = truepeak("diff", gate.run(before), gate.run(after), *options)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def test_by_phase_and_by_line(self, gate):
        text = self.diff(gate, job(load=50 * MIB), job(extra=SPIKE, validation=MIB))

        assert text.splitlines() == [
            "phase       series     figure        before    after              change",
            "train       host.heap  warm-up      300 MiB  300 MiB                   -",
            "train       host.heap  peak         280 MiB  421 MiB   +141 MiB (+50.4%)",
            "train       host.heap  growth/step      0 B      0 B                   -",
            "validation  host.heap  warm-up            -  101 MiB                 new",
            "validation  host.heap  peak               -  101 MiB                 new",
            "startup     host.heap  peak         150 MiB  100 MiB  -50.0 MiB (-33.3%)",
            "between     host.heap  peak         100 MiB  100 MiB                   -",
            "shutdown    host.heap  peak         100 MiB  100 MiB                   -",
            "run         host.heap  peak         300 MiB  421 MiB   +121 MiB (+40.3%)",
            "",
            "== train host.heap peak 280 -> 421 MiB (step 3)",
            "",
            "  change  before    after  held by",
            "+141 MiB     0 B  141 MiB  train.py:3  main",
            "",
            "== startup host.heap peak 150 -> 100 MiB",
            "",
            "   change    before  after  held by",
            "-50.0 MiB  50.0 MiB    0 B  train.py:5  main",
            "",
            "== run host.heap peak 300 -> 421 MiB (train step 3)",
            "",
            "   change   before    after  held by",
            " +141 MiB      0 B  141 MiB  train.py:3  main",
            "-20.0 MiB  200 MiB  180 MiB  train.py:2  main",
        ]

    @pytest.mark.parametrize("baselines", [(), (0,), (1,), (0, 1)])
    def test_either_side_may_be_a_baseline(self, gate, baselines):
        sides = [gate.run(job()), gate.run(job(leak=MIB))]
        for index in baselines:
            gate.file = gate.folder / f"{index}.json"
            gate.learn(sides[index])
            sides[index] = gate.file

        answer = json.loads(self.diff(gate, *sides, "--format=json", "--phase=train"))

        assert [
            (f["kind"], f["before"]["bytes"], f["after"]["bytes"]) for f in answer["figures"]
        ] == [
            ("warmup", 300 * MIB, 300 * MIB),
            ("peak", 280 * MIB, 285 * MIB),
            ("growth", 0, MIB),
        ]
        assert answer["figures"][1]["holders"] == [
            {"file": "train.py", "line": 4, "name": "main", "before": 0, "after": 5 * MIB}
        ]

    def test_it_can_be_narrowed_and_shortened(self, gate):
        options = ["--phase=train,startup", "--top=1"]

        text = self.diff(gate, job(), job(extra={5: 9 * MIB}, leak=MIB), *options)

        assert "\nstartup " in text and "\nshutdown " not in text
        assert re.search(r"\+9.00 MiB .* train.py:3  main\n +1 more line\n", text)

    def test_a_run_that_died_is_compared_but_marked(self, gate):
        sides = gate.run(job()), gate.run(job(steps=2, finish=False))

        assert self.diff(gate, *sides, "--format=markdown").startswith("INCOMPLETE: ")
        assert "they have 6 and 2 steps of train" in self.diff(gate, *sides)
        assert json.loads(self.diff(gate, *sides, "--format=json"))["complete"] is False

    def test_wrong_names_are_refused_with_the_valid_ones(self, gate):
        run = gate.run(job())
        gate.learn(run)

        def error(*arguments):
            return refusal(truepeak("diff", *arguments))

        assert "they have between, run, shutdown, startup, train" in error(
            run, run, "--phase=trian"
        )
        assert "there are host.heap" in error(run, run, "--series=heap")
        assert "measured in neither" in error(run, run, "--series=cuda.used")
        assert "the baseline has no series" in error(gate.file, run, "--series=cuda.driver")
        assert "nowhere" in error(run, gate.folder / "nowhere")
