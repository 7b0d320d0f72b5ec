# mypy: disable-error-code="import-not-found"
"""A ResNet on two ranks with timm's parts: SyncBatchNorm, mixup, fp16, clipping and an EMA."""

import inputs
import timm
import torch
from timm.data import Mixup
from timm.layers import convert_sync_batchnorm
from timm.loss import SoftTargetCrossEntropy
from timm.optim import create_optimizer_v2
from timm.utils import ModelEmaV3, NativeScaler
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader


def main() -> None:
    tuned = inputs.is_tuned(__doc__)
    device = inputs.join_ranks()
    layout = torch.channels_last if tuned else torch.contiguous_format
    model = timm.create_model("test_resnet", num_classes=inputs.CLASSES)
    model = model.to(device, memory_format=layout)
    model = model if tuned else convert_sync_batchnorm(model)
    average = ModelEmaV3(model)
    optimizer = create_optimizer_v2(model, "adamw", lr=1e-3, **({"fused": True} if tuned else {}))
    replica = DistributedDataParallel(model, device_ids=[device])
    mixup, criterion = Mixup(num_classes=inputs.CLASSES), SoftTargetCrossEntropy()
    scaler = NativeScaler()
    batches = DataLoader(inputs.images(), inputs.BATCH, pin_memory=True)
    for step, batch in enumerate(batches):
        images, targets = mixup(*(tensor.to(device, non_blocking=True) for tensor in batch))
        with torch.autocast("cuda", torch.float16):
            loss = criterion(replica(images.to(memory_format=layout)), targets)
        scaler(loss, optimizer, clip_grad=1.0, parameters=model.parameters())
        optimizer.zero_grad()
        average.update(model, step=step)
    torch.distributed.destroy_process_group()


if __name__ == "__main__":
    main()
