"""Run by `stalltrace doctor` in the user's Python: `facts` describes it, the rest are recorded."""

from __future__ import annotations  # so that an old Python gets as far as being named

import ctypes
import json
import os
import platform
import shutil
import sys
import sysconfig
from importlib import metadata


def deepspeed_facts() -> dict[str, object]:
    """Look for nvcc where DeepSpeed will, without importing it."""
    try:
        version = metadata.version("deepspeed")
    except metadata.PackageNotFoundError:
        return {}
    home = os.environ.get("CUDA_HOME") or os.environ.get("CUDA_PATH")
    on_path = None if home else shutil.which("nvcc")
    return {
        "deepspeed": version,
        "nvcc": on_path or shutil.which(os.path.join(home or "/usr/local/cuda", "bin", "nvcc")),
        "pip_cuda_home": os.path.join(sysconfig.get_path("purelib"), "nvidia", "cu13"),
    }


def facts() -> None:
    found: dict[str, object] = {"python": platform.python_version(), "executable": sys.executable}
    try:
        import torch

        found.update(torch=torch.__version__, cuda=torch.version.cuda, **deepspeed_facts())
        if torch.cuda.is_available():
            found.update(gpu=torch.cuda.get_device_name())
    except Exception as error:
        found.update(error=f"{type(error).__name__}: {error}")
    print("\n" + json.dumps(found))


def step() -> None:
    ctypes.CDLL(None).stalltrace_step()


def train(device: str) -> None:
    import torch

    model = torch.nn.Linear(8, 8).to(device)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for _ in range(12):
        loss = model(torch.ones(4, 8, device=device)).sum()
        loss.backward()
        loss.item()  # The one sync that the doctor expects to find.
        optimizer.step()


if sys.argv[1] == "facts":
    facts()
elif sys.argv[1] == "step":
    step()
else:
    train(sys.argv[1])
