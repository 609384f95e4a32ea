"""The step that a trainer has open. Steps do not nest, so all trainers share one.

`end` and `cut_short` ignore their arguments, so that they can be hooks.
"""

from __future__ import annotations

from truepeak import _recorder, _steps

_is_open = False


def begin(phase: str, epoch: int | None) -> None:
    global _is_open
    cut_short()
    _is_open = True
    _steps.begin(phase, _recorder.TRAINER, epoch)


def end(*args: object, **kwargs: object) -> None:
    _close(0)


def cut_short(*args: object, **kwargs: object) -> None:
    """Ends the open step, which will never be finished, as a partial step."""
    _close(_recorder.CUT_SHORT)


def cancel() -> None:
    """Discards the open step, which has turned out to be no step."""
    _close(_recorder.CANCEL)


def evaluation_phase(name: object) -> str:
    """For trainers in which only the user's name for a data set tells testing from validation."""
    return "test" if str(name).startswith("test") else "validation"


def _close(flags: int) -> None:
    global _is_open
    if _is_open:
        _is_open = False
        _steps.end(_recorder.TRAINER, flags)
