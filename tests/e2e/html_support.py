"""Opens HTML reports in Chromium, and reads their charts by their pixels."""

import itertools
import statistics

import pytest
from browser import Browser, Page

from harness import truepeak

# The plot's margins within its chart.
_LEFT_PIXELS, _RIGHT_PIXELS = 68, 5

_BLUE, _ORANGE = (0x2F, 0x6F, 0xED), (0xE8, 0x71, 0x0A)

# For each column of a chart, the rows that have about this colour. The labels along the top are
# left out, and so are the faint bands.
_ROWS_OF_COLOR = """(selector, color) => {
    const canvas = document.querySelector(`${selector} canvas`);
    const {width, height} = canvas;
    // Chromium warns of a canvas that is read again and again, so this reads a copy.
    const copy = new OffscreenCanvas(width, height).getContext('2d');
    copy.drawImage(canvas, 0, 0);
    const {data} = copy.getImageData(0, 0, width, height);
    const matches = (at) =>
        data[at + 3] > 100 && color.every((part, i) => Math.abs(data[at + i] - part) < 40);
    const upTo = (count) => [...Array(count).keys()];
    const rows = upTo(height).slice(19);
    return upTo(width).map((x) => rows.filter((y) => matches(4 * (y * width + x))));
}"""


class Chart:
    """A place in a chart is a share of its plot's width."""

    def __init__(self, page, selector):
        self._page, self._selector = page, selector

    def point(self, share):
        box = self._page.box(self._selector)
        width = box["width"] - _LEFT_PIXELS - _RIGHT_PIXELS
        return box["x"] + _LEFT_PIXELS + share * width, box["y"] + box["height"] / 2

    def click(self, share, clicks=1):
        self._page.click_at(self.point(share), clicks)

    def drag(self, start, end, modifiers=0):
        self._page.drag(self.point(start), self.point(end), modifiers)

    def tooltip(self, share):
        self._page.hover(self.point(share))
        return self._page.text("#tooltip")

    @property
    def labels(self):
        return self._page.texts(f"{self._selector} .dygraph-axis-label-x")

    def _places(self, color, accept):
        """The middle of each run of columns whose pixels of this colour are accepted."""
        columns = self._page.evaluate(_ROWS_OF_COLOR, self._selector, color)
        accepted = [accept(rows) for rows in columns[_LEFT_PIXELS:-_RIGHT_PIXELS]]
        runs = itertools.groupby(range(len(accepted)), accepted.__getitem__)
        return [statistics.mean(run) / len(accepted) for is_accepted, run in runs if is_accepted]

    def spikes(self):
        """Where the lead series reaches the upper half of the chart, in the light theme."""
        half = self._page.box(self._selector)["height"] / 2
        return self._places(_BLUE, lambda rows: min(rows, default=half) < half)

    def share_of(self, color, share):
        """How much of the chart's height has this colour, at one place."""
        columns = self._page.evaluate(_ROWS_OF_COLOR, self._selector, color)
        columns = columns[_LEFT_PIXELS:-_RIGHT_PIXELS]
        return len(columns[round(share * len(columns))]) / self._page.box(self._selector)["height"]

    def samples(self):
        """Where the dots of the end-of-step samples are."""
        return self._places(_ORANGE, lambda rows: len(rows) >= 4)


class Report(Page):
    def __init__(self, browser, path, **options):
        super().__init__(browser, path, **options)
        self.path = path
        self.timeline = Chart(self, ".panel:first-child .chart")
        self.host_timeline = Chart(self, ".panel:last-child .chart")
        self.steps = Chart(self, "#step-chart .chart")

    @property
    def selected(self):
        return self.text("#detail-title")

    @property
    def holders(self):
        """The size and the name of each."""
        return [(row[0], row[3]) for row in self.rows("#holders")]

    @property
    def frames(self):
        return self.texts("#flame .frame")


@pytest.fixture(scope="session")
def browser():
    with Browser() as running:
        yield running


@pytest.fixture
def open_report(browser, tmp_path):
    """Writes a report and opens it. Whatever the test does, it must not fail or fetch anything."""
    opened = []

    def open_one(*arguments, **options):
        path = tmp_path / f"report-{len(opened)}.html"
        result = truepeak("report", *arguments, "-o", path)
        assert result.returncode == 0, result.stderr
        if opened:
            close(opened[-1])
        opened.append(Report(browser, path, **options))
        return opened[-1]

    def close(page):
        errors, requests = page.errors, page.requests
        page.close()
        assert errors == []
        assert requests == [page.path.as_uri()]

    yield open_one
    if opened:
        close(opened[-1])
