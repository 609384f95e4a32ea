"""Small jobs of the kinds that people run. Their weights are random, so nothing is downloaded."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
from torch import nn

VOCABULARY = 32000
CLASSES = 1000
NEW_TOKENS = 16

Inputs = dict[str, torch.Tensor]


@dataclass
class Job:
    model: nn.Module
    inputs: Inputs
    # What the model was built from.
    config: dict[str, object]
    # Returns the loss, or if there is no optimizer the result.
    forward: Callable[[nn.Module, Inputs], torch.Tensor]
    optimizer: Callable[..., torch.optim.Optimizer] | None = torch.optim.AdamW
    # With float16, a GradScaler is used too.
    autocast: torch.dtype | None = None


def _text_job(model, batch_size, length, **options):
    tokens = torch.randint(VOCABULARY, (batch_size, length))
    inputs = {"input_ids": tokens, "labels": tokens}
    return Job(model, inputs, model.config.to_dict(), lambda m, x: m(**x).loss, **options)


def _image_job(name, model, memory_format=torch.contiguous_format, **options):
    def loss(model, inputs):
        return nn.functional.cross_entropy(model(inputs["images"]), inputs["labels"])

    images = torch.randn(16, 3, 224, 224).contiguous(memory_format=memory_format)
    inputs = {"images": images, "labels": torch.randint(CLASSES, (len(images),))}
    config = {"name": name, "memory_format": str(memory_format)}
    return Job(model.to(memory_format=memory_format), inputs, config, loss, **options)


def gpt2(autocast=None, attention="sdpa"):
    import transformers

    sizes = {"vocab_size": VOCABULARY, "n_embd": 512, "n_layer": 4, "n_head": 8}
    config = transformers.GPT2Config(**sizes, bos_token_id=0, eos_token_id=0, use_cache=False)
    model = transformers.AutoModelForCausalLM.from_config(config, attn_implementation=attention)
    return _text_job(model, 4, 512, autocast=autocast)


def _llama_model(dtype=torch.float32):
    import transformers

    config = transformers.LlamaConfig(
        vocab_size=VOCABULARY,
        hidden_size=512,
        intermediate_size=1408,
        num_hidden_layers=4,
        num_attention_heads=8,
        num_key_value_heads=2,
        use_cache=False,
    )
    return transformers.LlamaForCausalLM(config).to(dtype)


def llama():
    return _text_job(_llama_model(), 2, 1024, autocast=torch.bfloat16)


def llama_checkpointed():
    job = _text_job(_llama_model(torch.bfloat16), 2, 1024)
    job.model.gradient_checkpointing_enable({"use_reentrant": False})
    job.optimizer = partial(torch.optim.AdamW, fused=True)
    return job


def llama_lora():
    import peft

    lora = peft.LoraConfig(r=16, target_modules=["q_proj", "v_proj"], task_type="CAUSAL_LM")
    job = _text_job(peft.get_peft_model(_llama_model(torch.bfloat16), lora), 2, 1024)
    job.config["lora"] = {"r": lora.r, "target_modules": sorted(lora.target_modules)}
    return job


@torch.no_grad()
def _generate(model, inputs):
    """`generate` asks the device when to stop, and so would never end on the simulator."""
    tokens, cache = inputs["input_ids"], None
    for _ in range(NEW_TOKENS):
        output = model(tokens, past_key_values=cache, use_cache=True, logits_to_keep=1)
        tokens, cache = output.logits.argmax(dim=-1), output.past_key_values
    return tokens


def llama_generation():
    model = _llama_model(torch.bfloat16).eval()
    inputs = {"input_ids": torch.randint(VOCABULARY, (8, 512))}
    config = {**model.config.to_dict(), "use_cache": True, "new_tokens": NEW_TOKENS}
    return Job(model, inputs, config, _generate, optimizer=None)


def bert_padded():
    """A mask rules out some attention kernels."""
    import transformers

    sizes = {"hidden_size": 512, "intermediate_size": 2048, "num_attention_heads": 8}
    config = transformers.BertConfig(vocab_size=VOCABULARY, num_hidden_layers=4, **sizes)
    job = _text_job(transformers.BertForMaskedLM(config), 8, 256, autocast=torch.bfloat16)
    job.inputs["attention_mask"] = torch.ones_like(job.inputs["input_ids"])
    job.inputs["attention_mask"][::2, 200:] = 0
    return job


def resnet(**options):
    import torchvision

    optimizer = partial(torch.optim.SGD, lr=0.01, momentum=0.9)
    return _image_job("resnet50", torchvision.models.resnet50(), optimizer=optimizer, **options)


def resnet_fp16():
    return resnet(autocast=torch.float16, memory_format=torch.channels_last)


def from_timm(name):
    import timm

    return _image_job(name, timm.create_model(name), autocast=torch.bfloat16)


JOBS = {
    "gpt2_fp32": gpt2,
    "gpt2_fp16": partial(gpt2, torch.float16),
    "gpt2_eager_attention": partial(gpt2, torch.bfloat16, "eager"),
    "llama_bf16": llama,
    "llama_checkpointed": llama_checkpointed,
    "llama_lora": llama_lora,
    "llama_generation": llama_generation,
    "bert_padded": bert_padded,
    "resnet50_fp32": resnet,
    "resnet50_fp16": resnet_fp16,
    "convnext_bf16": partial(from_timm, "convnext_tiny"),
    "vit_bf16": partial(from_timm, "vit_small_patch16_224"),
}
