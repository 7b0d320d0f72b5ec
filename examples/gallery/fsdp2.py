"""A transformer on two ranks, sharded layer by layer with FSDP2, in bf16 with clipping."""

import inputs
import torch
from torch import nn
from torch.distributed.fsdp import MixedPrecisionPolicy, fully_shard
from torch.utils.data import DataLoader


def main() -> None:
    device = inputs.join_ranks()
    torch.manual_seed(0)
    layers = [nn.TransformerEncoderLayer(32, 2, 64, batch_first=True) for _ in range(4)]
    model = nn.Sequential(
        nn.Embedding(inputs.VOCABULARY, 32), *layers, nn.Linear(32, inputs.VOCABULARY)
    )
    for module in *layers, model:
        fully_shard(module, mp_policy=MixedPrecisionPolicy(torch.bfloat16, torch.float32))
    optimizer = torch.optim.AdamW(model.parameters())
    for batch in DataLoader(inputs.Texts(), inputs.BATCH, pin_memory=True):
        tokens = batch["input_ids"].to(device, non_blocking=True)
        nn.functional.cross_entropy(model(tokens).flatten(0, 1), tokens.flatten()).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
    torch.distributed.destroy_process_group()


if __name__ == "__main__":
    main()
