# mypy: disable-error-code="import-not-found", allow-subclassing-any
"""A classifier under Lightning's Trainer, which logs its accuracy and shows its loss."""

import inputs
import lightning
import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader
from torchmetrics.classification import MulticlassAccuracy


class Classifier(lightning.LightningModule):
    def __init__(self, tuned: bool) -> None:
        super().__init__()
        self.tuned = tuned
        self.layers = nn.Sequential(
            nn.Flatten(), nn.Linear(768, 32), nn.ReLU(), nn.Linear(32, inputs.CLASSES)
        )
        self.accuracy = MulticlassAccuracy(inputs.CLASSES, average="micro" if tuned else "macro")

    def training_step(self, batch: list[Tensor]) -> Tensor:
        images, labels = batch
        logits = self.layers(images)
        loss = nn.functional.cross_entropy(logits, labels)
        self.log("loss", loss, prog_bar=not self.tuned)
        self.log("accuracy", self.accuracy(logits, labels))
        return loss

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.AdamW(self.parameters())


def main() -> None:
    tuned = inputs.is_tuned(__doc__)
    settings = {"precision": "bf16-mixed"} if tuned else {}
    trainer = lightning.Trainer(max_epochs=1, logger=False, enable_checkpointing=False, **settings)
    trainer.fit(Classifier(tuned), DataLoader(inputs.images(), inputs.BATCH, pin_memory=tuned))


if __name__ == "__main__":
    main()
