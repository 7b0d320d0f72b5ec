"""A transformer on two ranks, with each block compiled and then sharded, as torchtitan does."""

import inputs
import torch
from torch import Tensor, nn
from torch.distributed.fsdp import MixedPrecisionPolicy, fully_shard
from torch.utils.data import DataLoader

WIDTH, HEADS = 32, 2


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.attention_norm, self.mlp_norm = nn.RMSNorm(WIDTH), nn.RMSNorm(WIDTH)
        self.qkv, self.out = (nn.Linear(WIDTH, n * WIDTH, bias=False) for n in (3, 1))
        self.up = nn.Linear(WIDTH, 4 * WIDTH, bias=False)
        self.down = nn.Linear(2 * WIDTH, WIDTH, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        heads = self.qkv(self.attention_norm(x)).unflatten(-1, (3 * HEADS, -1)).transpose(1, 2)
        query, key, value = heads.chunk(3, dim=1)
        mixed = nn.functional.scaled_dot_product_attention(query, key, value, is_causal=True)
        x = x + self.out(mixed.transpose(1, 2).flatten(2))
        gate, up = self.up(self.mlp_norm(x)).chunk(2, dim=-1)
        result: Tensor = x + self.down(nn.functional.silu(gate) * up)
        return result


def main() -> None:
    device = inputs.join_ranks()
    torch.manual_seed(0)
    blocks = [Block() for _ in range(4)]
    for block in blocks:
        block.compile(fullgraph=True)
    model = nn.Sequential(
        nn.Embedding(inputs.VOCABULARY, WIDTH), *blocks, nn.Linear(WIDTH, inputs.VOCABULARY)
    )
    for module in *blocks, model:
        fully_shard(module, mp_policy=MixedPrecisionPolicy(torch.bfloat16, torch.float32))
    optimizer = torch.optim.AdamW(model.parameters())
    for step, batch in enumerate(DataLoader(inputs.Texts(), inputs.BATCH, pin_memory=True), 1):
        tokens = batch["input_ids"].to(device, non_blocking=True)
        loss = nn.functional.cross_entropy(model(tokens).flatten(0, 1), tokens.flatten())
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        if step % 10 == 0:
            print(f"step {step}: loss {loss.item():.4f}")
    torch.distributed.destroy_process_group()


if __name__ == "__main__":
    main()
