"""Planted runs for the HTML report's tests and its benchmark."""

import random

from trace_files import BACKWARD_LABEL, Trace, layer_label, python_frame, scope_label

from harness import KIB, MIB

MS = 1_000_000
TORCH = "/venv/lib/python3.11/site-packages/torch/nn/modules/module.py"
MAIN = python_frame("/job/train.py", 40, "main")
CALL = python_frame(TORCH, 1500, "Module._call_impl")
FORWARD = (
    MAIN,
    CALL,
    layer_label("blocks.0.attn"),
    python_frame("/job/model.py", 88, "Attention.forward"),
)


def gpu_training(pid=100, spike_mib=900, **fields):
    """One second on a device, where a pool has 2048 MiB and the driver 100 MiB more.

    cuda0.used in MiB: 300 live all along (200 of weights, and the driver's 100). Train steps 0 to
    4 take 100 ms each from 300 ms on, and add 400 of activations; step 3 adds the spike to those.
    A validation step from 850 to 950 ms adds 150. The heap holds 50, and 10 more in each step.
    """
    trace = Trace(pid, resident=64 * MIB, start_ns=1000 * MS, **fields)
    pool_at = 1 << 40

    def at(time_ms):
        return trace.at((1000 + time_ms) * MS)

    def tensor(time_ms, slot, size_mib, *frames):
        block = {"address": pool_at + slot * 512 * MIB, "size_bytes": size_mib * MIB}
        stack = trace.stack(*frames)
        at(time_ms).event(stack, pool_allocate={"pool": 1, "place": "ON_DEVICE", **block})

    def release(time_ms, slot):
        at(time_ms).event(pool_free={"pool": 1, "address": pool_at + slot * 512 * MIB})

    at(50).allocate(0x100, 50 * MIB, trace.stack(MAIN, python_frame("/job/data.py", 7, "load")))
    workspace = trace.stack(MAIN, python_frame("/job/kernels.py", 5, "workspace"))
    at(100).event(workspace, cuda_allocate={"address": 1 << 41, "size_bytes": 100 * MIB})
    at(150).event(cuda_allocate={"address": pool_at, "size_bytes": 2048 * MIB})
    tensor(200, 0, 200, MAIN, python_frame("/job/model.py", 12, "build"))
    for index in range(5):
        start_ms = 300 + 100 * index
        at(start_ms).begin().spike(10 * MIB)
        tensor(start_ms + 20, 1, 400, scope_label("student"), *FORWARD)
        if index == 3:
            tensor(start_ms + 50, 2, spike_mib, scope_label("student"), *FORWARD, BACKWARD_LABEL)
            release(start_ms + 51, 2)
        release(start_ms + 80, 1)
        at(start_ms + 99).end()
    at(850).begin("validation").spike(10 * MIB)
    tensor(880, 1, 150, *FORWARD)
    release(900, 1)
    at(950).end()
    return trace.finish(time_ns=2000 * MS)


POOL_AT = 1 << 40


class LabelledJob:
    """Plants a pool's blocks with their roles, on a card of 1 GiB. Sizes and places are in MiB."""

    def __init__(self, pid=100, **fields):
        self.trace = Trace(pid, start_ns=1000 * MS, **fields)
        self.trace.event(device_sample={"total_bytes": 1024 * MIB})

    def at(self, time_ms):
        return self.trace.at(round((1000 + time_ms) * MS))

    def slab(self, place, size):
        self.trace.event(cuda_allocate={"address": POOL_AT + place * MIB, "size_bytes": size * MIB})

    def tensor(self, place, size, role, stack):
        address = POOL_AT + place * MIB
        block = {"address": address, "size_bytes": round(size * MIB)}
        self.trace.event(stack, pool_allocate={"pool": 1, "place": "ON_DEVICE", **block})
        self.trace.event(block_role={"address": address, "role": role})

    def release(self, place, **fields):
        self.trace.event(pool_free={"pool": 1, "address": POOL_AT + place * MIB, **fields})

    def line(self, number, function, *labels):
        return self.trace.stack(MAIN, *labels, python_frame("/job/model.py", number, function))


def labelled_training(fails=False):
    """One second, with slabs of 600 and 300 MiB. Of those, 100 hold parameters from 100 ms on.

    Steps 0 and 1 take 400 ms each from 200 ms on. From a step's start, five layers make 40 MiB of
    activations each, at 50, 70, ... 130 ms; gradients of 100 come at 200 ms; the activations go at
    250 ms, and the gradients at 350 ms. With `fails`, step 1 asks for 250 MiB at 220 ms, when 500
    are free in pieces of 100, 200 and 200.
    """
    job = LabelledJob()
    job.at(50)
    job.slab(0, 600)
    job.slab(1000, 300)
    job.at(100)
    job.tensor(0, 100, "PARAMETERS", job.line(12, "build"))
    for index in range(2):
        start_ms = 200 + 400 * index
        job.at(start_ms).begin().event(batch={"shapes": f"x {8 << index}x256"})
        for layer in range(5):
            stack = job.line(88, "Block.forward", CALL, layer_label(f"blocks.{layer}"))
            job.at(start_ms + 50 + 20 * layer)
            job.tensor(200 + 40 * layer, 40, "ACTIVATIONS", stack)
        job.at(start_ms + 200)
        job.tensor(1000, 100, "GRADIENTS", job.line(30, "backward"))
        if fails and index == 1:
            refusal = {"pool": 1, "place": "ON_DEVICE", "size_bytes": 250 * MIB}
            job.at(start_ms + 220).event(job.line(95, "loss"), pool_failure=refusal)
            return job.trace.finish(code=1, time_ns=2000 * MS)
        job.at(start_ms + 250)
        for layer in range(5):
            job.release(200 + 40 * layer)
        job.at(start_ms + 350)
        job.release(1000)
        job.at(start_ms + 399).end()
    return job.trace.finish(time_ns=2000 * MS)


def long_gpu_training(steps, spike_step, pid=100, **fields):
    """Like long_training, but on a card, with roles and a batch whose length varies."""
    job = LabelledJob(pid, **fields)
    chance = random.Random(pid)
    layers = [job.line(88, "Block.forward", layer_label(f"blocks.{n}")) for n in range(20)]
    backward, spike = job.line(30, "backward"), job.line(9, "confusion_matrix")
    job.slab(0, 1000)
    job.tensor(0, 100, "PARAMETERS", job.line(12, "build"))
    for index in range(steps):
        start_ms, length = (index + 1) * 100, chance.randrange(128, 512)
        job.at(start_ms + chance.random()).begin().event(batch={"shapes": f"x 8x{length}"})
        job.trace.free(0x200).allocate(0x200, chance.randrange(KIB, MIB))
        job.at(start_ms + chance.uniform(20, 40))
        job.tensor(100, length / 2, "ACTIVATIONS", chance.choice(layers))
        job.at(start_ms + chance.uniform(45, 60))
        if index == spike_step:
            job.tensor(400, 600, "TEMPORARIES", spike)
        else:
            job.tensor(400, 100, "GRADIENTS", backward)
        job.release(100)
        job.at(start_ms + chance.uniform(65, 75))
        job.release(400)
        job.at(start_ms + chance.uniform(80, 99)).end()
        if index % 500 == 0:
            job.trace.flush()
    return job.trace.finish()


def long_training(steps, spike_step, spike_mib=900, pid=100, callers=20, **fields):
    """Steps of about 100 ms whose times and sizes never repeat, so that they pack badly.

    The heap is from 100 to 101 MiB between steps, and up to 300 MiB within them. In one step, the
    spike is all that comes on top of the first 100 MiB.
    """
    trace = Trace(pid, **fields)
    chance = random.Random(pid)
    stacks = [
        trace.stack(MAIN, python_frame("/job/model.py", 100 + line, "forward"))
        for line in range(callers)
    ]
    spike_stack = trace.stack(MAIN, python_frame("/job/metrics.py", 9, "confusion_matrix"))
    trace.allocate(0x100, 100 * MIB, trace.stack(MAIN))
    for index in range(steps):
        start_ns = (index + 1) * 100 * MS
        trace.at(start_ns + chance.randrange(MS)).begin().free(0x200).at(start_ns + 40 * MS)
        if index == spike_step:
            trace.spike(spike_mib * MIB, spike_stack)
        else:
            trace.spike(chance.randrange(150 * MIB, 200 * MIB), chance.choice(stacks))
        trace.allocate(0x200, chance.randrange(KIB, MIB))
        trace.at(start_ns + chance.randrange(80 * MS, 99 * MS)).end()
        if index % 500 == 0:
            trace.flush()
    return trace.finish()
