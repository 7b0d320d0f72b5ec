"""Training with the kind of clipping bug that TorchRec had: a CPU zero is sent to the GPU."""

import torch
from torch import Tensor, nn

import workloads


def total_norm(replicated: list[Tensor], sharded: list[Tensor]) -> Tensor:
    replicated_norm = torch.nn.utils.get_total_norm(replicated)
    # Nothing is sharded on one GPU, so this is the placeholder: a tensor on the CPU.
    sharded_norm = torch.nn.utils.get_total_norm(sharded) if sharded else torch.tensor(0.0)
    sharded_norm = sharded_norm.to(replicated_norm.device)
    return (replicated_norm**2 + sharded_norm**2).sqrt()


def clip_gradients(model: nn.Module, limit: float) -> None:
    gradients = [p.grad for p in model.parameters() if p.grad is not None]
    torch.nn.utils.clip_grads_with_norm_(model.parameters(), limit, total_norm(gradients, []))


def main() -> None:
    model, batches = workloads.build(workloads.parser(__doc__).parse_args())
    optimizer = torch.optim.AdamW(model.parameters())
    for inputs, labels in batches:
        inputs, labels = inputs.cuda(non_blocking=True), labels.cuda(non_blocking=True)
        loss = nn.functional.cross_entropy(model(inputs), labels)
        loss.backward()
        clip_gradients(model, 1.0)
        optimizer.step()
        optimizer.zero_grad()


if __name__ == "__main__":
    main()
