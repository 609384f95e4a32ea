"""Compares a summary with a full recording."""

from harness import MIB, truepeak

SUMMARY = ["--summary"]
MOMENTS = ("start", "peak", "end")


def reduced(folder):
    output = folder.with_name(folder.name + "-reduced")
    result = truepeak("reduce", folder, "-o", output)
    assert result.returncode == 0, result.stderr
    return output


def trace_bytes(folder):
    return sum(path.stat().st_size for path in folder.glob("*.trace"))


def assert_same_steps(summary, full, sampled):
    """For two processes: to the byte, but the heap and mappings within max(1%, 4 MiB)."""
    assert [(s["phase"], s["index"], s["partial"]) for s in summary["steps"]] == [
        (s["phase"], s["index"], s["partial"]) for s in full["steps"]
    ]
    assert summary["peaks"].keys() == full["peaks"].keys()
    for ours, theirs in zip(summary["steps"], full["steps"], strict=True):
        for series in theirs["memory"].keys() - sampled:
            for moment in MOMENTS:
                told, truth = ours["memory"][series][moment], theirs["memory"][series][moment]
                loose = series in ("host.heap", "host.mapped")
                allowed = max(truth / 100, 4 * MIB) if loose else 0
                assert abs(told - truth) <= allowed, (ours["phase"], ours["index"], series, moment)


def assert_same_run(summary, full):
    sampled = {
        name for name, about in full.report["series"].items() if about["accuracy"] == "sampled"
    }
    assert full.main["steps"]
    assert_same_steps(summary.main, full.main, sampled)
    assert summary.report["complete"]
