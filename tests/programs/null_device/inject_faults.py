"""Runs a script as Python would, on a null device with a fault of each kind in its twins."""

import os
import runpy
import sys
from pathlib import Path

import torch

torch.cuda.init()
TWINS = sys.modules["stalltrace_values.twins"].TWINS


def unfair_dropout(x, p, train):
    mask = torch.ones_like(x, dtype=torch.bool)
    return x * mask, mask


TWINS["aten::histc"] = lambda *arguments: [torch.histc(*arguments).roll(1)]
TWINS["aten::log_sigmoid_backward"] = lambda gradient, x, _: [gradient * torch.sigmoid(x)]
TWINS["aten::native_dropout"] = unfair_dropout
TWINS["aten::_log_softmax"] = lambda *_: 1 / 0
TWINS["aten::_softmax"] = lambda *_: os._exit(7)

del sys.argv[0]
sys.path.insert(0, str(Path(sys.argv[0]).parent))
runpy.run_path(sys.argv[0], run_name="__main__")
