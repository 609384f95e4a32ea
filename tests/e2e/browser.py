"""Drives headless Chromium through its DevTools protocol, over a pipe, with no network."""

import fcntl
import itertools
import json
import os
import select
import shutil
import subprocess
import tempfile
from pathlib import Path

from harness import TIMEOUT_SECONDS, environment

# scripts/setup looks for the same names.
_PROGRAMS = ("chromium", "chromium-browser", "google-chrome")
_FLAGS = (
    "--headless",
    "--remote-debugging-pipe",
    # The sandbox cannot start as root, or in most containers.
    "--no-sandbox",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--disable-component-update",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--no-proxy-server",
    "--no-first-run",
    "--hide-scrollbars",
)
SHIFT, CONTROL = 8, 2


class Browser:
    def __init__(self):
        program = next(filter(None, map(shutil.which, _PROGRAMS)), None)
        assert program, "Chromium is not installed; run scripts/setup test"
        self._profile = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        self._log = Path(self._profile.name) / "log"
        its_input, self._commands = os.pipe()
        self._replies, its_output = os.pipe()
        # Chromium wants the pipes as descriptors 3 and 4, so they must not be those already.
        ends = [fcntl.fcntl(end, fcntl.F_DUPFD, 10) for end in (its_input, its_output)]
        script = f'exec "$@" 3<&{ends[0]} 4>&{ends[1]} >"$0" 2>&1'
        self._process = subprocess.Popen(
            [
                "bash",
                "-c",
                script,
                self._log,
                program,
                *_FLAGS,
                f"--user-data-dir={self._log.parent}",
            ],
            stdin=subprocess.DEVNULL,
            pass_fds=ends,
            env=environment(),
        )
        for end in (its_input, its_output, *ends):
            os.close(end)
        self._ids = itertools.count(1)
        self._unread = b""
        self.events = []

    def __enter__(self):
        return self

    def __exit__(self, *error):
        # It exits when its pipe closes.
        os.close(self._commands)
        self._process.wait(TIMEOUT_SECONDS)
        os.close(self._replies)
        self._profile.cleanup()

    def receive(self):
        while b"\0" not in self._unread:
            assert select.select([self._replies], [], [], TIMEOUT_SECONDS)[0], "Chromium hangs"
            data = os.read(self._replies, 1 << 20)
            assert data, f"Chromium exited: {self._log.read_text(errors='replace')}"
            self._unread += data
        text, _, self._unread = self._unread.partition(b"\0")
        message = json.loads(text)
        if "method" in message:
            self.events.append(message)
        return message

    def call(self, method, session=None, **parameters):
        request = {"id": next(self._ids), "method": method, "params": parameters}
        if session:
            request["sessionId"] = session
        os.write(self._commands, json.dumps(request).encode() + b"\0")
        while (reply := self.receive()).get("id") != request["id"]:
            pass
        assert "error" not in reply, reply
        return reply["result"]


class Page:
    """A file in a tab of its own. Input goes through the browser, as a user's does."""

    def __init__(self, browser, path, *, width=1280, height=1400, dark=False, scripts=True):
        self._browser = browser
        self._target = browser.call("Target.createTarget", url="about:blank")["targetId"]
        attached = browser.call("Target.attachToTarget", targetId=self._target, flatten=True)
        self._session = attached["sessionId"]
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")
        self.resize(width, height)
        self.set_dark(dark)
        self.call("Emulation.setScriptExecutionDisabled", value=not scripts)
        browser.events.clear()
        self.call("Page.navigate", url=path.resolve().as_uri())
        while not self._events("Page.loadEventFired"):
            browser.receive()

    def close(self):
        self._browser.call("Target.closeTarget", targetId=self._target)

    def call(self, method, **parameters):
        return self._browser.call(method, self._session, **parameters)

    def _events(self, method):
        return [
            event["params"]
            for event in self._browser.events
            if (event["method"], event.get("sessionId")) == (method, self._session)
        ]

    @property
    def errors(self):
        """Uncaught exceptions, console messages, and all that the page's policy refused."""
        self.evaluate("() => 0")
        kinds = ("Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded")
        return [event for kind in kinds for event in self._events(kind)]

    @property
    def requests(self):
        urls = [event["request"]["url"] for event in self._events("Network.requestWillBeSent")]
        return [url for url in urls if not url.startswith("data:")]

    def evaluate(self, function, *arguments):
        expression = f"({function})(...{json.dumps(arguments)})"
        reply = self.call(
            "Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True
        )
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def resize(self, width, height, scale=1):
        size = {"width": width, "height": height}
        self.call(
            "Emulation.setDeviceMetricsOverride", **size, deviceScaleFactor=scale, mobile=False
        )

    def set_dark(self, dark):
        scheme = {"name": "prefers-color-scheme", "value": "dark" if dark else "light"}
        self.call("Emulation.setEmulatedMedia", features=[scheme])

    def await_frame(self):
        self.evaluate("() => new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")

    def texts(self, selector):
        """Of the matching elements that are visible."""
        function = """(selector) => [...document.querySelectorAll(selector)]
            .filter((found) => found.checkVisibility()).map((found) => found.innerText)"""
        return [" ".join(text.split()) for text in self.evaluate(function, selector)]

    def text(self, selector):
        return " ".join(self.texts(selector))

    def rows(self, selector):
        """The cells of a table's body, less the empty ones."""
        function = """(selector) => [...document.querySelectorAll(`${selector} tbody tr`)]
            .filter((row) => row.checkVisibility())
            .map((row) => [...row.cells].map((cell) => cell.innerText))"""
        rows = self.evaluate(function, selector)
        return [[" ".join(cell.split()) for cell in row if cell.strip()] for row in rows]

    def box(self, selector, text=""):
        """Scrolls to the first match that has this text, and gives its place in the window."""
        function = """(selector, text) => {
            const found = [...document.querySelectorAll(selector)]
                .find((one) => one.textContent.includes(text));
            found.scrollIntoView({block: 'nearest'});
            return found.getBoundingClientRect().toJSON();
        }"""
        return self.evaluate(function, selector, text)

    def _mouse(self, kind, point, **fields):
        self.call("Input.dispatchMouseEvent", type=kind, x=point[0], y=point[1], **fields)

    def hover(self, point):
        self._mouse("mouseMoved", point)

    def drag(self, start, end, modifiers=0, clicks=1):
        held = {"button": "left", "modifiers": modifiers}
        self._mouse("mousePressed", start, clickCount=clicks, **held)
        if end != start:
            self._mouse("mouseMoved", end, **held)
        self._mouse("mouseReleased", end, clickCount=clicks, **held)

    def click_at(self, point, clicks=1):
        self.drag(point, point, clicks=clicks)

    def click(self, selector, text=""):
        box = self.box(selector, text)
        self.click_at((box["x"] + box["width"] / 2, box["y"] + box["height"] / 2))

    def press(self, key):
        for kind in ("keyDown", "keyUp"):
            self.call("Input.dispatchKeyEvent", type=kind, key=key)

    def enter(self, selector, text):
        self.click(selector)
        self.evaluate("() => document.activeElement.select()")
        self.call("Input.insertText", text=text)
        self.press("Enter")
