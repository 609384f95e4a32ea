"""Trains a small Llama with Hugging Face's Trainer, and leaves the steps for truepeak to find."""

import tempfile

import torch
import torch_figures
import transformers


class Counters(transformers.TrainerCallback):
    def on_step_begin(self, *args, **kwargs):
        torch_figures.begin()

    def on_step_end(self, *args, **kwargs):
        torch_figures.report("train")


config = transformers.LlamaConfig(
    vocab_size=8192,
    hidden_size=256,
    intermediate_size=1024,
    num_hidden_layers=2,
    num_attention_heads=4,
    num_key_value_heads=2,
)
samples = [{"input_ids": row, "labels": row} for row in torch.randint(8192, (32, 256))]
with tempfile.TemporaryDirectory() as folder:
    arguments = transformers.TrainingArguments(
        output_dir=folder,
        per_device_train_batch_size=4,
        gradient_accumulation_steps=2,
        num_train_epochs=1,
        bf16=True,
        save_strategy="no",
        report_to="none",
        disable_tqdm=True,
    )
    model = transformers.LlamaForCausalLM(config)
    transformers.Trainer(model, arguments, train_dataset=samples, callbacks=[Counters()]).train()
