"""Trains with DeepSpeed's ZeRO, and prints what it counted itself. Ranks meet in a file store."""

import argparse
import json
import os
import sys

import numpy
import torch
from torch import nn
from torch.distributed.elastic.agent.server import api
from torch.utils.checkpoint import checkpoint

parser = argparse.ArgumentParser()
parser.add_argument("store")
parser.add_argument("--stage", type=int, default=2)
parser.add_argument("--layers", type=int, default=20)
parser.add_argument("--width", type=int, default=16)
parser.add_argument("--ranks", type=int, default=1)
parser.add_argument("--steps", type=int, default=14)
parser.add_argument("--reentrant", action="store_true")
parser.add_argument("--groups", action="store_true", help="two parameter groups")
parser.add_argument("--overflow-at", type=int)
parser.add_argument("--backend", default="gloo")
parser.add_argument("--accumulation", type=int, default=1)
parser.add_argument("--hpz", type=int, default=1, help="ranks that share a copy of the weights")
parser.add_argument("--local_rank", help="from DeepSpeed's launcher")
options = parser.parse_args()


def fork_ranks():
    """Returns in each rank."""
    for rank in range(options.ranks):
        if os.fork() == 0:
            os.environ.update(RANK=str(rank), WORLD_SIZE=str(options.ranks), LOCAL_RANK="0")
            return
    sys.exit(max(abs(os.waitstatus_to_exitcode(os.wait()[1])) for _ in range(options.ranks)))


if "RANK" not in os.environ:
    fork_ranks()

# What DeepSpeed 0.13 imports, and newer releases of these no longer have.
api.log = api._get_socket_with_port = None
numpy.BUFSIZE = 8192

import deepspeed  # noqa: E402 (it starts CUDA, so it comes after the fork)

# On the CPU, DeepSpeed would compile a shared-memory all-reduce.
sys.modules["deepspeed.comm.torch"].build_shm_op = lambda: None


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList(
            nn.Linear(options.width, options.width) for _ in range(options.layers)
        )

    def forward(self, x):
        for index, layer in enumerate(self.layers):
            x = (
                checkpoint(layer, x, use_reentrant=True)
                if options.reentrant and index
                else layer(x)
            )
        return x


class CallCounter:
    """The oracle. It wraps something that the function under test calls once, first thing."""

    def __init__(self):
        self.calls = 0
        name = "check_internal_apis_for_count_used_parameters"
        self.check = getattr(deepspeed.runtime.utils, name, None)
        setattr(deepspeed.runtime.utils, name, self)

    def __call__(self):
        self.calls += 1
        return self.check()


def build_engine():
    config = {
        "train_micro_batch_size_per_gpu": 4,
        "gradient_accumulation_steps": options.accumulation,
        "steps_per_print": 1000,
        "zero_optimization": {"stage": options.stage, "reduce_bucket_size": 1 << 20},
    }
    # Persistent parameters are gathered with a wait for the last one only, which races on gloo.
    config["zero_optimization"]["stage3_param_persistence_threshold"] = 0
    if options.overflow_at is not None:
        config["fp16"] = {"enabled": True, "initial_scale_power": 4}
        type(deepspeed.get_accelerator()).is_fp16_supported = lambda self: True
    config["zero_optimization"]["zero_hpz_partition_size"] = options.hpz
    if options.accumulation > 1:  # release weights after use, as a large model must
        for limit in "max_reuse_distance", "max_live_parameters", "prefetch_bucket_size":
            config["zero_optimization"][f"stage3_{limit}"] = 0
    with deepspeed.zero.Init(config_dict_or_path=config, enabled=options.hpz > 1):
        model = Model()
    parameters = list(model.parameters())
    groups = [parameters[0::2], parameters[1::2]] if options.groups else [parameters]
    optimizer = torch.optim.Adam([{"params": group} for group in groups], lr=1e-3)
    return deepspeed.initialize(model=model, optimizer=optimizer, config=config)[0]


def main():
    torch.manual_seed(0)
    torch.set_num_threads(1)
    rank = int(os.environ["RANK"])
    store = f"file://{options.store}"
    torch.distributed.init_process_group(
        options.backend, store, rank=rank, world_size=options.ranks
    )
    deepspeed.init_distributed(options.backend)
    engine = build_engine()
    counter = CallCounter()
    dtype = next(engine.parameters()).dtype
    per_backward = []
    for step in range(options.steps * options.accumulation):
        loss = (
            engine(torch.randn(4, options.width, device=engine.device, dtype=dtype)).square().mean()
        )
        counter.calls = 0
        engine.backward(loss * float("inf") if step == options.overflow_at else loss)
        per_backward.append(counter.calls)
        with torch.no_grad():  # or gloo refuses to gather into 0.18.7's flat buffer
            engine.step()
    result = {"calls": per_backward, "loss": loss.item(), "skipped": engine.skipped_steps}
    os.write(1, f"\nresult {json.dumps(result)}\n".encode())
    torch.distributed.destroy_process_group()


main()
