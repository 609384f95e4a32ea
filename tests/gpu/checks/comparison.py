"""Holds a report against the figures that the recorded program printed for each step."""

from collections.abc import Iterable, Mapping

from checks.check import Failed
from checks.recording import Recording

# Each says that truepeak itself doubts its figures.
_DOUBTS = (
    "cuda_gap",
    "cuda_overcount",
    "cuda_pool_unseen",
    "cuda_uncounted",
    "cupti_disagrees",
    "pool_mismatch",
)
_DIFFERENCES_SHOWN = 4


def compare(recording: Recording) -> int:
    """Returns the number of figures, all of which are equal."""
    expected, steps = recording.printed_steps, recording.process["steps"]
    phases, recorded_phases = ([step["phase"] for step in side] for side in (expected, steps))
    if phases != recorded_phases:
        raise Failed(f"the program marked the steps {phases}, but the report has {recorded_phases}")

    figures = [
        (f"{step['phase']}:{step['index']} {kind}{series} {name}", size, memory.get(series), name)
        for truth, step in zip(expected, steps, strict=True)
        for kind, memory in (("", step["memory"]), ("live ", truth.get("live")))
        if memory is not None
        for name in ("peak", "end")
        for series, size in truth.get(f"{name}s", {}).items()
    ]
    if not any(size for _, size, _, _ in figures):
        raise Failed("the program printed no figure to compare with")

    differences = [
        f"{label} is {format(memory[name], ',') if memory else 'absent'}, not {size:,}"
        for label, size, memory, name in figures
        # A series is left out until it has been used.
        if (memory[name] if memory else 0) != size
    ]
    if differences:
        shown = "; ".join(differences[:_DIFFERENCES_SHOWN])
        raise Failed(f"{len(differences)} of {len(figures)} figures differ: {shown}")
    require_no_doubt(recording)
    return len(figures)


def compare_rises(recording: Recording, expected: Mapping[str, list[int]]) -> None:
    """Each step's peak above its start, which leaves out what the runtime holds for itself."""
    for series, sizes in expected.items():
        steps = [step["memory"].get(series) for step in recording.process["steps"]]
        rises = [memory["peak"] - memory["start"] if memory else 0 for memory in steps]
        if rises != sizes:
            raise Failed(f"{series} rises by {rises} bytes in the steps, not {sizes}")
    require_no_doubt(recording)


def require_no_doubt(recording: Recording, codes: Iterable[str] = _DOUBTS) -> None:
    for code in codes:
        if code in recording.warnings:
            raise Failed(f"nothing differs, but {code}: {recording.warnings[code]}")
