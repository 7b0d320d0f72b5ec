# mypy: disable-error-code="import-not-found"
"""What the gallery's examples share: one option, tiny models and random data."""

import argparse
import os

import torch
from torch import Tensor, nn
from torch.utils.data import Dataset, TensorDataset

STEPS = 24
BATCH = 8
VOCABULARY = 256
CLASSES = 10


def is_tuned(description: str | None) -> bool:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--tuned", action="store_true", help="use the settings that avoid stalls")
    return bool(parser.parse_args().tuned)


def join_ranks() -> torch.device:
    """Meets the other ranks as torchrun arranges, or at the URL in STORE_URL."""
    device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
    torch.cuda.set_device(device)
    rank, size = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    store = os.environ.get("STORE_URL")
    torch.distributed.init_process_group("nccl", store, rank=rank, world_size=size)
    return device


def llama() -> nn.Module:
    from transformers import LlamaConfig, LlamaForCausalLM

    torch.manual_seed(0)
    config = LlamaConfig(
        vocab_size=VOCABULARY,
        hidden_size=32,
        intermediate_size=64,
        num_hidden_layers=4,
        num_attention_heads=2,
    )
    model: nn.Module = LlamaForCausalLM(config)
    return model


class Texts(Dataset[dict[str, Tensor]]):
    """Sequences of one length, with the attention mask that a tokenizer adds."""

    def __init__(self, with_mask: bool = True) -> None:
        random = torch.Generator().manual_seed(int(os.environ.get("RANK", 0)))
        self.tokens = torch.randint(VOCABULARY, (STEPS * BATCH, 16), generator=random)
        self.with_mask = with_mask

    def __len__(self) -> int:
        return len(self.tokens)

    def __getitem__(self, index: int) -> dict[str, Tensor]:
        tokens = self.tokens[index]
        mask = {"attention_mask": torch.ones_like(tokens)} if self.with_mask else {}
        return {"input_ids": tokens, "labels": tokens} | mask


def images() -> TensorDataset:
    torch.manual_seed(int(os.environ.get("RANK", 0)))
    count = STEPS * BATCH
    return TensorDataset(torch.randn(count, 3, 16, 16), torch.randint(CLASSES, (count,)))
