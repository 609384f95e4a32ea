"""Each sample is a number: the MiB of the spike that it makes. See cases.py for the usage."""

import contextlib

import cases
import torch
import torchmetrics
from cases import case
from composer import Callback, ComposerModel, Evaluator, Trainer, callbacks
from composer.devices import DeviceGPU
from composer.loggers import InMemoryLogger


class Model(ComposerModel):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(4, 4)

    def forward(self, batch):
        device = self.layer.weight.device
        cases.spike(batch.tolist()[0], device)
        return self.layer(torch.ones(2, 4, device=device)).sum()

    def loss(self, outputs, batch):
        return outputs

    def eval_forward(self, batch, outputs=None):
        return self(batch)

    def get_metrics(self, is_train):
        return {} if is_train else {"mean": torchmetrics.MeanMetric()}

    def update_metric(self, batch, outputs, metric):
        metric.update(outputs)


class Gpu(DeviceGPU):
    def tensor_to_device(self, tensor):
        """Composer ends an epoch by adding 1 to a uint8, and simulated kernels do nothing."""
        return tensor if tensor.dtype == torch.uint8 else super().tensor_to_device(tensor)


def loader(*sizes, batch_size=1):
    whole = torch.utils.data.DistributedSampler(sizes, num_replicas=1, rank=0, shuffle=False)
    return torch.utils.data.DataLoader(sizes, batch_size, sampler=whole)


def make_trainer(training, optimizer=torch.optim.Adam, **options):
    model = Model()
    usual = {"max_duration": "1ep", "device": "cpu", "progress_bar": False, "run_name": "case"}
    usual |= {"seed": 1, "precision": "fp32", "optimizers": optimizer(model.parameters())}
    return Trainer(model=model, train_dataloader=training, **usual | options)


def logged_by(training, *before, optimizer=torch.optim.Adam, device="cpu", **monitor_options):
    from truepeak.callbacks.composer import MemoryMonitor

    logger, monitor = InMemoryLogger(), MemoryMonitor(**monitor_options)
    options = {"loggers": logger, "callbacks": [*before, monitor], "device": device}
    make_trainer(training, optimizer, **options).fit()
    return {
        name: [value for _, value in rows]
        for name, rows in logger.data.items()
        if name.startswith("memory/")
    }


@case(twin=[0])
def phases():
    trainer = make_trainer(loader(8, 16), max_duration="2ep", eval_dataloader=loader(24, 32))
    trainer.fit()
    trainer.eval(loader(40))
    trainer.eval(Evaluator(label="test", dataloader=loader(48, 56)))
    trainer.predict(loader(64))
    trainer.save_checkpoint("last.pt")
    state = torch.load("last.pt", weights_only=False)["state"]
    return {
        "callbacks": [type(each).__name__ for each in trainer.state.callbacks],
        # The rest holds the time of day.
        "checkpoint": repr([list(state), state["callbacks"], state["model"], state["optimizers"]]),
        "modules": cases.foreign_modules(),
    }


@case()
def microbatches():
    make_trainer(loader(16, 8, 8, 24, 32, batch_size=2), device_train_microbatch_size=1).fit()


@case()
def stopped_early():
    class Impatient(Callback):
        def batch_end(self, state, logger):
            if state.timestamp.batch == 2:
                state.stop_training()

    make_trainer(loader(8, 16, 24), callbacks=[Impatient()]).fit()


@case()
def raises():
    trainer = make_trainer(loader(8, -16, 24))
    for work in (trainer.fit, lambda: trainer.eval(loader(32, -40, 48))):
        with contextlib.suppress(RuntimeError):
            work()
        cases.spike(256)


@case(twin=[0])
def on_the_host():
    return logged_by(loader(64, 8, 32))


@case()
def without_a_logger():
    from truepeak.callbacks.composer import MemoryMonitor

    make_trainer(loader(8), callbacks=[MemoryMonitor()], progress_bar=True).fit()


class ResetAndRead(Callback):
    def __init__(self):
        self.statistics = []

    def batch_start(self, state, logger):
        torch.cuda.reset_peak_memory_stats()

    def batch_end(self, state, logger):
        self.statistics.append(torch.cuda.memory_stats())


class Hungry(torch.optim.Adam):
    def step(self, closure):
        loss = super().step(closure)
        cases.spike(16, "cuda")
        return loss


@case()
def on_a_gpu():
    reader = ResetAndRead()
    logged = logged_by(loader(64, 8, 32), reader, optimizer=Hungry, device=Gpu())
    return {"logged": logged, "statistics": reader.statistics}


@case()
def short_names():
    from truepeak.callbacks.composer import SHORT_KEYS

    logged = logged_by(loader(64, 8), device=Gpu(), memory_keys=SHORT_KEYS | {"nonsense": "x"})
    return {"logged": logged, "lifetime_peak": torch.cuda.max_memory_allocated()}


@case()
def composers_own_monitor():
    logger = InMemoryLogger()
    options = {"loggers": logger, "callbacks": [callbacks.MemoryMonitor()], "device": Gpu()}
    make_trainer(loader(8), **options).fit()
    return [name for name in logger.data if name.startswith("memory/")]


@cases.on_two_ranks
def run_ranks():
    return logged_by(loader(*[(64, 8), (16, 32, 48)][cases.rank()]))


cases.run()
