"""Run by `stalltrace doctor` in the user's Python: `facts` describes it, `train` is recorded."""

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


def train() -> None:
    import torch

    model = torch.nn.Linear(8, 8).cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for _ in range(12):
        loss = model(torch.ones(4, 8, device="cuda")).sum()
        loss.backward()
        loss.item()  # The one sync that the doctor expects to find.
        optimizer.step()


if sys.argv[1] == "facts":
    facts()
else:
    train()
