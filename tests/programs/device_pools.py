"""usage: device_pools.py sleep SEED | graphs TORCH | constructor TORCH PLUGIN

Pools on the simulated driver, without a framework. TORCH is a stand-in for PyTorch's libc10_cuda.
"""

import ctypes
import json
import os
import random
import sys
import threading
from ctypes import byref, c_int, c_size_t, c_uint64, c_void_p

import truepeak

MIB = 1 << 20
GRANULE = 2 * MIB
DRIVER, RECORDER = ctypes.CDLL("libcuda.so.1"), ctypes.CDLL(None)


def call(name, *arguments):
    assert getattr(DRIVER, name)(*arguments) == 0, name


def made_by(name, *arguments):
    result = c_uint64()
    call(name, byref(result), *arguments)
    return result


class SleepingPool:
    """Tensors over 16 granules, which are unmapped and mapped anew under them at random."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.base = made_by("cuMemAddressReserve", *map(c_size_t, (16 * GRANULE, 0, 0, 0))).value
        self.mapped, self.tensors = set(), {}
        for granule in range(16):
            self.toggle(granule)
        self.report("alloc", 0, 32)
        self.report("free", 0)

    def report(self, what, first_mib, *size_mib):
        sizes = (c_size_t(size * MIB) for size in size_mib)
        function = getattr(RECORDER, f"truepeak_pool_{what}")
        function(c_void_p(1), c_void_p(self.base + first_mib * MIB), *sizes)

    def toggle(self, granule):
        where = c_uint64(self.base + granule * GRANULE), c_size_t(GRANULE)
        if granule in self.mapped:
            call("cuMemUnmap", *where)
        else:
            pinned_on_device_0 = (c_int * 8)(1, 0, 1, 0)
            handle = made_by("cuMemCreate", c_size_t(GRANULE), pinned_on_device_0, c_uint64(0))
            call("cuMemMap", *where, c_size_t(0), handle, c_uint64(0))
            call("cuMemRelease", handle)
        self.mapped ^= {granule}

    def act(self):
        first = self.random.randrange(32)
        wanted = set(range(first, min(32, first + self.random.randint(1, 7))))
        if self.random.random() < 0.4:
            self.toggle(first // 2)
        elif in_the_way := [start for start, held in self.tensors.items() if held & wanted]:
            del self.tensors[in_the_way[0]]
            self.report("free", in_the_way[0])
        else:
            self.tensors[first] = wanted
            self.report("alloc", first, len(wanted))

    def levels(self):
        used = sum(mib // 2 in self.mapped for held in self.tensors.values() for mib in held)
        return {"cuda0.used": used * MIB, "cuda0.reserved": len(self.mapped) * GRANULE}


def sleep(seed):
    pool = SleepingPool(seed)
    for _ in range(40):
        levels = [pool.levels()]
        with truepeak.step():
            for _ in range(15):
                pool.act()
                levels.append(pool.levels())
        live = truepeak.last_step().memory
        for series in levels[0]:
            curve = [level[series] for level in levels]
            true = {"start": curve[0], "peak": max(curve), "end": curve[-1]}
            print(json.dumps({"series": series, "true": true, "live": vars(live[series])}))


def graphs(torch_path):
    torch = ctypes.CDLL(torch_path)
    slab = made_by("cuMemAlloc_v2", c_size_t(64 * MIB)).value
    stream, inner_stream = made_by("cuStreamCreate", 0), made_by("cuStreamCreate", 0)

    def temporary(on, size_mib):
        torch.UseStream(on)
        for sign in (1, -1):
            torch.Report(c_void_p(slab), ctypes.c_int64(sign * size_mib * MIB))

    def capture(work):
        graph = c_uint64()
        call("cuStreamBeginCapture_v2", stream, 0)
        work()
        call("cuStreamEndCapture", stream, byref(graph))
        return graph

    def replay(phase, graph):
        executable = made_by("cuGraphInstantiateWithFlags", graph, c_uint64(0))
        call("cuGraphDestroy", graph)
        with truepeak.step(phase), truepeak.scope(phase):
            call("cuGraphLaunch", executable, stream)
        call("cuGraphExecDestroy", executable)

    def reported_temporary():
        RECORDER.truepeak_pool_alloc(c_void_p(1), c_void_p(slab), c_size_t(3 * MIB))
        RECORDER.truepeak_pool_free(c_void_p(1), c_void_p(slab))

    def with_a_body():
        body = made_by("cuGraphCreate", 0)
        call("cuStreamBeginCaptureToGraph", inner_stream, body, None, None, c_size_t(0), 0)
        temporary(inner_stream, 7)
        call("cuStreamEndCapture", inner_stream, byref(body))

    original, parent = capture(lambda: temporary(stream, 5)), made_by("cuGraphCreate", 0)
    made_by("cuGraphAddChildGraphNode", parent, None, c_size_t(0), original)
    clone = made_by("cuGraphClone", original)
    replay("original", original)
    replay("clone", clone)
    replay("parent", parent)
    replay("body", capture(with_a_body))
    replay("other_stream", capture(lambda: temporary(inner_stream, 9)))
    replay("reported", capture(reported_temporary))
    replay("empty", made_by("cuGraphCreate", 0))


def constructor(torch_path, plugin_path):
    """Another thread has the loader's lock until the first tensor has been made."""
    torch, load = ctypes.CDLL(torch_path), RECORDER.dlopen
    allocate, report, block = DRIVER.cuMemAlloc_v2, torch.Report, c_uint64()
    (entered, announce), (proceed, allow) = os.pipe(), os.pipe()
    os.environ["PIPES"] = f"{announce} {proceed}"
    loader = threading.Thread(target=load, args=(plugin_path.encode(), os.RTLD_NOW))
    loader.start()
    os.read(entered, 1)
    allocate(byref(block), c_size_t(MIB))
    report(block, ctypes.c_int64(MIB))
    os.write(allow, b"x")
    loader.join()


call("cuInit", 0)
call("cuCtxSetCurrent", made_by("cuDevicePrimaryCtxRetain", 0))
globals()[sys.argv[1]](*sys.argv[2:])
