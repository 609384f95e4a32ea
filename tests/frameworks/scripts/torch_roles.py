"""usage: torch_roles.py CASE...

Trains each case for three steps, in a phase of its name. It marks two moments with a tensor of
2 GiB, which makes them their steps' peaks: after the second step's forward pass, and after the
third's backward pass. For each it prints what the tensors themselves say is live.
"""

import contextlib
import copy
import gc
import json
import os
import sys
import tempfile

import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

import truepeak

MARK_BYTES = 2 << 30
WIDTH = 512


def blocks_of(tensors):
    """Each storage's block in the pool: its size, by its address."""
    sizes = {
        block["address"]: block["size"]
        for segment in torch.cuda.memory_snapshot()
        for block in segment["blocks"]
    }
    local = (getattr(tensor, "_local_tensor", tensor) for tensor in tensors if tensor is not None)
    addresses = {tensor.untyped_storage().data_ptr() for tensor in local if tensor.is_cuda}
    return {address: sizes[address] for address in addresses if address}


class Truth:
    """Counts by identity, and with saved_tensors_hooks."""

    def __init__(self, modules, optimizer):
        self.modules, self.optimizer = modules, optimizer
        self.saved = []

    @contextlib.contextmanager
    def watching(self):
        def pack(tensor):
            self.saved.append(tensor.detach())
            return self.saved[-1]

        with torch.autograd.graph.saved_tensors_hooks(pack, lambda tensor: tensor):
            yield

    def mark(self, batch=()):
        parameters = [tensor for module in self.modules for tensor in module.parameters()]
        state = [value for own in self.optimizer.state.values() for value in own.values()]
        blocks = {
            "parameters": blocks_of(parameters),
            "buffers": blocks_of(one for module in self.modules for one in module.buffers()),
            "gradients": blocks_of(tensor.grad for tensor in parameters),
            "optimizer_state": blocks_of(filter(torch.is_tensor, state)),
        }
        known = {*blocks["parameters"], *blocks["buffers"], *blocks_of(batch)}
        saved = {at: size for at, size in blocks_of(self.saved).items() if at not in known}
        self.saved.clear()
        torch.empty(MARK_BYTES, dtype=torch.uint8, device="cuda")
        return {
            role: sum(sizes.values()) for role, sizes in (blocks | {"activations": saved}).items()
        }


def report(truth):
    step = truepeak.last_step()
    live = step.roles["cuda0.allocated"]
    print(json.dumps({"step": f"{step.phase}:{step.index}", "true": truth, "live": live}))


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.up, self.down = nn.Linear(WIDTH, 4 * WIDTH), nn.Linear(4 * WIDTH, WIDTH)
        self.norm = nn.BatchNorm1d(WIDTH)

    def forward(self, x):
        return x + self.down(nn.functional.gelu(self.up(self.norm(x))))


class Lora(nn.Module):
    def __init__(self, base):
        super().__init__()
        self.base = base
        self.a = nn.Linear(base.in_features, 8, bias=False)
        self.b = nn.Linear(8, base.out_features, bias=False)

    def forward(self, x):
        return self.base(x) + self.b(self.a(x))


class Model(nn.Module):
    def __init__(self, case):
        super().__init__()
        self.embedding, self.head = nn.Embedding(2000, WIDTH), nn.Linear(WIDTH, 2000)
        self.blocks = nn.ModuleList(Block() for _ in range(3))
        self.checkpoints = case == "checkpoint"
        if case == "tied":
            self.head.weight = self.embedding.weight
        if case in ("frozen", "lora"):
            (self if case == "lora" else self.blocks[0]).requires_grad_(False)
        for block in self.blocks if case == "lora" else ():
            block.up = Lora(block.up)

    def forward(self, tokens):
        x = self.embedding(tokens)
        for block in self.blocks:
            x = checkpoint(block, x, use_reentrant=False) if self.checkpoints else block(x)
        return self.head(x)


def distributed(case, model):
    from torch.distributed.fsdp import fully_shard
    from torch.testing._internal.distributed.fake_pg import FakeStore

    if not torch.distributed.is_initialized():
        torch.distributed.init_process_group("fake", store=FakeStore(), rank=0, world_size=4)
    if case == "ddp":
        from torch.distributed.algorithms.ddp_comm_hooks.debugging_hooks import noop_hook

        wrapped = nn.parallel.DistributedDataParallel(model, init_sync=False)
        # The fake process group gives no result for DDP's own hook.
        wrapped.register_comm_hook(None, noop_hook)
        return wrapped
    mesh = torch.distributed.device_mesh.init_device_mesh("cuda", (4,))
    for module in (*model.blocks, model):
        fully_shard(module, mesh=mesh, reshard_after_forward=True)
    return model


def plain_loop(case):
    model = Model(case).cuda()
    modules = [model, *([copy.deepcopy(model)] if case == "ema" else [])]
    run = distributed(case, model) if case in ("ddp", "fsdp2") else model
    if case == "compiled":
        run = torch.compile(model, backend="aot_eager")
    optimizer = torch.optim.Adam(tensor for tensor in model.parameters() if tensor.requires_grad)
    truth = Truth(modules, optimizer)

    def loss_of(tokens, labels):
        with torch.autocast("cuda", torch.bfloat16, enabled=case == "autocast"):
            loss = nn.functional.cross_entropy(run(tokens), labels)
            if case == "two_passes":
                loss = loss + nn.functional.cross_entropy(run(tokens), labels)
        return loss

    for moment in (None, "forward", "backward"):
        with truepeak.step(case):
            optimizer.zero_grad()
            for is_last in (False, True) if case == "accumulation" else (True,):
                batch = [torch.zeros(2048, dtype=torch.long).cuda() for _ in range(2)]
                is_marked = is_last and moment == "forward"
                with truth.watching() if is_marked else contextlib.nullcontext():
                    loss = loss_of(*batch)
                found = truth.mark(batch) if is_marked else None
                loss.backward()
            found = truth.mark() if moment == "backward" else found
            optimizer.step()
        if found:
            report(found)


def trainer(case):
    from transformers import GPT2Config, GPT2LMHeadModel, Trainer, TrainingArguments

    class Marking(Trainer):
        def compute_loss(self, model, inputs, *args, **kwargs):
            self.truth = Truth([model], self.optimizer)
            with self.truth.watching():
                loss = super().compute_loss(model, inputs, *args, **kwargs)
            self.found = self.truth.mark(inputs.values())
            return loss

    config = GPT2Config(n_layer=3, n_embd=256, n_head=4, vocab_size=4000, n_positions=256)
    data = [{"input_ids": [1] * 256, "labels": [1] * 256}] * 64
    arguments = TrainingArguments(
        tempfile.gettempdir(), max_steps=2, bf16=True, gradient_accumulation_steps=2,
        save_strategy="no",
        gradient_checkpointing=case == "trainer_checkpoint", report_to=[], disable_tqdm=True,
    )  # fmt: skip
    marking = Marking(GPT2LMHeadModel(config), arguments, train_dataset=data)
    with contextlib.redirect_stdout(sys.stderr):
        marking.train()
    report(marking.found)


def lightning(_case):
    import lightning

    class Convnet(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            layers = [nn.Conv2d(3, 32, 3), nn.BatchNorm2d(32), nn.ReLU(), nn.Conv2d(32, 64, 3)]
            self.layers = nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten())

        def training_step(self, batch, index):
            truth = Truth([self], self.trainer.optimizers[0])
            with truth.watching():
                loss = nn.functional.cross_entropy(self.layers(batch[0]), batch[1])
            self.found = truth.mark(batch)
            return loss

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), momentum=0.9)

    data = torch.utils.data.TensorDataset(torch.zeros(96, 3, 64, 64), torch.zeros(96).long())
    model = Convnet()
    lightning.Trainer(accelerator="cuda", max_epochs=1, barebones=True).fit(
        model, torch.utils.data.DataLoader(data, 32)
    )
    report(model.found)


os.environ["USE_HUB_KERNELS"] = "0"
for name in sys.argv[1:]:
    {"trainer": trainer, "lightning": lightning}.get(name.partition("_")[0], plain_loop)(name)
    torch.compiler.reset()
    gc.collect()
