"""One training loop with a case that each detector must name, and a near miss beside it.

A line's comment lists the findings that it must have, as RULE/SEVERITY/CATEGORY, and it may have no
other. A line with no such comment must have none.
"""

import torch
from torch import nn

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
        if x.isnan().any():  # sync-d2h-copy/error/FORWARD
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
        offloaded.copy_(offloaded.cuda(non_blocking=True), non_blocking=True)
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
    return norm.item()  # sync-d2h-copy/warning/CLIP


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
        head(weight.detach()).sum().item()  # sync-d2h-copy/warning/UNKNOWN


def main():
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
        loss.item()  # sync-d2h-copy/note/UNKNOWN
        [metric.item() for metric in output[0, :5]]  # sync-d2h-copy/warning/UNKNOWN
        wait_in_every_way(loss.detach())
        if step % 10 == 5:
            torch.tensor(1.0, device="cuda")  # sync-h2d-copy/note/UNKNOWN
        if step < 4:
            torch.cuda.synchronize()
    torch.cuda.synchronize()


main()
