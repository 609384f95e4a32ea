"""Running processes for `serve` and `watch` to follow, and ways to read the result."""

import fcntl
import struct
import time
from pathlib import Path

from trace_files import Trace

from harness import MIB
from prometheus import eventually

BOOT = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
SLAB = 1 << 40
SECOND_NS = 10**9


def peaks_of(page, **labels):
    samples = page.find("peak_bytes", scope="", **labels)
    return {sample.labels["series"]: sample.value for sample in samples}


def caught_up(exporter):
    """The first page that has all that the only running process has done by now."""
    start = time.monotonic()

    def read():
        before = time.monotonic()
        page = exporter.scrape()
        lags = [before - sample.value for sample in page.find("process_lag_seconds")]
        return page if lags and min(lags) > start and page.find("process_running") else None

    return eventually(read, bool)


def in_scope(scope):
    """The stack of a block in that scope, by ledger/model/stack_id.h."""
    return (1 << 31) + (scope - 1) * (1 << 21)


class RunningTrace(Trace):
    """A planted process of this machine that began `age_s` ago, and runs until it is closed.

    Its events reach the file at `publish`.
    """

    def __init__(self, folder, pid=100, *, age_s=1, **fields):
        start_ns = max(time.monotonic_ns() - age_s * SECOND_NS, 1)
        super().__init__(pid, boot_id=BOOT, start_ns=start_ns, **fields)
        folder.mkdir(exist_ok=True)
        self.path = folder / f"node1-{pid}-0.trace"
        self._written_frames = 1
        self.append(self.frames[0].encode())
        self._lock = self.path.with_suffix(".buffers").open("wb")
        fcntl.flock(self._lock, fcntl.LOCK_EX)
        header = struct.pack("<8sIIQ", b"\x89TPKBUF\n", 1, 0, self.process.trace_id)
        self._lock.write(header.ljust(4096, b"\0"))
        self._lock.flush()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._lock.close()

    def now(self, offset_s=0):
        """The next events are of the present."""
        return self.at(time.monotonic_ns() + offset_s * SECOND_NS).sample(4096)

    def unwritten(self):
        """The bytes that `publish` would have written."""
        frames = self.flush().frames[self._written_frames :]
        self._written_frames = len(self.frames)
        return b"".join(frame.encode() for frame in frames)

    def append(self, data):
        with self.path.open("ab") as file:
            file.write(data)

    def publish(self):
        self.append(self.unwritten())

    def exit(self, **fields):
        self.finish(**fields).publish()
        self.path.with_suffix(".buffers").unlink()

    def slab(self, size_bytes):
        self.event(cuda_device={"ordinal": 0, "uuid": "GPU-1"})
        return self.event(cuda_allocate={"address": SLAB, "size_bytes": size_bytes})

    def tensor(self, at_mib, size_bytes, stack=0):
        block = {"address": SLAB + at_mib * MIB, "size_bytes": size_bytes}
        return self.event(stack, pool_allocate={"pool": 1, "place": "ON_DEVICE", **block})

    def free_tensor(self, at_mib):
        return self.event(pool_free={"pool": 1, "address": SLAB + at_mib * MIB})

    def two_models(self):
        """In a pool of 1000 MiB: "a" has 100 and 30 more in "a/cache", "b" 200, and none 5."""
        self.event(scope={"id": 1, "name": "a"}).event(scope={"id": 2, "name": "b"})
        self.event(scope={"id": 3, "parent": 1, "name": "cache"})
        self.slab(1000 * MIB).tensor(0, 100 * MIB, in_scope(1)).tensor(100, 200 * MIB, in_scope(2))
        return self.tensor(300, 30 * MIB, in_scope(3)).tensor(330, 5 * MIB)
