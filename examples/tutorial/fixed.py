"""Trains a classifier on random data, for 30 steps."""

import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset


def clip_gradients(model: nn.Module) -> None:
    for gradient in [p.grad for p in model.parameters() if p.grad is not None]:
        gradient /= gradient.norm().clamp(min=1.0)


def main() -> None:
    torch.manual_seed(0)
    torch.set_float32_matmul_precision("high")
    features = torch.randn(7680, 64)
    classes = features[:, :10].argmax(1)
    loader = DataLoader(TensorDataset(features, classes), batch_size=256, pin_memory=True)
    model = nn.Sequential(
        nn.Linear(64, 256),
        nn.ReLU(),
        nn.Linear(256, 256),
        nn.ReLU(),
        nn.Linear(256, 10),
    ).cuda()
    optimizer = torch.optim.AdamW(model.parameters(), lr=0.01)

    correct = torch.zeros((), device="cuda")
    for inputs, labels in loader:
        inputs, labels = inputs.cuda(non_blocking=True), labels.cuda(non_blocking=True)
        logits = model(inputs)
        loss = nn.functional.cross_entropy(logits, labels)
        loss.backward()
        clip_gradients(model)
        optimizer.step()
        optimizer.zero_grad()
        correct += (logits.argmax(1) == labels).sum()

    print(f"accuracy {correct.item() / len(classes):.0%}")


if __name__ == "__main__":
    main()
