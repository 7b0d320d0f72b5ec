"""Pretrains a small GPT on one GPU, with accumulation, evaluation and checkpoints."""

import math
import sys
import tempfile
import time
from dataclasses import asdict
from pathlib import Path

import torch
from torch import Tensor

sys.path.insert(0, str(Path(__file__).parent))

from model import GPT, GPTConfig

MAX_ITERS = 28
BATCH_SIZE = 4
GRAD_ACCUM_STEPS = 2
LEARNING_RATE = 6e-4
MIN_LR = 6e-5
WARMUP_ITERS = 4
WEIGHT_DECAY = 0.1
GRAD_CLIP = 1.0
LOG_INTERVAL = 4
EVAL_INTERVAL = 10
EVAL_ITERS = 3
DEVICE = "cuda"


def load_tokens(config: GPTConfig) -> dict[str, Tensor]:
    tokens = torch.randint(config.vocab_size, (20_000,))
    return {"train": tokens[:18_000], "val": tokens[18_000:]}


def get_batch(data: Tensor, block_size: int) -> tuple[Tensor, Tensor]:
    starts = torch.randint(len(data) - block_size, (BATCH_SIZE,)).tolist()
    x = torch.stack([data[i : i + block_size] for i in starts])
    y = torch.stack([data[i + 1 : i + 1 + block_size] for i in starts])
    x = x.pin_memory().to(DEVICE, non_blocking=True)
    y = y.pin_memory().to(DEVICE, non_blocking=True)
    return x, y


def get_lr(it: int) -> float:
    if it < WARMUP_ITERS:
        return LEARNING_RATE * (it + 1) / WARMUP_ITERS
    progress = (it - WARMUP_ITERS) / (MAX_ITERS - WARMUP_ITERS)
    return MIN_LR + 0.5 * (1 + math.cos(math.pi * progress)) * (LEARNING_RATE - MIN_LR)


@torch.no_grad()
def estimate_loss(model: GPT, data: Tensor) -> float:
    model.eval()
    losses = []
    for _ in range(EVAL_ITERS):
        x, y = get_batch(data, model.config.block_size)
        with torch.autocast(DEVICE, torch.bfloat16):
            _, loss = model(x, y)
        losses.append(loss.item())
    model.train()
    return float(sum(losses) / len(losses))


def save_checkpoint(model: GPT, optimizer: torch.optim.Optimizer, it: int, folder: Path) -> None:
    checkpoint = {
        "model": model.state_dict(),
        "optimizer": optimizer.state_dict(),
        "config": asdict(model.config),
        "iter": it,
    }
    torch.save(checkpoint, folder / "ckpt.pt")


def train(out_dir: Path) -> None:
    torch.manual_seed(1337)
    config = GPTConfig()
    data = load_tokens(config)
    model = GPT(config).to(DEVICE)
    optimizer = model.configure_optimizer(LEARNING_RATE, WEIGHT_DECAY)
    print(f"{sum(p.numel() for p in model.parameters()):,} parameters")

    started = time.time()
    for it in range(MAX_ITERS):
        lr = get_lr(it)
        for group in optimizer.param_groups:
            group["lr"] = lr

        step_loss = torch.zeros((), device=DEVICE)
        for _ in range(GRAD_ACCUM_STEPS):
            x, y = get_batch(data["train"], config.block_size)
            with torch.autocast(DEVICE, torch.bfloat16):
                _, loss = model(x, y)
            loss = loss / GRAD_ACCUM_STEPS
            loss.backward()
            step_loss += loss.detach()
        torch.nn.utils.clip_grad_norm_(model.parameters(), GRAD_CLIP)
        optimizer.step()
        optimizer.zero_grad(set_to_none=True)

        if it % LOG_INTERVAL == 0:
            print(f"iter {it}: loss {step_loss.item():.4f}, {time.time() - started:.1f}s")
        if (it + 1) % EVAL_INTERVAL == 0:
            val_loss = estimate_loss(model, data["val"])
            print(f"iter {it}: val loss {val_loss:.4f}")
            save_checkpoint(model, optimizer, it, out_dir)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as out:
        train(Path(out))
