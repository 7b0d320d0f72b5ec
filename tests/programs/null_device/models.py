"""Trains small models on CUDA. With `compare`, it goes on to Mixtral, generation and the CPU."""

import copy
import json
import sys

import torch
import transformers
from torch import nn
from transformers import AutoModelForCausalLM

STEPS = 10
LANGUAGE = {"vocab_size": 128, "num_hidden_layers": 2, "num_attention_heads": 4, "hidden_size": 64}
LLAMA = LANGUAGE | {"intermediate_size": 96, "num_key_value_heads": 2}


def language_model(config, **options):
    return AutoModelForCausalLM.from_config(config, **options), (torch.randint(128, (4, 24)),) * 2


def mlp():
    model = nn.Sequential(nn.Linear(16, 64), nn.GELU(), nn.Linear(64, 10))
    return model, (torch.randn(8, 16), torch.randint(10, (8,)))


def resnet():
    sizes = {"embedding_size": 8, "hidden_sizes": [16, 32], "depths": [1, 2], "num_labels": 10}
    model = transformers.ResNetForImageClassification(transformers.ResNetConfig(**sizes))
    return model, (torch.randn(8, 3, 32, 32), torch.randint(10, (8,)))


def gpt2():
    dropouts = dict.fromkeys(("resid_pdrop", "embd_pdrop", "attn_pdrop"), 0.0)
    tokens = dict.fromkeys(("bos_token_id", "eos_token_id"), 1)
    return language_model(transformers.GPT2Config(**LANGUAGE, **dropouts, **tokens))


def llama():
    return language_model(transformers.LlamaConfig(**LLAMA))


def mixtral():
    return language_model(transformers.MixtralConfig(**LLAMA), experts_implementation="eager")


def train(model, batch, device):
    model = copy.deepcopy(model).to(device).train()
    inputs, labels = (tensor.to(device) for tensor in batch)
    optimizer = torch.optim.AdamW(model.parameters(), lr=2e-3)
    losses = []
    for _ in range(STEPS):
        if isinstance(model, nn.Sequential):
            loss = nn.functional.cross_entropy(model(inputs), labels)
        else:
            loss = model(inputs, labels=labels).loss
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        losses.append(loss.item())
        optimizer.step()
        optimizer.zero_grad()
    return losses


def generate(model, batch, device):
    model, prompts = copy.deepcopy(model).to(device).eval(), batch[0][:2, :5].to(device)
    mask = torch.ones_like(prompts)
    mask[0, :2] = 0
    options = {"attention_mask": mask, "max_new_tokens": 8, "pad_token_id": 0}
    return [model.generate(prompts, num_beams=beams, **options).tolist() for beams in (1, 2)]


torch.manual_seed(0)
made = {make.__name__: make() for make in (mlp, resnet, gpt2, llama, mixtral)}
if sys.argv[1:] != ["compare"]:
    del made["mixtral"]
found = {name: [train(*made[name], "cuda")] for name in made}
if sys.argv[1:] == ["compare"]:
    for name in made:
        found[name].append(train(*made[name], "cpu"))
    found["generate"] = [generate(*made["llama"], device) for device in ("cuda", "cpu")]
print("result", json.dumps(found))
