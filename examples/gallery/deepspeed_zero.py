# mypy: disable-error-code="import-not-found"
"""A transformer on two ranks under DeepSpeed's ZeRO stage 2, in bf16 with clipping."""

import deepspeed
import inputs
import torch
from torch import nn
from torch.utils.data import DataLoader


def main() -> None:
    tuned = inputs.is_tuned(__doc__)
    device = inputs.join_ranks()
    config = {
        "train_micro_batch_size_per_gpu": inputs.BATCH,
        "optimizer": {"type": "AdamW", "params": {"torch_adam": True}},
        "bf16": {"enabled": True} | ({"check_grad_overflow": False} if tuned else {}),
        "timers": {"throughput": {"synchronized": False} if tuned else {}},
        "gradient_clipping": 1.0,
        # The default buckets take gigabytes, whatever the size of the model.
        "zero_optimization": {"stage": 2, "reduce_bucket_size": 1 << 20},
    }
    torch.manual_seed(0)
    layers = [nn.TransformerEncoderLayer(32, 2, 64, batch_first=True) for _ in range(4)]
    model = nn.Sequential(
        nn.Embedding(inputs.VOCABULARY, 32), *layers, nn.Linear(32, inputs.VOCABULARY)
    )
    engine = deepspeed.initialize(model=model, config=config)[0]
    for batch in DataLoader(inputs.Texts(), inputs.BATCH, pin_memory=True):
        tokens = batch["input_ids"].to(device, non_blocking=True)
        engine.backward(nn.functional.cross_entropy(engine(tokens).flatten(0, 1), tokens.flatten()))
        engine.step()
    torch.distributed.destroy_process_group()


if __name__ == "__main__":
    main()
