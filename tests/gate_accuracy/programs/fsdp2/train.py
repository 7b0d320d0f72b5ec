"""Trains a small Llama-style language model, sharded with FSDP2, in bf16."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import cast

import torch
import torch.distributed as dist
import torch.nn.functional as F
from torch import Tensor, nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import FSDPModule, MixedPrecisionPolicy, fully_shard


@dataclass
class Config:
    vocab_size: int = 256
    dim: int = 64
    layers: int = 3
    heads: int = 4
    seq_len: int = 32
    micro_batch: int = 4
    accumulation: int = 2
    steps: int = 24
    warmup_steps: int = 4
    lr: float = 3e-4
    max_norm: float = 1.0
    log_every: int = 6


class Layer(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        self.heads = config.heads
        self.attention_norm = nn.RMSNorm(config.dim)
        self.wqkv = nn.Linear(config.dim, 3 * config.dim, bias=False)
        self.wo = nn.Linear(config.dim, config.dim, bias=False)
        self.ffn_norm = nn.RMSNorm(config.dim)
        self.w13 = nn.Linear(config.dim, 4 * config.dim, bias=False)
        self.w2 = nn.Linear(2 * config.dim, config.dim, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        qkv = self.wqkv(self.attention_norm(x)).unflatten(-1, (3, self.heads, -1))
        q, k, v = qkv.permute(2, 0, 3, 1, 4)
        attended = F.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + self.wo(attended.transpose(1, 2).flatten(2))
        gate, up = self.w13(self.ffn_norm(x)).chunk(2, dim=-1)
        x = x + self.w2(F.silu(gate) * up)
        return x


class Transformer(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        self.embedding = nn.Embedding(config.vocab_size, config.dim)
        self.positions = nn.Parameter(0.02 * torch.randn(config.seq_len, config.dim))
        self.layers = nn.ModuleList(Layer(config) for _ in range(config.layers))
        self.norm = nn.RMSNorm(config.dim)
        self.output = nn.Linear(config.dim, config.vocab_size, bias=False)

    def forward(self, tokens: Tensor) -> Tensor:
        x = self.embedding(tokens) + self.positions
        for layer in self.layers:
            x = layer(x)
        logits: Tensor = self.output(self.norm(x))
        return logits


def shard(model: Transformer) -> FSDPModule:
    mesh = init_device_mesh("cuda", (dist.get_world_size(),))
    policy = MixedPrecisionPolicy(param_dtype=torch.bfloat16, reduce_dtype=torch.float32)
    for layer in model.layers:
        fully_shard(layer, mesh=mesh, mp_policy=policy, reshard_after_forward=False)
    fully_shard(model, mesh=mesh, mp_policy=policy)
    return cast(FSDPModule, model)


def batches(config: Config, device: torch.device) -> Iterator[tuple[Tensor, Tensor]]:
    generator = torch.Generator().manual_seed(100 + dist.get_rank())
    shape = (config.micro_batch, config.seq_len + 1)
    while True:
        tokens = torch.randint(config.vocab_size, shape, generator=generator)
        tokens = tokens.pin_memory().to(device, non_blocking=True)
        yield tokens[:, :-1], tokens[:, 1:]


def train(config: Config, device: torch.device) -> None:
    torch.manual_seed(0)
    model = Transformer(config)
    sharded = shard(model)
    optimizer = torch.optim.AdamW(model.parameters(), config.lr, weight_decay=0.1)
    scheduler = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min(1.0, (step + 1) / config.warmup_steps)
    )
    data = batches(config, device)

    for step in range(1, config.steps + 1):
        step_loss = torch.zeros((), device=device)
        for micro_step in range(config.accumulation):
            sharded.set_requires_gradient_sync(micro_step == config.accumulation - 1)
            tokens, labels = next(data)
            logits = model(tokens)
            loss = F.cross_entropy(logits.flatten(0, 1).float(), labels.flatten())
            (loss / config.accumulation).backward()
            step_loss += loss.detach() / config.accumulation
        grad_norm = nn.utils.clip_grad_norm_(model.parameters(), config.max_norm)
        optimizer.step()
        scheduler.step()
        optimizer.zero_grad()

        if step % config.log_every == 0:
            dist.all_reduce(step_loss, dist.ReduceOp.AVG)
            mean_loss, norm = step_loss.item(), grad_norm.item()
            if dist.get_rank() == 0:
                print(f"step {step}: loss {mean_loss:.4f} grad norm {norm:.3f}")


def main() -> None:
    rank, world_size = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
    torch.cuda.set_device(device)
    dist.init_process_group("nccl", os.environ.get("STORE_URL"), rank=rank, world_size=world_size)
    train(Config(), device)
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
