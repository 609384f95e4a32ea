"""Planted jobs whose blocks have roles, with the stacks of a trainer that no tool knows by name."""

from trace_files import BACKWARD_LABEL, Trace, layer_label, native_frame, python_frame

from harness import MIB

SLAB = 1 << 32


def library(path, function):
    return python_frame(f"/env/site-packages/{path}", 1, function)


def own(number, function="main"):
    return python_frame("/job/train.py", number, function)


TRAINER = (own(9), library("coach/loop.py", "Coach.teach"))
MODEL = (*TRAINER, layer_label("Gpt"), library("zoo/gpt.py", "Gpt.forward"))
LOSS = (*MODEL, library("torch/nn/functional.py", "cross_entropy"))
ADAM = (
    *TRAINER,
    library("torch/optim/optimizer.py", "Optimizer.profile_hook_step.<locals>.wrapper"),
    library("torch/optim/adam.py", "Adam.step"),
    library("torch/optim/adam.py", "Adam._init_group"),
)
LOSS_BACKWARD = (*LOSS, BACKWARD_LABEL)
NCCL = (own(3), native_frame("/env/lib/libnccl.so.2", 0x10))


def layer(path, of_class, file="zoo/gpt.py"):
    return (*MODEL, layer_label(path), library(file, f"{of_class}.forward"))


class Job(Trace):
    """A process with one slab of 1 GiB on a card of 2 GiB."""

    def __init__(self, **process):
        super().__init__(**process)
        self._end = SLAB
        self.event(device_sample={"total_bytes": 2048 * MIB})
        self.event(cuda_allocate={"address": SLAB, "size_bytes": 1024 * MIB})

    def tensor(self, size_mib, frames, role=None):
        """Returns the block's address."""
        address, self._end = self._end, self._end + size_mib * MIB
        block = {"pool": 1, "address": address, "size_bytes": size_mib * MIB, "place": "ON_DEVICE"}
        self.event(self.stack(*frames), pool_allocate=block)
        if role:
            self.event(block_role={"address": address, "role": role})
        return address

    def release(self, addresses):
        for address in addresses:
            self.event(pool_free={"pool": 1, "address": address})
        self._end = min(addresses)


def training(*, act_mib=10, lengths=(64, 64, 64), fails=False):
    """Keeps 40 MiB of parameters and 80 of optimizer state. Step N begins at N + 1 seconds.

    Each step has four layers of `act_mib`, 5 MiB in `head`, and in the loss 1 MiB for every two of
    its length, once in the forward pass and once in the backward pass, at N + 1.5 seconds.
    """
    job = Job()
    job.tensor(40, [own(2)], "PARAMETERS")
    job.tensor(80, ADAM, "OPTIMIZER_STATE")
    for step, length in enumerate(lengths, 1):
        job.at(step * 10**9).begin().event(batch={"shapes": f"ids 8x{length}"})
        live = [job.tensor(act_mib, layer(f"h.{n}.act", "Gelu"), "ACTIVATIONS") for n in range(4)]
        live.append(job.tensor(5, layer("head", "Linear"), "ACTIVATIONS"))
        live.append(job.tensor(length // 2, LOSS, "ACTIVATIONS"))
        live.append(job.at(step * 10**9 + 5 * 10**8).tensor(length // 2, LOSS_BACKWARD))
        if fails and step == len(lengths):
            job.event(job.stack(*LOSS_BACKWARD), pool_failure={"pool": 1, "size_bytes": 1536 * MIB})
            return job.finish(code=1)
        job.at(step * 10**9 + 8 * 10**8).release(live)
        job.end()
    return job.finish()
