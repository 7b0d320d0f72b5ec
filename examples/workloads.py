"""Small models with synthetic data, and the command line that the examples share."""

import argparse
import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader, TensorDataset

CLASSES = 10
VOCABULARY = 1000
BATCH = 32

Wrap = Callable[[Callable[..., Any]], Callable[..., Any]]

# Ways to run a model or a function.
MODES: dict[str, Wrap] = {
    "eager": lambda function: function,
    "compiled": torch.compile,
    "graphed": partial(torch.compile, mode="reduce-overhead"),
}


class Transformer(nn.Module):
    def __init__(self, width: int = 128, layers: int = 2) -> None:
        super().__init__()
        self.embedding = nn.Embedding(VOCABULARY, width)
        layer = nn.TransformerEncoderLayer(width, 4, 4 * width, batch_first=True)
        self.encoder = nn.TransformerEncoder(layer, layers)
        self.head = nn.Linear(width, CLASSES)

    def forward(self, tokens: Tensor) -> Tensor:
        logits: Tensor = self.head(self.encoder(self.embedding(tokens)).mean(dim=1))
        return logits


def mlp() -> nn.Module:
    return nn.Sequential(nn.Linear(64, 256), nn.ReLU(), nn.Linear(256, CLASSES))


def convolution_net() -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(3, 16, 3, padding=1),
        nn.BatchNorm2d(16),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Conv2d(16, 32, 3, stride=2),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(32, CLASSES),
    )


def parser(description: str | None) -> argparse.ArgumentParser:
    result = argparse.ArgumentParser(description=description)
    result.add_argument("--model", choices=["transformer", "mlp", "conv"], default="transformer")
    result.add_argument("--steps", type=int, default=30)
    result.add_argument("--workers", type=int, default=0, help="DataLoader worker processes")
    result.add_argument("--time", action="store_true", help="print the median step time")
    return result


def timed(loader: DataLoader[tuple[Tensor, ...]], show: bool) -> Iterator[list[Tensor]]:
    durations = []
    for batch in loader:
        start = time.perf_counter()
        yield batch
        durations.append(time.perf_counter() - start)
    if show:
        print(f"step_ms {1000 * statistics.median(durations):.4f}")


def build(options: argparse.Namespace) -> tuple[nn.Module, Iterator[list[Tensor]]]:
    """Return the chosen model on the GPU, and one pinned batch for each step."""
    torch.manual_seed(0)
    torch.set_float32_matmul_precision("high")
    samples = BATCH * options.steps
    model: nn.Module
    if options.model == "transformer":
        model, inputs = Transformer(), torch.randint(VOCABULARY, (samples, 64))
    elif options.model == "mlp":
        model, inputs = mlp(), torch.randn(samples, 64)
    else:
        model, inputs = convolution_net(), torch.randn(samples, 3, 32, 32)
    dataset = TensorDataset(inputs, torch.randint(CLASSES, (samples,)))
    loader = DataLoader(dataset, BATCH, num_workers=options.workers, pin_memory=True)
    return model.cuda(), timed(loader, options.time)
