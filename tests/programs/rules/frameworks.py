"""Usage: frameworks.py JOB [NAME=VALUE...]

Small jobs under real frameworks. Each NAME=VALUE is a Python literal, and goes to the job's
function, which hands what it does not know to the framework.
"""

import ast
import os
import sys
import tempfile

import torch
from torch import nn
from torch.utils.data import DataLoader

STEPS, BATCH, WIDTH = 10, 8, 64


def texts(length=16):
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


def trainer(model=None, encoded=False, own_code=False, **arguments):
    from accelerate.utils import send_to_device
    from transformers import BatchEncoding, Trainer, TrainingArguments, default_data_collator

    class OwnTrainer(Trainer):
        def compute_loss(self, *arguments, **keywords):
            loss = super().compute_loss(*arguments, **keywords)
            weight = send_to_device(torch.rand(16), loss.device)
            return loss if torch.isnan(loss) else loss * weight.mean()

    def collate(rows):
        batch = default_data_collator(rows)
        return BatchEncoding(batch) if encoded else batch

    with tempfile.TemporaryDirectory() as folder:
        arguments |= {"num_train_epochs": 1, "report_to": "none", "save_strategy": "no"}
        make = OwnTrainer if own_code else Trainer
        model = language_model(**model or {})
        make(model, TrainingArguments(folder, **arguments), collate, texts()).train()


def perceptron():
    return nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.ReLU(), nn.Linear(WIDTH, WIDTH))


def rows():
    return DataLoader(torch.randn(STEPS * BATCH, WIDTH), BATCH, pin_memory=True)


def lightning(package="lightning.pytorch", **arguments):
    framework = __import__(package, fromlist=["Trainer"])

    class Module(framework.LightningModule):
        def __init__(self):
            super().__init__()
            self.layers = perceptron()

        def training_step(self, batch):
            return self.layers(batch).float().square().mean()

        def configure_optimizers(self):
            return torch.optim.AdamW(self.parameters())

    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    framework.Trainer(max_epochs=1, **quiet, **arguments).fit(Module(), rows())


def join_alone(folder):
    os.environ.update(RANK="0", LOCAL_RANK="0", WORLD_SIZE="1")
    torch.distributed.init_process_group("nccl", f"file://{folder}/store", rank=0, world_size=1)


def deepspeed(**config):
    import deepspeed

    config = {
        "train_micro_batch_size_per_gpu": BATCH,
        "optimizer": {"type": "AdamW", "params": {"torch_adam": True}},
        "zero_optimization": {"stage": 2, "reduce_bucket_size": 1 << 20},
    } | config
    with tempfile.TemporaryDirectory() as folder:
        join_alone(folder)
        engine = deepspeed.initialize(model=perceptron(), config=config)[0]
        dtype = next(engine.parameters()).dtype
        for batch in rows():
            engine.backward(engine(batch.cuda(non_blocking=True).to(dtype)).float().square().mean())
            engine.step()
        torch.distributed.destroy_process_group()


if __name__ == "__main__":
    torch.manual_seed(0)
    pairs = (argument.split("=", 1) for argument in sys.argv[2:])
    globals()[sys.argv[1]](**{name: ast.literal_eval(value) for name, value in pairs})
