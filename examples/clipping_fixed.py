"""The same training with the zero made on the GPU. With --amp, in fp16 with a GradScaler."""

import torch
from torch import Tensor, nn

import workloads


def total_norm(replicated: list[Tensor], sharded: list[Tensor]) -> Tensor:
    replicated_norm = torch.nn.utils.get_total_norm(replicated)
    zero = torch.zeros((), device=replicated_norm.device)
    sharded_norm = torch.nn.utils.get_total_norm(sharded) if sharded else zero
    return (replicated_norm**2 + sharded_norm**2).sqrt()


def clip_gradients(model: nn.Module, limit: float) -> None:
    gradients = [p.grad for p in model.parameters() if p.grad is not None]
    torch.nn.utils.clip_grads_with_norm_(model.parameters(), limit, total_norm(gradients, []))


def main() -> None:
    parser = workloads.parser(__doc__)
    parser.add_argument("--amp", action="store_true")
    options = parser.parse_args()
    model, batches = workloads.build(options)
    optimizer = torch.optim.AdamW(model.parameters())
    scaler = torch.amp.GradScaler(init_scale=1024.0, enabled=options.amp)
    for inputs, labels in batches:
        inputs, labels = inputs.cuda(non_blocking=True), labels.cuda(non_blocking=True)
        with torch.autocast("cuda", torch.float16, enabled=options.amp):
            loss = nn.functional.cross_entropy(model(inputs), labels)
        scaler.scale(loss).backward()
        scaler.unscale_(optimizer)
        clip_gradients(model, 1.0)
        scaler.step(optimizer)
        scaler.update()
        optimizer.zero_grad()


if __name__ == "__main__":
    main()
