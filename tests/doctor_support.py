"""Runs `truepeak doctor`, and reads its screen back."""

import re
from collections import defaultdict

from harness import TRUEPEAK, execute

_MARGIN = 22


class Screen:
    def __init__(self, text):
        self.text = text
        self._rows = defaultdict(list)
        for row in re.split(r"\n(?=\S)", text.split("\n\n", 1)[1]):
            verdict, topic = row[:_MARGIN].strip().split(maxsplit=1)
            self._rows[topic].append(" ".join([verdict, *row[_MARGIN:].split()]))

    def __getitem__(self, topic):
        """The verdict, text and remedy of the one row on that topic, as one line."""
        assert len(self._rows[topic]) == 1, self.text
        return self._rows[topic][0]

    def __contains__(self, topic):
        return bool(self._rows[topic])

    @property
    def problems(self):
        return [t for t, rows in self._rows.items() for row in rows if row.startswith("PROBLEM")]


def doctor(*command, prefix=(), options=(), program=TRUEPEAK, **more):
    result = execute(*prefix, program, "doctor", *options, "--", *command, **more)
    assert (result.returncode, result.stderr) == (0, "")
    screen = Screen(result.stdout)
    assert all(" remedy: " in screen[topic] for topic in screen.problems)
    assert result.stdout.startswith(f"truepeak: {len(screen.problems) or 'no'} problem")
    return screen
