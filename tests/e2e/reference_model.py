"""What the documented series must be, worked out in the most naive way.

It keeps every block and every page in a dictionary, and adds them all up after each call. Its
methods are named after the actor's commands, and addresses and lengths are in pages.
"""

from dataclasses import dataclass, replace

SERIES = ("host.heap", "host.mapped", "host.shared")


@dataclass(frozen=True)
class Page:
    backing: str
    protection: str


class Model:
    def __init__(self, page_bytes):
        self.page_bytes = page_bytes
        self.blocks = {}
        self.pages = {}
        self.steps = []
        self.peaks = dict.fromkeys(SERIES, 0)
        self._open_step = None

    def now(self):
        pages = self.pages.values()
        mapped = sum(page.backing == "private" and page.protection != "-" for page in pages)
        shared = sum(page.backing.startswith("shared") and "w" in page.protection for page in pages)
        return {
            "host.heap": sum(self.blocks.values()),
            "host.mapped": mapped * self.page_bytes,
            "host.shared": shared * self.page_bytes,
        }

    def begin(self, phase):
        self.end()
        index = sum(step["phase"] == phase for step in self.steps)
        memory = {series: {"start": level, "peak": level} for series, level in self.now().items()}
        self._open_step = {"phase": phase, "index": index, "memory": memory}

    def end(self):
        if self._open_step is None:
            return
        for series, level in self.now().items():
            self._open_step["memory"][series]["end"] = level
        self.steps.append(self._open_step)
        self._open_step = None

    def allocate(self, slot, size_bytes):
        """Also serves for realloc."""
        self.blocks[slot] = size_bytes
        self._observe()

    def free(self, slot):
        del self.blocks[slot]
        self._observe()

    def map(self, first, count, protection, backing):
        for number in range(first, first + count):
            self.pages[number] = Page(backing, protection)
        self._observe()

    def unmap(self, first, count):
        for number in range(first, first + count):
            self.pages.pop(number, None)
        self._observe()

    def protect(self, first, count, protection):
        for number in range(first, first + count):
            self.pages[number] = replace(self.pages[number], protection=protection)
        self._observe()

    def move(self, first, count, new_first, new_count):
        page = self.pages[first]
        for number in range(first, first + count):
            del self.pages[number]
        self.map(new_first, new_count, page.protection, page.backing)

    def _observe(self):
        for series, level in self.now().items():
            self.peaks[series] = max(self.peaks[series], level)
            if self._open_step is not None:
                figures = self._open_step["memory"][series]
                figures["peak"] = max(figures["peak"], level)
