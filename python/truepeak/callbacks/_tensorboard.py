"""Writes peaks for TensorBoard, for a framework that may have no writer of its own."""

from __future__ import annotations

import os
import weakref
from collections.abc import Mapping
from typing import Any

from truepeak.callbacks._peaks import SoFar


class Board:
    """A folder with a subfolder for each run. Nothing is opened until there is a scalar."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        try:
            from tensorboard.summary import Writer
        except ImportError as error:
            raise ImportError("log_dir needs TensorBoard: pip install tensorboard") from error
        self.folder = os.fspath(folder)
        self._new_writer = Writer
        self._writers: dict[str, Any] = {}
        self._so_far: dict[str, SoFar[float]] = {}

    def add(self, run: str, scalars: Mapping[str, float], step: int) -> None:
        so_far = self._so_far.setdefault(run, SoFar()).update(scalars)
        for tag, value in {**scalars, **so_far}.items():
            if run not in self._writers:
                self._writers[run] = self._new_writer(os.path.join(self.folder, run))
                weakref.finalize(self, self._writers[run].close)
            self._writers[run].add_scalar(tag, value, step)

    def flush(self) -> None:
        for writer in self._writers.values():
            writer.flush()

    def __reduce__(self) -> tuple[type[Board], tuple[str]]:
        """Tuners copy callbacks. A copy must open its own files."""
        return Board, (self.folder,)
