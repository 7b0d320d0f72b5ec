"""Usage: frameworks.py JOB [NAME=VALUE...]

Small jobs under real frameworks. Each NAME=VALUE is a Python literal, and goes to the job's
function, which hands what it does not know to the framework. With ddp=True, the job joins the
group that the gallery's launch.py arranges, or else is the one rank of its own.
"""

import ast
import contextlib
import os
import sys
import tempfile
import time

import torch
from torch import nn
from torch.utils.data import DataLoader

STEPS, BATCH, WIDTH = 12, 8, 64


def texts(length=32):
    tokens = torch.randint(200, (STEPS * BATCH, length))
    return [{"input_ids": row, "labels": row} for row in tokens]


def language_model(kind="llama", padded_to=None, **settings):
    from transformers import AutoConfig, AutoModelForCausalLM

    sizes = {"hidden_size": WIDTH, "num_hidden_layers": 2, "num_attention_heads": 2}
    sizes |= {"intermediate_size": 2 * WIDTH, "vocab_size": 256}
    attention = settings.pop("attn_implementation", None)
    config = AutoConfig.for_model(kind, **sizes | settings)
    model = AutoModelForCausalLM.from_config(config, attn_implementation=attention)
    if padded_to:
        model.resize_token_embeddings(pad_to_multiple_of=padded_to, mean_resizing=False)
    return model


def image_model():
    from transformers import ResNetConfig, ResNetForImageClassification

    config = ResNetConfig(embedding_size=32, hidden_sizes=[32], depths=[1], layer_type="basic")
    return ResNetForImageClassification(config)


def labelled_images():
    return [{"pixel_values": image, "labels": 0} for image in torch.randn(STEPS * BATCH, 3, 32, 32)]


def trainer(
    model=None, images=False, encoded=False, own_code=False, foreach=None, delay=0, **arguments
):
    from accelerate.utils import send_to_device
    from transformers import BatchEncoding, Trainer, TrainingArguments, default_data_collator

    class OwnTrainer(Trainer):
        def compute_loss(self, *arguments, **keywords):
            loss = super().compute_loss(*arguments, **keywords)
            weight = send_to_device(torch.rand(16), loss.device)
            return loss if torch.isnan(loss) else loss * weight.mean()

    def collate(rows):
        if delay:
            time.sleep(delay)
        batch = default_data_collator(rows)
        return BatchEncoding(batch) if encoded else batch

    with tempfile.TemporaryDirectory() as folder:
        arguments = {"num_train_epochs": 1, "report_to": "none", "save_strategy": "no"} | arguments
        make = OwnTrainer if own_code else Trainer
        model = image_model() if images else language_model(**model or {})
        own = None if foreach is None else torch.optim.AdamW(model.parameters(), foreach=foreach)
        arguments = TrainingArguments(folder, **arguments)
        data = labelled_images() if images else texts()
        make(model, arguments, collate, data, optimizers=(own, None)).train()


def plain_language_model(masked=False, **settings):
    model = language_model(**settings).cuda()
    optimizer = torch.optim.AdamW(model.parameters())
    for batch in DataLoader(texts(), BATCH):
        batch |= {"attention_mask": torch.ones_like(batch["labels"])} if masked else {}
        with torch.autocast("cuda", torch.bfloat16):
            loss = model(**{name: value.cuda() for name, value in batch.items()}).loss
        update(optimizer, loss)


def update(optimizer, loss):
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()


def perceptron():
    return nn.Sequential(*(nn.Linear(WIDTH, WIDTH) for _ in range(12)))


def rows():
    return DataLoader(torch.randn(STEPS * BATCH, WIDTH), BATCH, pin_memory=True)


def images_of_many_sizes():
    return DataLoader([torch.randn(BATCH, 3, 16 + step, 16) for step in range(STEPS)], None)


def accelerate(find_unused=False, **arguments):
    from accelerate import Accelerator, DistributedDataParallelKwargs

    handler = DistributedDataParallelKwargs(find_unused_parameters=find_unused)
    accelerator = Accelerator(kwargs_handlers=[handler], **arguments)
    model = perceptron()
    optimizer = torch.optim.AdamW(model.parameters())
    model, optimizer, batches = accelerator.prepare(model, optimizer, rows())
    for batch in batches:
        accelerator.backward(model(batch).square().mean())
        optimizer.step()
        optimizer.zero_grad()


def timm(name="test_vit", switch=None, ema=None, clip_mode="norm", foreach=None, **settings):
    import timm.optim
    import timm.utils

    for function, arguments in (switch or {}).items():
        getattr(timm.layers, function)(**arguments)
    model = timm.create_model(name, img_size=64, num_classes=8, **settings).cuda()
    optimizer = timm.optim.create_optimizer_v2(model, "nadamw", foreach=foreach)
    average = getattr(timm.utils, ema[0])(model, **ema[1]) if ema else None
    scaler = timm.utils.NativeScaler()
    for _ in range(STEPS):
        loss = model(torch.randn(BATCH, 3, 64, 64, device="cuda")).square().mean()
        scaler(loss, optimizer, 1.0, clip_mode, model.parameters())
        optimizer.zero_grad()
        if average:
            average.update(model)


def lightning(package="lightning.pytorch", images=False, twice=False, **arguments):
    framework = __import__(package, fromlist=["Trainer"])

    class Module(framework.LightningModule):
        def __init__(self):
            super().__init__()
            self.layers = nn.Conv2d(3, 8, 3) if images else perceptron()

        def training_step(self, batch):
            batch = self.layers(batch) if twice else batch
            return self.layers(batch).float().square().mean()

        def configure_optimizers(self):
            return torch.optim.AdamW(self.parameters())

    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    batches = images_of_many_sizes() if images else rows()
    framework.Trainer(max_epochs=1, **quiet, **arguments).fit(Module(), batches)


def deepspeed(foreach=None, **config):
    import deepspeed

    config = {
        "train_micro_batch_size_per_gpu": BATCH,
        "optimizer": {"type": "AdamW", "params": {"torch_adam": True, "foreach": foreach}},
    } | config
    engine = deepspeed.initialize(model=perceptron(), config=config)[0]
    dtype = next(engine.parameters()).dtype
    for batch in rows():
        engine.backward(engine(batch.cuda(non_blocking=True).to(dtype)).float().square().mean())
        engine.step()


@contextlib.contextmanager
def group():
    if "STORE_URL" not in os.environ:
        os.environ.update(RANK="0", LOCAL_RANK="0", WORLD_SIZE="1")
    rank, size = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    torch.cuda.set_device(rank)
    with tempfile.TemporaryDirectory() as folder:
        store = os.environ.get("STORE_URL", f"file://{folder}/store")
        torch.distributed.init_process_group("nccl", store, rank=rank, world_size=size)
        yield
        torch.distributed.destroy_process_group()


if __name__ == "__main__":
    torch.manual_seed(0)
    pairs = (argument.split("=", 1) for argument in sys.argv[2:])
    keywords = {name: ast.literal_eval(value) for name, value in pairs}
    is_in_group = keywords.pop("ddp", sys.argv[1] == "deepspeed")
    with group() if is_in_group else contextlib.nullcontext():
        globals()[sys.argv[1]](**keywords)
