"""Trains a small residual image classifier with DistributedDataParallel."""

import logging
import os
import tempfile
from pathlib import Path

import torch
import torch.distributed as dist
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset

EPOCHS = 3
BATCH_SIZE = 16
TRAIN_IMAGES = 288
VAL_IMAGES = 96
IMAGE_SIZE = 16
CLASSES = 10
WIDTH = 16
LEARNING_RATE = 0.05
PRINT_FREQ = 5

Loader = DataLoader[tuple[Tensor, ...]]
log = logging.getLogger("train")


def conv_bn(inputs: int, outputs: int, stride: int = 1) -> nn.Sequential:
    conv = nn.Conv2d(inputs, outputs, 3, stride, padding=1, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs))


class Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.body = nn.Sequential(conv_bn(width, width), nn.ReLU(), conv_bn(width, width))

    def forward(self, x: Tensor) -> Tensor:
        return F.relu(x + self.body(x))


def build_model() -> nn.Module:
    return nn.Sequential(
        conv_bn(3, WIDTH),
        nn.ReLU(),
        Residual(WIDTH),
        conv_bn(WIDTH, 2 * WIDTH, stride=2),
        nn.ReLU(),
        Residual(2 * WIDTH),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(2 * WIDTH, CLASSES),
    )


def make_dataset(size: int) -> TensorDataset:
    images = torch.randint(256, (size, 3, IMAGE_SIZE, IMAGE_SIZE), dtype=torch.uint8)
    return TensorDataset(images, torch.randint(CLASSES, (size,)))


def to_device(batch: list[Tensor], device: torch.device) -> tuple[Tensor, Tensor]:
    images, labels = (tensor.to(device, non_blocking=True) for tensor in batch)
    return images.float().div_(127.5).sub_(1.0), labels


def train_one_epoch(
    model: nn.Module, loader: Loader, optimizer: torch.optim.Optimizer, device: torch.device
) -> float:
    model.train()
    loss_sum = torch.zeros((), device=device)
    for step, batch in enumerate(loader):
        images, labels = to_device(batch, device)
        logits = model(images)
        loss = F.cross_entropy(logits, labels)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        loss_sum += loss.detach()
        if step % PRINT_FREQ == 0 and dist.get_rank() == 0:
            log.info("step %d/%d loss %.4f", step, len(loader), loss.item())
    dist.all_reduce(loss_sum, dist.ReduceOp.AVG)
    return loss_sum.item() / len(loader)


@torch.no_grad()
def validate(model: nn.Module, loader: Loader, device: torch.device) -> tuple[float, float]:
    model.eval()
    loss_sum, seen = 0.0, 0
    correct = torch.zeros((), device=device)
    for batch in loader:
        images, labels = to_device(batch, device)
        logits = model(images)
        loss_sum += F.cross_entropy(logits, labels, reduction="sum").item()
        correct += (logits.argmax(dim=1) == labels).sum()
        seen += len(labels)
    totals = torch.tensor([loss_sum, 0.0, seen], device=device)
    totals[1] = correct
    dist.all_reduce(totals)
    total_loss, total_correct, total_seen = totals.tolist()
    return total_loss / total_seen, total_correct / total_seen


def main(out_dir: Path) -> None:
    rank, world_size = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
    torch.cuda.set_device(device)
    dist.init_process_group("nccl", os.environ.get("STORE_URL"), rank=rank, world_size=world_size)
    logging.basicConfig(level=logging.INFO if rank == 0 else logging.WARNING)
    torch.manual_seed(42)

    train_set, val_set = make_dataset(TRAIN_IMAGES), make_dataset(VAL_IMAGES)
    sampler: DistributedSampler[int] = DistributedSampler(train_set)
    val_sampler: DistributedSampler[int] = DistributedSampler(val_set, shuffle=False)
    train_loader = DataLoader(train_set, BATCH_SIZE, sampler=sampler, pin_memory=True)
    val_loader = DataLoader(val_set, BATCH_SIZE, sampler=val_sampler, pin_memory=True)

    network = build_model().to(device)
    model = DistributedDataParallel(network, device_ids=[device])
    optimizer = torch.optim.SGD(model.parameters(), LEARNING_RATE, momentum=0.9, weight_decay=5e-4)
    scheduler = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, EPOCHS)

    for epoch in range(EPOCHS):
        sampler.set_epoch(epoch)
        train_loss = train_one_epoch(model, train_loader, optimizer, device)
        val_loss, accuracy = validate(model, val_loader, device)
        scheduler.step()
        log.info("epoch %d train %.4f val %.4f top-1 %.3f", epoch, train_loss, val_loss, accuracy)
    if rank == 0:
        torch.save(network.state_dict(), out_dir / "final.pt")
    dist.destroy_process_group()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as out:
        main(Path(out))
