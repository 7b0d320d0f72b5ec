"""Trains a sequence classifier whose feed-forward layers are top-k mixtures of experts."""

import json
import tempfile
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.utils.data import DataLoader, TensorDataset

SEED = 7
STEPS = 26
BATCH_SIZE = 8
SEQ_LEN = 16
VOCAB = 512
CLASSES = 4
DIM = 32
LAYERS = 2
EXPERTS = 4
TOP_K = 2
AUX_WEIGHT = 0.01
LEARNING_RATE = 1e-3

device = torch.device("cuda")


class SparseMoE(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.router = nn.Linear(DIM, EXPERTS, bias=False)
        self.experts = nn.ModuleList(
            nn.Sequential(nn.Linear(DIM, 2 * DIM), nn.GELU(), nn.Linear(2 * DIM, DIM))
            for _ in range(EXPERTS)
        )

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        tokens = x.flatten(0, 1)
        probs = self.router(tokens).softmax(dim=-1)
        weights, chosen = probs.topk(TOP_K, dim=-1)
        weights = weights / weights.sum(dim=-1, keepdim=True)
        counts = (chosen.unsqueeze(-1) == torch.arange(EXPERTS, device=x.device)).sum(dim=(0, 1))

        # Sorting by expert lets one read of the counts size every expert's batch.
        order = chosen.flatten().argsort()
        rows = order // TOP_K
        groups = tokens[rows].split(counts.tolist())
        outputs = [expert(g) for expert, g in zip(self.experts, groups, strict=True) if len(g)]
        weighted = torch.cat(outputs) * weights.flatten()[order].unsqueeze(1)
        mixed = torch.zeros_like(tokens).index_add_(0, rows, weighted)

        balance = EXPERTS * (counts / chosen.numel() * probs.mean(dim=0)).sum()
        return mixed.view_as(x), balance


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norm1 = nn.LayerNorm(DIM)
        self.attention = nn.MultiheadAttention(DIM, 2, batch_first=True)
        self.norm2 = nn.LayerNorm(DIM)
        self.moe = SparseMoE()

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        h = self.norm1(x)
        x = x + self.attention(h, h, h, need_weights=False)[0]
        mixed, balance = self.moe(self.norm2(x))
        return x + mixed, balance


class Classifier(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embedding = nn.Embedding(VOCAB, DIM)
        self.blocks = nn.ModuleList(Block() for _ in range(LAYERS))
        self.head = nn.Linear(DIM, CLASSES)

    def forward(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        x = self.embedding(tokens)
        balances = []
        for block in self.blocks:
            x, balance = block(x)
            balances.append(balance)
        return self.head(x.mean(dim=1)), torch.stack(balances).mean()


def make_loader(batches: int, shuffle: bool) -> DataLoader[tuple[Tensor, ...]]:
    size = batches * BATCH_SIZE
    dataset = TensorDataset(torch.randint(VOCAB, (size, SEQ_LEN)), torch.randint(CLASSES, (size,)))
    return DataLoader(dataset, BATCH_SIZE, shuffle=shuffle, pin_memory=True)


@torch.no_grad()
def evaluate(model: Classifier, loader: DataLoader[tuple[Tensor, ...]]) -> float:
    model.eval()
    correct, seen = 0, 0
    for batch in loader:
        tokens, labels = (tensor.to(device, non_blocking=True) for tensor in batch)
        logits, _ = model(tokens)
        correct += (logits.argmax(dim=-1) == labels).sum().item()
        seen += len(labels)
    return correct / seen


def main(out_dir: Path) -> None:
    torch.manual_seed(SEED)
    train_loader, test_loader = make_loader(STEPS, shuffle=True), make_loader(4, shuffle=False)
    model = Classifier().to(device)
    optimizer = torch.optim.AdamW(model.parameters(), LEARNING_RATE)

    history = []
    for step, batch in enumerate(train_loader):
        tokens, labels = (tensor.to(device, non_blocking=True) for tensor in batch)
        logits, aux_loss = model(tokens)
        loss = F.cross_entropy(logits, labels) + AUX_WEIGHT * aux_loss
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        history.append({"step": step, "loss": loss.item()})

    accuracy = evaluate(model, test_loader)
    print(f"final loss {history[-1]['loss']:.4f}, test accuracy {accuracy:.3f}")
    (out_dir / "history.json").write_text(json.dumps(history))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as out:
        main(Path(out))
