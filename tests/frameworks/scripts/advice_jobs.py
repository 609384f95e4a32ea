"""Three kinds of training job, each of which can follow any piece of truepeak's advice.

The argument is a JSON list of [job, {id of a change: its number}, the card's bytes]. Each runs in a
forked process, and prints a line of JSON with PyTorch's own peak and whether it finished.
"""

import contextlib
import functools
import json
import logging
import os
import sys
import tempfile
import traceback
import warnings

import lightning
import torch
from torch import nn
from torch.distributed.fsdp import fully_shard
from torch.nn.functional import cross_entropy, relu, scaled_dot_product_attention
from torch.testing._internal.distributed.fake_pg import FakeStore
from torch.utils.checkpoint import checkpoint, checkpoint_sequential
from transformers import GPT2Config, GPT2LMHeadModel, Trainer, TrainingArguments

STEPS = 3


def shard(model, layers, changes):
    """As rank 0 of a job whose other ranks are make-believe."""
    if ranks := changes.get("shard"):
        torch.distributed.init_process_group("fake", rank=0, world_size=ranks, store=FakeStore())
        mesh = torch.distributed.init_device_mesh("cuda", (ranks,))
        for module in [*layers, model]:
            fully_shard(module, mesh=mesh)


def run_layers(layers, hidden, changes):
    for layer in layers:
        if "checkpoint_activations" in changes:
            hidden = checkpoint(layer, hidden, use_reentrant=False)
        else:
            hidden = layer(hidden)
    return hidden


def loss_in_chunks(head, hidden, labels, count):
    def of_chunk(hidden, labels):
        return cross_entropy(head(hidden).float(), labels, reduction="sum")

    chunks = zip(hidden.flatten(0, 1).chunk(count), labels.flatten().chunk(count), strict=True)
    return sum(checkpoint(of_chunk, *each, use_reentrant=False) for each in chunks) / labels.numel()


class ChunkingGPT2(GPT2LMHeadModel):
    def forward(self, input_ids, labels):
        hidden = self.transformer(input_ids).last_hidden_state
        return {"loss": loss_in_chunks(self.lm_head, hidden, labels, self.chunk_count)}


def trainer_job(changes, *, batch, width, lengths, evaluation_batch=0):
    """`lengths` has the length of each step's sequences."""
    config = GPT2Config(n_layer=4, n_embd=width, n_head=4, vocab_size=12000, n_positions=512)
    with torch.device("cuda"):
        model = (ChunkingGPT2 if "chunk_loss" in changes else GPT2LMHeadModel)(config)
    model.chunk_count = changes.get("chunk_loss")
    shard(model, model.transformer.h, changes)
    parts = changes.get("split_batch", 1)
    rows = [{"input_ids": [1] * n, "labels": [1] * n} for n in lengths for _ in range(batch)]
    arguments = TrainingArguments(
        tempfile.gettempdir(),
        per_device_train_batch_size=batch // parts,
        gradient_accumulation_steps=parts,
        per_device_eval_batch_size=changes.get("split_evaluation", evaluation_batch or 1),
        gradient_checkpointing="checkpoint_activations" in changes,
        optim="adamw_torch_fused" if "fuse_optimizer" in changes else "adamw_torch",
        train_sampling_strategy="sequential",
        max_steps=len(lengths),
        bf16=True,
        save_strategy="no",
        report_to=[],
        disable_tqdm=True,
    )
    trainer = Trainer(model, arguments, train_dataset=rows)
    trainer.train()
    if evaluation_batch:
        trainer.evaluate(rows[:1] * 2 * evaluation_batch)


class Residual(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.conv1, self.conv2 = (nn.Conv2d(width, width, 3, padding=1) for _ in range(2))
        self.norm1, self.norm2 = (nn.BatchNorm2d(width) for _ in range(2))

    def forward(self, images):
        return relu(images + self.norm2(self.conv2(relu(self.norm1(self.conv1(images))))))


class ConvNet(nn.Module):
    def __init__(self, changes, width):
        super().__init__()
        self.changes = changes
        self.stem = nn.Conv2d(3, width, 4, stride=4)
        self.blocks = nn.ModuleList(Residual(width) for _ in range(6))
        self.head = nn.Linear(width, 100)

    def forward(self, images):
        return self.head(run_layers(self.blocks, self.stem(images), self.changes).mean((2, 3)))


class FlatNet(nn.Module):
    def __init__(self, changes, width):
        super().__init__()
        self.segments = changes.get("checkpoint_activations")
        self.blocks = nn.Sequential(nn.Conv2d(3, width, 4, stride=4))
        for _ in range(8):
            self.blocks.extend(
                [nn.BatchNorm2d(width), nn.ReLU(), nn.Conv2d(width, width, 3, padding=1)]
            )

    def forward(self, images):
        if self.segments:
            features = checkpoint_sequential(
                self.blocks, self.segments, images, use_reentrant=False
            )
        else:
            features = self.blocks(images)
        return features.mean((2, 3))


class Classifier(lightning.LightningModule):
    def __init__(self, changes, net):
        super().__init__()
        self.changes = changes
        self.net = net

    def on_train_batch_start(self, batch, index):
        if "free_gradients" in self.changes and index % self.trainer.accumulate_grad_batches == 0:
            self.zero_grad()

    def training_step(self, batch):
        return cross_entropy(self.net(batch[0]), batch[1])

    def configure_optimizers(self):
        return torch.optim.AdamW(self.parameters(), fused="fuse_optimizer" in self.changes or None)


def lightning_job(changes, *, batch, width, net=ConvNet):
    with torch.device("cuda"):
        model = Classifier(changes, net(changes, width))
    shard(model.net, model.net.blocks, changes)
    parts = changes.get("split_batch", 1)
    size = batch // parts
    batches = [(torch.empty(size, 3, 96, 96), torch.zeros(size, dtype=torch.long))] * STEPS * parts
    trainer = lightning.Trainer(
        accelerator="cuda", devices=1, max_epochs=1, accumulate_grad_batches=parts, barebones=True
    )
    trainer.fit(model, torch.utils.data.DataLoader(batches, batch_size=None))


class Block(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.norm1, self.norm2 = nn.LayerNorm(width), nn.LayerNorm(width)
        self.qkv, self.out = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.mlp = nn.Sequential(
            nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        )

    def forward(self, hidden):
        heads = self.qkv(self.norm1(hidden)).unflatten(-1, (3, 4, -1)).permute(2, 0, 3, 1, 4)
        attended = scaled_dot_product_attention(*heads, is_causal=True)
        hidden = hidden + self.out(attended.transpose(1, 2).flatten(2))
        return hidden + self.mlp(self.norm2(hidden))


class LanguageModel(nn.Module):
    def __init__(self, changes, width, vocabulary, features):
        super().__init__()
        self.changes, self.features = changes, features
        self.embed = nn.Embedding(vocabulary, width)
        self.blocks = nn.ModuleList(Block(width) for _ in range(4))
        self.head = nn.Linear(width, vocabulary)

    def forward(self, tokens):
        hidden = run_layers(self.blocks, self.embed(tokens), self.changes)
        features = hidden.detach().repeat(1, 1, self.features)
        if self.training and (count := self.changes.get("chunk_loss")):
            return loss_in_chunks(self.head, hidden, tokens, count), features
        return self.head(hidden), features


def plain_job(changes, *, batch, width, vocabulary, features=0, evaluation_batch=0, frozen=False):
    """It has two common faults: old outputs and old gradients live through the forward pass."""
    with torch.device("cuda"):
        model = LanguageModel(changes, width, vocabulary, features)
    for weight in model.parameters():
        weight.requires_grad_(not frozen or weight.dim() == 1)
    shard(model, model.blocks, changes)
    optimizer = torch.optim.Adam(model.parameters(), fused="fuse_optimizer" in changes or None)
    parts = changes.get("split_batch", 1)
    for _ in range(STEPS):
        if "free_gradients" in changes:
            optimizer.zero_grad()
        for part in range(parts):
            tokens = torch.zeros(batch // parts, 256, dtype=torch.long, device="cuda")
            outputs = model(tokens)
            loss = outputs[0]
            if "chunk_loss" not in changes:
                loss = cross_entropy(outputs[0].flatten(0, 1), tokens.flatten())
            if part == 0:
                optimizer.zero_grad()
            loss.backward()
            if "free_outputs" in changes:
                del outputs, loss
        optimizer.step()
    outputs = loss = None
    model.eval()
    size = changes.get("split_evaluation", evaluation_batch)
    with torch.no_grad() if "no_grad" in changes else contextlib.nullcontext():
        for _ in range(2 if size else 0):
            model(torch.zeros(size, 256, dtype=torch.long, device="cuda"))[0].argmax(-1)


def fragmented_job(changes, **sizes):
    """A few small tensors keep a large slab alive, whose gaps are too small for the logits."""
    torch.empty(1000 << 20, dtype=torch.uint8, device="cuda")
    pieces = [torch.empty(mib << 20, dtype=torch.uint8, device="cuda") for mib in [98, 2] * 10]
    del pieces[::2]
    plain_job(changes, **sizes)


def leaking_job(changes):
    model = nn.Sequential(*(nn.Linear(512, 512, device="cuda") for _ in range(8)))
    optimizer, kept = torch.optim.SGD(model.parameters()), []
    while True:
        model(torch.empty(16384, 512, device="cuda")).sum().backward()
        kept.append(torch.empty(20 << 20, dtype=torch.uint8, device="cuda"))
        optimizer.step()


def following(made, job):
    """The job as it is once these changes have been made. A further split divides it again."""

    def run(changes):
        parts = made.get("split_batch", 1) * changes.get("split_batch", 1)
        JOBS[job](made | changes | {"split_batch": parts})

    return run


TUNED = {"checkpoint_activations": 1, "chunk_loss": 8, "fuse_optimizer": 1, "shard": 2}
job = functools.partial
JOBS = {
    "trainer": job(trainer_job, batch=8, width=256, lengths=[256] * STEPS),
    "trainer, wide": job(trainer_job, batch=1, width=768, lengths=[128] * STEPS),
    "trainer, longer batch": job(trainer_job, batch=8, width=256, lengths=[200, 180, 400]),
    "trainer, evaluating": job(
        trainer_job, batch=2, width=256, lengths=[256] * STEPS, evaluation_batch=16
    ),
    "trainer, accumulating": following({"split_batch": 2, "checkpoint_activations": 1}, "trainer"),
    "lightning": job(lightning_job, batch=32, width=384),
    "lightning, accumulating": following({"split_batch": 2}, "lightning"),
    "lightning, wide": job(lightning_job, batch=2, width=512),
    "lightning, flat": job(lightning_job, batch=32, width=256, net=FlatNet),
    "plain": job(plain_job, batch=8, width=512, vocabulary=16000),
    "plain, tuned": following(TUNED | {"free_outputs": 1, "free_gradients": 1}, "plain"),
    "plain, wide": job(plain_job, batch=2, width=1024, vocabulary=4000),
    "plain, wide and tidy": following({"free_gradients": 1}, "plain, wide"),
    "plain, evaluating": job(plain_job, batch=8, width=512, vocabulary=1000, evaluation_batch=24),
    "plain, features": job(plain_job, batch=8, width=512, vocabulary=1000, features=64),
    "plain, frozen": job(plain_job, batch=4, width=1024, vocabulary=32000, frozen=True),
    "plain, frozen and tidy": following({"free_outputs": 1}, "plain, frozen"),
    "leaking": leaking_job,
    "plain, fragmented": job(fragmented_job, batch=8, width=512, vocabulary=16000),
}


def run(name, changes, card_bytes):
    os.environ["CUDASIM_DEVICE_BYTES"] = str(card_bytes)
    if "expandable_segments" in changes:
        torch._C._accelerator_setAllocatorSettings("expandable_segments:True")
    finished = False
    with contextlib.redirect_stdout(sys.stderr), contextlib.suppress(torch.OutOfMemoryError):
        JOBS[name](changes)
        finished = True
    peak_bytes = torch.cuda.max_memory_allocated()
    print(json.dumps({"pid": os.getpid(), "peak": peak_bytes, "finished": finished}), flush=True)


warnings.simplefilter("ignore")
logging.disable(logging.WARNING)
torch.set_num_threads(1)
for case in json.loads(sys.argv[1]):
    if pid := os.fork():
        assert os.waitpid(pid, 0)[1] == 0, case
        continue
    try:
        run(*case)
    except Exception:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)
