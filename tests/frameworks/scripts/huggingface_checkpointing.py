"""A language model under a Trainer. With the argument 1, its layers are checkpointed."""

import os
import sys

os.environ["USE_HUB_KERNELS"] = "0"

from transformers import GPT2Config, GPT2LMHeadModel, Trainer, TrainingArguments

config = GPT2Config(
    n_layer=6, n_embd=256, n_head=4, vocab_size=8000, bos_token_id=0, eos_token_id=0
)
model = GPT2LMHeadModel(config)
if sys.argv[1] == "1":
    model.gradient_checkpointing_enable()
data = [{"input_ids": [1] * 256, "labels": [1] * 256}] * 16
arguments = TrainingArguments(sys.argv[2], max_steps=2, bf16=True, save_strategy="no", report_to=[])
trainer = Trainer(model, arguments, train_dataset=data)
trainer.train()
