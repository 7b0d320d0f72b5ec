"""Changes to a PyTorch loop: pull_requests.py NAME old|new. A guilty line ends in its name."""

import sys

import torch

NAME, NEW = sys.argv[1], sys.argv[2] == "new"
model = torch.nn.Sequential(*[torch.nn.Linear(16, 16) for _ in range(4)]).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
inputs = torch.ones(8, 16, device="cuda")


def train(x=inputs):
    loss = model(x).square().mean()
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    return loss.detach()


def final_evaluation():
    for _ in range(14):
        train()
    total = 0
    for _ in range(20):
        loss = model(inputs).mean().detach()
        total += loss.item() if NEW else loss  # final_evaluation
    float(total)


def early_norms():
    for step in range(24):
        train()
        for parameter in model.parameters() if NEW and step < 8 else ():
            parameter.norm().item()  # early_norms


def loader(non_blocking):
    for x in torch.utils.data.DataLoader(torch.ones(14 * 8, 16), 8, pin_memory=not NEW):
        train(x.cuda(non_blocking=non_blocking))  # unpinned, unpinned_and_blocking


def unpinned():
    loader(True)


def unpinned_and_blocking():
    loader(False)


def whole_buffer():
    buffer = torch.ones(1 << 18, device="cuda")
    for _ in range(14):
        train()
        (buffer if NEW else buffer[:1]).cpu()  # whole_buffer


def average_in_a_loop():
    live = [parameter.detach() for parameter in model.parameters()] * 2
    averages = [each.clone() for each in live]
    for _ in range(14):
        train()
        for average, each in zip(averages, live, strict=True) if NEW else ():
            average.mul_(0.9).add_(each, alpha=0.1)  # average_in_a_loop


def check_in_place_of_log():
    def check():
        if NEW:
            model[0].weight.norm().item()  # check_in_place_of_log

    def log(loss):
        if not NEW:
            loss.item()

    for _ in range(14):
        log(train())
        check()


class Meter:
    def update(self, value):
        self.last = float(value)


def into_method():
    for _ in range(14):
        if NEW:
            Meter().update(train())
        else:
            train().item()


def second_read_first():
    for _ in range(14):
        loss, size = train(), model[0].weight.detach().norm()
        if NEW:
            Meter().update(size)
        loss.item()


def late_read():
    host, done = torch.empty((), pin_memory=True), torch.cuda.Event()
    for step in range(14):
        loss = train()
        if not NEW:
            loss.item()
            continue
        if step:
            done.synchronize()
        host.copy_(loss, non_blocking=True)
        done.record()


globals()[NAME]()
