"""Jobs whose layers may each ask for the model's dtype. Usage: walking_jobs.py JOB bug|fixed"""

import json
import sys
import threading

import torch
from torch import nn

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
HAS_BUG = sys.argv[2] == "bug"
torch.manual_seed(0)


def model_dtype():
    return tuple(model.parameters())[0].dtype if HAS_BUG else torch.float32


class Block(nn.Linear):
    def forward(self, x):
        return super().forward(x.to(model_dtype()))


class OtherBlock(nn.Linear):
    def forward(self, x):
        return x + super().forward(x.to(model_dtype()))


model = nn.Sequential(*[kind(4, 4) for kind in [Block, OtherBlock] * 8]).to(DEVICE)


def train(forward=model, micro_batches=1, steps=13):
    optimizer = torch.optim.SGD(model.parameters())
    x = torch.randn(2, 4).to(DEVICE)
    for _ in range(steps):
        for _ in range(micro_batches):
            loss = forward(x).square().mean()
            loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    print("result", json.dumps(loss.item().hex()))


def accumulates():
    train(micro_batches=6, steps=4)


def on_a_thread():
    thread = threading.Thread(target=train)
    thread.start()
    thread.join()


def compiles():
    compiled = torch.compile(model, backend="aot_eager", fullgraph=True)
    with torch._dynamo.config.patch(error_on_recompile=True):
        train(compiled)


globals()[sys.argv[1]]()
