# mypy: disable-error-code="import-not-found"
"""A Llama in Accelerate's basic loop, in fp16 with clipping."""

import inputs
import torch
from accelerate import Accelerator, DataLoaderConfiguration
from torch.utils.data import DataLoader


def main() -> None:
    tuned = inputs.is_tuned(__doc__)
    loading = DataLoaderConfiguration(non_blocking=tuned)
    accelerator = Accelerator(mixed_precision="fp16", dataloader_config=loading)
    model = inputs.llama().to(accelerator.device)
    optimizer = torch.optim.AdamW(model.parameters(), fused=tuned or None)
    batches = DataLoader(inputs.Texts(with_mask=not tuned), inputs.BATCH, pin_memory=tuned)
    model, optimizer, batches = accelerator.prepare(model, optimizer, batches)
    model = torch.compile(model) if tuned else model  # type: ignore[assignment]
    for batch in batches:
        accelerator.backward(model(**batch).loss)
        accelerator.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()


if __name__ == "__main__":
    main()
