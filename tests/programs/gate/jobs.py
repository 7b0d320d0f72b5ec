"""A training loop whose size, precision and habits are set by its arguments, as NAME=VALUE."""

import json
import sys

import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

plan = dict(word.split("=") for word in sys.argv[1:])
layers, width, rows, passes, seed = (
    int(plan.get(name, usual))
    for name, usual in [("layers", 2), ("width", 16), ("rows", 8), ("passes", 1), ("seed", 0)]
)
torch.manual_seed(seed)
LENGTH = 12


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.positions, self.tokens = nn.Embedding(LENGTH, width), nn.Embedding(50, width)
        self.blocks = nn.Sequential(*[nn.Linear(width, width) for _ in range(layers)])
        if "recurrent" in plan:
            self.recurrent = nn.LSTM(width, width, batch_first=True)

    def forward(self, ids):
        x = self.positions(torch.arange(LENGTH, device=ids.device)) + self.tokens(ids)
        x = nn.functional.dropout(x, float(plan.get("dropout", 0)))
        if "aside" in plan:
            x = x + self.tokens.weight[0].half().square().float()
        if "recurrent" in plan:
            x = self.recurrent(x)[0]
        if "recompute" in plan:
            return checkpoint(self.blocks, x, use_reentrant=False)
        return self.blocks(x)


model = Model().to("cuda", getattr(torch, plan.get("dtype", "float32")))
forward = torch.compile(model, backend="aot_eager", dynamic=True) if "compile" in plan else model
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
kept = []
for step in range(14):
    for _ in range(passes):
        size = int(torch.randint(1, 4000, ())) if "ragged" in plan else rows
        ids = torch.zeros(size, LENGTH, dtype=torch.long, device="cuda")
        with torch.autocast("cuda", torch.bfloat16, enabled="autocast" in plan):
            loss = forward(ids).float().square().mean()
        loss.backward()
        loss.item()
    for _ in range(int(plan.get("launches", 0))):
        ids.add_(0)  # the launches
    if "sync" in plan:
        torch.cuda.synchronize()  # the sync
    if "leak" in plan and step % 3 == 0:
        kept.append(torch.empty(4096, device="cuda"))  # the leak
    if "save" in plan and step % 5 == 4:
        torch.save([torch.empty(int(plan["save"]), device="cuda")], "/dev/null")
    if "evaluate" in plan and step % 3 == 2:
        with torch.set_grad_enabled(plan["evaluate"] == "with_grad"):
            kept[:] = [model(ids.repeat(4096, 1)).sum()]
        kept.clear()
    optimizer.step()
    optimizer.zero_grad()
print("result", json.dumps(sum(parameter.numel() for parameter in model.parameters())))
