"""Each batch is a number: the MiB of the spike that its step makes. See cases.py for the usage."""

import contextlib
import hashlib
import pickle
import sys
from pathlib import Path
from types import SimpleNamespace

import cases
import lightning.pytorch as pl
import pytorch_lightning
import torch
from cases import case


class Steps:
    def __init__(self, batch_size=1):
        super().__init__()
        self.layer = torch.nn.Linear(4, 4)
        self.batch_size = batch_size

    def forward(self, mib):
        cases.spike(mib, self.device)
        return self.layer(torch.ones(2, 4, device=self.device)).sum()

    def training_step(self, batch):
        return self(batch)

    def validation_step(self, batch, batch_idx, dataloader_idx=0):
        self(batch)

    test_step = validation_step

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters())


class Model(Steps, pl.LightningModule):
    pass


class OldModel(Steps, pytorch_lightning.LightningModule):
    pass


class Rows(pl.loggers.Logger):
    name, version = "rows", 0

    def __init__(self):
        super().__init__()
        self.series = {}

    def log_hyperparams(self, params):
        pass

    def log_metrics(self, metrics, step):
        for name, value in metrics.items():
            self.series.setdefault(name, []).append([step, value])


def loader(*batches):
    return torch.utils.data.DataLoader(batches, batch_size=None)


def make_trainer(package=pl, **options):
    quiet = dict.fromkeys(
        ("logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"), False
    )
    usual = {"accelerator": "cpu", "max_epochs": 1, "num_sanity_val_steps": 0}
    return package.Trainer(**quiet | usual | options)


def monitored_trainer(*callbacks, **options):
    from truepeak.callbacks.lightning import MemoryMonitor

    usual = {"logger": Rows(), "log_every_n_steps": 1}
    return make_trainer(callbacks=[*callbacks, MemoryMonitor()], **usual | options)


def run_every_phase(trainer, model):
    trainer.fit(model, loader(8, 16), loader(24, 32))
    trainer.validate(model, loader(40), verbose=False)
    trainer.test(model, [loader(48), loader(56)], verbose=False)
    trainer.predict(model, loader(64))


@case(twin=[0])
def phases():
    trainer = make_trainer(max_epochs=2, num_sanity_val_steps=1, enable_model_summary=True)
    pickled = pickle.dumps(trainer.callbacks)
    run_every_phase(trainer, Model())
    trainer.save_checkpoint("last.ckpt")
    return {
        "callbacks": [pickled.hex(), [type(each).__name__ for each in trainer.callbacks]],
        "checkpoint": hashlib.sha256(Path("last.ckpt").read_bytes()).hexdigest(),
        "modules": cases.foreign_modules(),
    }


@case()
def old_name():
    run_every_phase(
        make_trainer(pytorch_lightning, max_epochs=2, num_sanity_val_steps=1), OldModel()
    )


@case()
def images_and_labels():
    class Classifier(Model):
        def training_step(self, batch):
            return self.layer(batch[0]).sum()

    make_trainer().fit(Classifier(), loader([torch.ones(3, 4), torch.ones(3)]))


@case()
def accumulation():
    make_trainer(accumulate_grad_batches=2).fit(Model(), loader(8, 16, 24))


class TwoOptimizers(Model):
    automatic_optimization = False

    def training_step(self, batch):
        for optimizer in self.optimizers():
            self.manual_backward(self(batch))
            optimizer.step()

    def configure_optimizers(self):
        return [torch.optim.SGD([each]) for each in self.parameters()]


@case()
def two_optimizers():
    make_trainer().fit(TwoOptimizers(), loader(8, 16, 24))


@case()
def overflows():
    class Overflowing(Model):
        def training_step(self, batch):
            return self(batch) * (torch.inf if batch == 16 else 1)

    scaler = torch.amp.GradScaler("cpu", init_scale=4)
    precision = pl.plugins.MixedPrecision("16-mixed", "cpu", scaler)
    make_trainer(plugins=precision).fit(Overflowing(), loader(8, 16, 24))
    return scaler.get_scale()


@case(twin=[0])
def compiled():
    make_trainer().fit(torch.compile(TwoOptimizers(), backend="eager"), loader(8, 8, 8))
    return torch._dynamo.utils.counters["stats"]["unique_graphs"]


@case()
def skipped():
    class Choosy(Model):
        def on_train_batch_start(self, batch, batch_idx):
            return -1 if batch == 32 else None

        def training_step(self, batch):
            loss = self(batch)
            return None if batch == 16 else loss

    monitored_trainer().fit(Choosy(), loader(8, None, 16, 24, 32, 40))


@case()
def fetches_by_itself():
    class Fetching(Model):
        def training_step(self, dataloader_iter):
            return self(next(dataloader_iter)[0])

    make_trainer().fit(Fetching(), iter([8, 16, 24]))


@case()
def stopped_early():
    class Stuck(Model):
        def on_train_epoch_end(self):
            self.log("loss", 1.0)

    stopping = pl.callbacks.EarlyStopping("loss", patience=1)
    make_trainer(max_epochs=9, callbacks=[stopping]).fit(Stuck(), loader(8))


@case()
def raises():
    with contextlib.suppress(RuntimeError):
        monitored_trainer().fit(Model(), loader(8, -16, 24))
    cases.spike(256)
    make_trainer().test(Model(), loader(32), verbose=False)


@case()
def tuned():
    class Limited(Model):
        validation_step = pl.LightningModule.validation_step

        def train_dataloader(self):
            return torch.utils.data.DataLoader(range(12), batch_size=self.batch_size)

        def training_step(self, batch):
            return self(8 * len(batch) if len(batch) <= 6 else -64)

    trainer, model = make_trainer(limit_train_batches=1), Limited(batch_size=4)
    pl.tuner.Tuner(trainer).scale_batch_size(model, steps_per_trial=1, init_val=4)
    model.batch_size = 2
    make_trainer(limit_train_batches=1).fit(model)


@case(twin=[0])
def on_the_host():
    trainer = monitored_trainer(max_epochs=2, num_sanity_val_steps=1, enable_progress_bar=True)
    pickle.dumps(trainer)
    run_every_phase(trainer, Model())
    return trainer.logger.series


@case()
def under_the_old_name():
    from truepeak.callbacks.lightning import MemoryMonitor

    monitor = MemoryMonitor(verbose=False)
    trainer = make_trainer(pytorch_lightning, callbacks=[monitor])
    trainer.fit(OldModel(), loader(8, 64))
    assert isinstance(monitor, pytorch_lightning.Callback)
    return trainer.callback_metrics["train_host_memory"].item()


@case()
def logs_seldom():
    trainer = monitored_trainer(log_every_n_steps=2, accumulate_grad_batches=2)
    trainer.fit(Model(), loader(64, 8, 8, 8, 8, 8, 32, 8, 16))
    return trainer.logger.series


class ResetAndRead(pl.Callback):
    def __init__(self):
        self.peaks, self.on_the_bar = [], []

    def start(self, *args, **kwargs):
        torch.cuda.reset_peak_memory_stats()

    def end(self, trainer, *args, **kwargs):
        self.peaks.append(torch.cuda.max_memory_allocated())
        self.on_the_bar.append(dict(trainer.progress_bar_metrics))

    on_train_batch_start = on_validation_batch_start = on_test_batch_start = start
    on_train_batch_end = on_validation_batch_end = on_test_batch_end = end


@case()
def on_a_gpu():
    trainer, reader, model = monitored_trainer(accelerator="cuda"), ResetAndRead(), Model()
    trainer.callbacks.append(reader)
    trainer.fit(model, loader(64, 8, 32), loader(128, 16))
    trainer.test(model, loader(24, 4), verbose=False)
    return {"logged": trainer.logger.series, "peaks": reader.peaks, "bar": reader.on_the_bar}


@case()
def keeps_the_statistics():
    cases.spike(512, "cuda")
    monitored_trainer(accelerator="cuda").fit(Model(), loader(8), loader(8))
    return torch.cuda.max_memory_allocated()


def pretend_torch_xla(counters):
    native = SimpleNamespace(
        _xla_runtime_is_initialized=lambda: True, _xla_get_default_device=lambda: "xla:0"
    )
    sys.modules["torch_xla"] = SimpleNamespace(_XLAC=native)
    sys.modules["torch_xla.runtime"] = SimpleNamespace(device_type=lambda: "TPU")
    sys.modules["torch_xla.core.xla_model"] = SimpleNamespace(get_memory_info=lambda _: counters)


@case(recorded=[], twin=[0])
def on_a_pretended_tpu():
    counters = {"bytes_used": 4 << 20, "peak_bytes_used": 4 << 20, "bytes_limit": 1 << 30}

    class OnTpu(Model):
        def training_step(self, batch):
            counters["peak_bytes_used"] = max(counters["peak_bytes_used"], batch << 20)
            return self(0)

    class Moves(pl.Callback):
        def on_train_epoch_end(self, trainer, pl_module):
            trainer.strategy._root_device = torch.device("xla")

    trainer = monitored_trainer(Moves())
    pretend_torch_xla(counters)
    trainer.fit(OnTpu(), loader(64, 8))
    return trainer.logger.series


@cases.on_two_ranks
def run_ranks():
    model = Model()
    trainer = monitored_trainer(devices=2, strategy="ddp", use_distributed_sampler=False)
    training = [(64, 8), (16, 32)][cases.rank()]
    validation = [(24,), (8, 40, 48)][cases.rank()]
    trainer.fit(model, loader(*training), loader(*validation))
    return trainer.logger.series


@case(recorded=[0, 1], ranks=2)
def one_rank_without_batches():
    model = Model()
    model.allow_zero_length_dataloader_with_multiple_devices = True
    trainer = monitored_trainer(devices=2, strategy="ddp", use_distributed_sampler=False)
    trainer.test(model, loader(*[(8, 16), ()][cases.rank()]), verbose=False)
    return trainer.logger.series


cases.run()
