"""Each sample is a number: the MiB of the spike that it makes. See cases.py for the usage."""

import contextlib
import hashlib
from pathlib import Path

import cases
import torch
import transformers
from cases import case
from transformers import Trainer, TrainerCallback, TrainingArguments


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(4, 4)

    def forward(self, mib, labels):
        device = self.layer.weight.device
        cases.spike(mib.tolist()[0], device)
        logits = self.layer(torch.ones(len(mib), 4, device=device))
        return {"loss": logits.sum(), "logits": logits}


class InOrder(Trainer):
    def _get_train_sampler(self, *args):
        return torch.utils.data.SequentialSampler(self.train_dataset)


def samples(*sizes):
    return [{"mib": mib, "labels": 0} for mib in sizes]


def make_trainer(training, callbacks=(), kind=InOrder, model=None, **options):
    usual = {"use_cpu": True, "num_train_epochs": 1, "report_to": "none", "disable_tqdm": True}
    usual |= {"per_device_train_batch_size": 1, "per_device_eval_batch_size": 1}
    usual |= {"save_strategy": "no", "dataloader_pin_memory": False}
    return kind(
        model or Model(),
        TrainingArguments("out", **usual | options),
        train_dataset=samples(*training),
        eval_dataset=samples(24, 32),
        callbacks=list(callbacks),
    )


def monitored_trainer(training, *callbacks, **options):
    from truepeak.callbacks.huggingface import MemoryMonitor

    return make_trainer(training, [*callbacks, MemoryMonitor()], **{"logging_steps": 1} | options)


@case()
def phases():
    trainer = make_trainer([8, 16], num_train_epochs=2, eval_strategy="epoch")
    trainer.train()
    trainer.evaluate(samples(40))
    trainer.evaluate(samples(48, 56), metric_key_prefix="test")
    trainer.predict(samples(64))


@case(twin=[0])
def language_model():
    config = transformers.GPT2Config(
        vocab_size=16, n_positions=8, n_embd=8, n_layer=1, n_head=1, bos_token_id=0, eos_token_id=0
    )
    trainer = make_trainer([], model=transformers.GPT2LMHeadModel(config), save_strategy="epoch")
    trainer.remove_callback(transformers.PrinterCallback)
    trainer.train_dataset = 3 * [{"input_ids": [1, 2, 3], "labels": [1, 2, 3]}]
    transformers.logging.disable_progress_bar()
    trainer.train()
    files = sorted(Path("out/checkpoint-3").iterdir())
    return {
        "callbacks": trainer.callback_handler.callback_list,
        "checkpoint": {each.name: hashlib.sha256(each.read_bytes()).hexdigest() for each in files},
        "modules": cases.foreign_modules(),
    }


def generator():
    sizes = {"vocab_size": 16, "hidden_size": 64, "intermediate_size": 8, "num_hidden_layers": 2}
    config = transformers.LlamaConfig(**sizes, num_attention_heads=2, eos_token_id=None)
    return transformers.LlamaForCausalLM(config).eval()


def generate(model, tokens=3, **options):
    prompt = torch.ones(2, 5, dtype=torch.long)
    return model.generate(input_ids=prompt, max_new_tokens=tokens, **options)


def cache_bytes_in_each_step(**options):
    """Each token makes a spike after its forward pass, so that the peak has the whole cache."""
    import truepeak

    steps = []

    def spike(tokens, scores):
        steps.append(truepeak.last_step())
        cases.spike(8)
        return scores

    generate(generator(), logits_processor=[spike], **options)
    return [step.roles["host.tensors"]["kv_cache"] for step in [*steps[1:], truepeak.last_step()]]


@case()
def dynamic_cache():
    return cache_bytes_in_each_step()


@case()
def beam_search():
    return cache_bytes_in_each_step(num_beams=3)


@case()
def static_cache():
    cache = transformers.StaticCache(generator().config, max_cache_len=32)
    return cache_bytes_in_each_step(past_key_values=cache)


@case()
def own_decoding():
    import truepeak

    model, cache = generator(), transformers.DynamicCache()
    with truepeak.step(), torch.no_grad():
        model(torch.ones(2, 5, dtype=torch.long), past_key_values=cache)
        cases.spike(8)
    return truepeak.last_step().roles["host.tensors"]["kv_cache"]


@case(twin=[0])
def generation():
    return [generate(generator(), do_sample=True).tolist(), cases.foreign_modules()]


@case()
def generation_that_fails():
    def fail(tokens, scores):
        cases.spike(-1 if tokens.shape[1] == 6 else 1)
        return scores

    with contextlib.suppress(RuntimeError):
        generate(generator(), logits_processor=[fail])
    generate(generator(), 1)


@case()
def generation_in_a_plain_loop():
    model, teacher = generator(), generator()
    generate(model, 2)
    optimizer = torch.optim.SGD(model.parameters())
    for is_training in (False, True, False):
        tokens = generate(model.train(is_training), 2)
        model.train()
        generate(teacher)
        model(tokens, labels=tokens).loss.backward()
        optimizer.step()


@case()
def generation_in_a_trainer():
    class Generating(InOrder):
        def compute_loss(self, *args, **kwargs):
            generate(model)
            return super().compute_loss(*args, **kwargs)

    model = generator()
    make_trainer([8, 16], kind=Generating, eval_strategy="epoch").train()
    generate(model, 2)


@case()
def generation_in_an_explicit_step():
    import truepeak

    with truepeak.step("answer"):
        generate(generator())


@case()
def accumulation():
    make_trainer([16, 8, 8, 24, 32], gradient_accumulation_steps=2).train()


@case()
def own_prediction_step():
    class Generating(Trainer):
        def prediction_step(self, model, inputs, *args, **kwargs):
            return model(**inputs)["loss"].detach(), None, None

    trainer = make_trainer([], kind=Generating)
    trainer.compute_metrics = lambda predictions: cases.spike(256)
    trainer.evaluate()


@case()
def stopped_early():
    class Impatient(TrainerCallback):
        def on_step_end(self, args, state, control, **kwargs):
            control.should_epoch_stop = True

        def on_substep_end(self, args, state, control, **kwargs):
            control.should_training_stop = state.global_step == 2

    options = {"gradient_accumulation_steps": 2, "num_train_epochs": 9}
    make_trainer([8, 16, 24, 32], [Impatient()], **options).train()


@case()
def resumed():
    make_trainer([8], num_train_epochs=2, save_strategy="epoch").train()
    make_trainer([16], num_train_epochs=3).train(resume_from_checkpoint=True)


@case()
def raises():
    trainer = monitored_trainer([8, -16, 24])
    for work in (trainer.train, lambda: trainer.evaluate(samples(32, -40, 48))):
        with contextlib.suppress(RuntimeError):
            work()
        cases.spike(256)


class Integration(TrainerCallback):
    """Like the Trainer's own integrations, it comes before the monitor."""

    def __init__(self):
        self.series = {}

    def on_log(self, args, state, control, logs, **kwargs):
        for name, value in logs.items():
            self.series.setdefault(name, []).append([state.global_step, value])


@case(twin=[0])
def on_the_host():
    integration = Integration()
    # Adam would start CUDA by itself.
    options = {"logging_steps": 2, "eval_strategy": "epoch", "optim": "sgd"}
    trainer = monitored_trainer([64, 8, 8, 16], integration, **options)
    return {
        "train": trainer.train().metrics,
        "logged": integration.series,
        "history": trainer.state.log_history,
        "predict": trainer.predict(samples(48)).metrics,
        "cuda": torch.cuda.is_initialized(),
    }


@case()
def on_a_gpu():
    peaks = []

    class ResetAndRead(TrainerCallback):
        def on_step_begin(self, *args, **kwargs):
            torch.cuda.reset_peak_memory_stats()

        def on_step_end(self, *args, **kwargs):
            peaks.append(torch.cuda.max_memory_allocated())

    trainer = monitored_trainer([64, 8, 32], ResetAndRead(), use_cpu=False)
    trainer.train()
    return {"history": trainer.state.log_history, "peaks": peaks}


@case()
def searched():
    class OneTrial:
        def ensure_available(self):
            pass

        def run(self, trainer, *args, **kwargs):
            metrics = trainer.evaluate()
            return {"loss": metrics["eval_loss"], "objective": trainer.compute_objective(metrics)}

    backends = transformers.trainer.ALL_HYPERPARAMETER_SEARCH_BACKENDS
    backends.update(dict.fromkeys(backends, OneTrial))
    trainer = monitored_trainer([8])
    trainer.model_init = Model
    trainer.train()
    return trainer.hyperparameter_search(hp_space=dict, backend="optuna")


@cases.on_two_ranks
def run_ranks():
    class LogsOnOneRank(InOrder):
        def compute_loss(self, *args, **kwargs):
            if cases.rank() == 0:
                self.log({"loss": 0.0})
            return super().compute_loss(*args, **kwargs)

    integration = Integration()
    # The ranks take turns at the samples.
    options = {"kind": LogsOnOneRank, "eval_strategy": "epoch", "ddp_backend": "gloo"}
    monitored_trainer([64, 16, 8, 32], integration, **options).train()
    return integration.series


cases.run()
