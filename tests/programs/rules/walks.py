"""Walks outside the backward pass, in models of 16 layers, and their near misses.

The comment on a line gives the evidence of the repeated-work finding that it must have.
The program prints how often it ran the walks that count themselves.
"""

import collections
import copy
import functools
import json

import torch
from torch import nn

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
LAYERS, STEPS = 16, 12
calls = collections.Counter()


class Layer(nn.Linear):
    def __init__(self, index):
        super().__init__(4, 4)
        self.index, self.label = index, f"layer {index}"

    def forward(self, x):
        for look in LOOKS:
            look(self, x)
        return super().forward(x.to(model_dtype())).tanh()


def model_dtype():
    calls["model_dtype"] += 1
    return tuple(model.parameters())[0].dtype  # parameters


def finds_itself(layer, _):
    for name, module in model.named_modules():  # modules
        if module is layer:
            return name


def reads_state(layer, _):
    return model.state_dict()[f"{layer.index}.weight"]  # parameters


def finds_its_settings(layer, _):
    return [entry for entry in settings if entry["label"] == layer.label]  # loop


def finds_its_depth(layer, _):
    for depth in range(LAYERS):  # loop
        if labels[depth] == layer.label:
            return depth


def own_parameters(layer, _):
    return sum(p.numel() for p in own[layer.index].parameters())


def own_names(layer, _):
    return [getattr(own[layer.index], name).ndim for name in own_keys]


def first_dtype(layer, _):
    return next(layer.parameters()).dtype, next(model.parameters()).dtype


def time_steps(_, x):
    for _ in range(LAYERS):
        x = x * 0.5


def offsets_of_experts(*_):
    offsets = [0]
    for count in [2] * LAYERS:
        offsets.append(offsets[-1] + count)


def runs_shared_experts(layer, x):
    for index, expert in enumerate(experts):
        if index % 8 == layer.index % 8:
            expert(x)


def mixes_a_shared_bank(*_):
    return sum(template * 2 for template in bank)


def concatenates(layer, x):
    features[layer.index :] = [x.detach()]
    return any(feature.requires_grad for feature in features), torch.cat(features)


def watches_norms(*_):
    return [p.detach().norm() for p in parameters]  # parameters


def name_of(parameter):
    calls["name_of"] += 1
    return next(name for name, p in model.named_parameters() if p is parameter)  # parameters


def decays():
    return [p for p in parameters if any(p is q for q in weights)]  # parameters


def nested_loops():
    for parameter in parameters:
        for other in parameters:  # parameters
            if other is parameter:
                break


def later_ones():
    for index, _ in enumerate(parameters):
        sorted(parameters[index:], key=lambda p: p.ndim)  # parameters


def averages():
    for name, value in average.items():
        value.lerp_(model.state_dict()[name], 0.1)  # parameters


def one_walk():
    names = {p: name for name, p in model.named_parameters()}
    return [names[p] for p in parameters]


def walk_for_each_token():
    for prompt in labels:
        model.train()
        first = model[:LAYERS]
        len(prompt), list(first.parameters())


@functools.cache
def only_once():
    return [[q for q in parameters if q is p] for p in parameters]


def only_in_warm_up(step):
    return [[q for q in parameters if q is p] for p in parameters if step < 5]


LOOKS = [
    finds_itself,
    reads_state,
    finds_its_settings,
    finds_its_depth,
    own_parameters,
    own_names,
    first_dtype,
    time_steps,
    offsets_of_experts,
    runs_shared_experts,
    mixes_a_shared_bank,
    concatenates,
]
model = nn.Sequential(*map(Layer, range(LAYERS))).to(DEVICE)
parameters = list(model.parameters())
weights, labels = parameters[::2], [layer.label for layer in model]
settings = [{"label": label} for label in labels]
own_keys = [f"w{i}" for i in range(LAYERS)]
own = [nn.ParameterDict({key: torch.ones(1) for key in own_keys}) for _ in model]
experts = nn.ModuleList(nn.Linear(4, 4) for _ in range(LAYERS)).to(DEVICE)
bank, features = [expert.weight for expert in experts], []
average = copy.deepcopy(model.state_dict())
for layer in model:
    layer.register_forward_hook(lambda *_: watches_norms() and None)
optimizer = torch.optim.AdamW(parameters)
x = torch.ones(2, 4, device=DEVICE)

for step in range(STEPS):
    model(x).sum().backward()
    nn.utils.clip_grad_norm_(parameters, 1.0)
    optimizer.step()
    optimizer.zero_grad()
    for parameter in parameters:
        name_of(parameter)
    for parameter in parameters:
        sum(p is parameter for p in parameters)  # parameters
    decays(), nested_loops(), later_ones(), averages()
    one_walk(), walk_for_each_token(), only_once(), only_in_warm_up(step)
print("result", json.dumps({name: count / STEPS for name, count in calls.items()}))
