"""One training loop with a case that each rule must name, and a near miss beside it.

A line's comment lists the findings that it must have, as RULE/SEVERITY/CATEGORY, and it may have no
other. A line with no such comment must have none. Words in quotes must be in the fix.
"""

import torch
from torch import nn

torch.set_float32_matmul_precision("high")

LARGE = 1 << 15
constant = torch.randn(LARGE)
pinned_constant = torch.randn(LARGE).pin_memory()
small_constant = torch.randn(LARGE // 4).pin_memory()
refilled = torch.empty(LARGE).pin_memory()
sparse = torch.zeros(LARGE * 8).pin_memory()
offloaded = torch.zeros(LARGE).pin_memory()
readback = torch.zeros(()).pin_memory()


class Layer(nn.Linear):
    def forward(self, x):
        if x.isnan().any():  # sync-d2h-copy/error/FORWARD "keep the values"
            raise ValueError
        return super().forward(x)


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(*[Layer(16, 16) for _ in range(4)])

    def forward(self, x):
        constant.cuda()  # sync-h2d-copy/error/FORWARD repeated-upload/warning/FORWARD
        pinned_constant.cuda(non_blocking=True)  # repeated-upload/warning/FORWARD
        small_constant.cuda(non_blocking=True)
        refilled.normal_().cuda(non_blocking=True)
        sparse.cuda(non_blocking=True)
        offloaded.copy_(offloaded.cuda(non_blocking=True) + 1, non_blocking=True)
        torch.randn(LARGE).cuda(non_blocking=True)  # pageable-async-copy/warning/FORWARD
        torch.randn(8).cuda(non_blocking=True)  # pageable-async-copy/note/FORWARD
        return self.layers(x)


class Cached(torch.utils.data.IterableDataset):
    def __iter__(self):
        while True:
            yield pinned_constant.cuda(non_blocking=True)  # repeated-upload/note/DATA


def every_parameter(parameter):
    parameter.grad.norm().item()  # sync-d2h-copy/error/BACKWARD


def one_tensor(gradient):
    gradient.norm().item()  # sync-d2h-copy/warning/BACKWARD


def clip_gradients(model):
    norm = torch.nn.utils.get_total_norm([p.grad for p in model.parameters()])
    return norm.item()  # sync-d2h-copy/warning/CLIP "clamp"


def wait_in_every_way(loss):
    torch.cuda.synchronize()  # explicit-sync/warning/UNKNOWN
    small_constant.cuda(non_blocking=True)
    torch.cuda.current_stream().synchronize()  # explicit-sync/warning/UNKNOWN
    loss.add(1)
    torch.cuda.current_stream().record_event().synchronize()  # explicit-sync/warning/UNKNOWN
    readback.copy_(loss, non_blocking=True)
    copied = torch.cuda.current_stream().record_event()
    loss.add(1)
    copied.synchronize()  # explicit-sync/note/UNKNOWN
    torch.cuda.Stream().wait_stream(torch.cuda.current_stream())
    copied.query()


def evaluate(weight):
    head = nn.ReLU()
    for _ in range(16):
        head(weight.detach()).sum().item()  # sync-d2h-copy/warning/EVAL


def read_numbers_in_passing(x):
    zero, count = x.new_zeros(()), x.new_ones((), dtype=torch.long)
    x.masked_fill(x < 0, zero)  # sync-d2h-copy/note/UNKNOWN "a Python number"
    x.masked_fill(x < 0, 0.0)
    x[:count]  # sync-d2h-copy/note/UNKNOWN "bounds"
    x[x < 0]  # sync-d2h-copy/note/UNKNOWN "masked_fill"


class Guarded(torch.optim.SGD):
    def step(self):
        self.param_groups[0]["params"][0].sum().item()  # sync-d2h-copy/note/OPTIMIZER "clamp"


class Updates:
    def __init__(self):
        self.weight = torch.ones(4, device="cuda", requires_grad=True)
        self.weight.grad = torch.zeros_like(self.weight)
        self.scaler = torch.amp.GradScaler()
        self.plain, self.guarded = torch.optim.SGD([self.weight]), Guarded([self.weight])
        self.fused = torch.optim.Adam([self.weight], fused=True)
        self.adam = torch.optim.Adam([self.weight], foreach=False)

    def run(self):
        self.scaler.scale(self.weight.grad)
        self.scaler.step(self.plain)  # sync-d2h-copy/note/OPTIMIZER "fused=True takes the flag"
        self.scaler.step(self.fused)
        self.scaler.update()
        self.guarded.step()
        self.adam.step()  # sync-d2h-copy/note/OPTIMIZER "capturable=True"
        state = self.adam.state[self.weight]
        state["step"] = state["step"].cuda()


def main():
    updates = Updates()
    averaging = nn.Sequential(*[nn.BatchNorm1d(4, momentum=None) for _ in range(4)]).cuda()
    model = Model().cuda()
    optimizer = torch.optim.SGD(model.parameters())
    for parameter in model.parameters():
        parameter.register_post_accumulate_grad_hook(every_parameter)
    cached = iter(torch.utils.data.DataLoader(Cached(), batch_size=None))
    for step in range(30):
        sparse.zero_()[100 + step] = 1
        next(cached)
        torch.tensor(0.0, device="cuda")  # sync-h2d-copy/error/UNKNOWN
        x = torch.randn(1, 16).to("cuda")  # sync-h2d-copy/warning/DATA
        torch.randint(9, (1,)).to("cuda")  # sync-h2d-copy/warning/DATA
        averaging(x.view(4, 4))  # sync-d2h-copy/warning/FORWARD "ready-made layer"
        read_numbers_in_passing(x)
        output = model(x)
        output.register_hook(one_tensor)
        torch.ones(1, 16).to("cuda")  # sync-h2d-copy/error/UNKNOWN
        torch.randint(1000, (8,)).to("cuda")  # sync-h2d-copy/warning/DATA
        loss = output.sum()
        loss.backward()
        evaluate(model.layers[0].weight)
        torch.randn(1, 16).to("cuda")  # sync-h2d-copy/error/UNKNOWN
        clip_gradients(model)
        [p.grad.norm().item() for p in model.parameters()]  # sync-d2h-copy/error/UNKNOWN
        optimizer.step()
        updates.run()
        loss.item()  # sync-d2h-copy/note/UNKNOWN "detach"
        [metric.item() for metric in output[0, :5]]  # sync-d2h-copy/warning/UNKNOWN
        wait_in_every_way(loss.detach())
        if step % 10 == 5:
            torch.tensor(1.0, device="cuda")  # sync-h2d-copy/note/UNKNOWN
        if step < 4:
            torch.cuda.synchronize()
    torch.cuda.synchronize()


main()
