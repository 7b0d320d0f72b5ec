"""Print why torch.compile cannot use Triton on this machine, which is null if it can."""

import importlib
import json

import torch


def obstacle() -> str | None:
    if torch.cuda.get_device_capability() < (7, 0):
        return "the GPU is too old"
    try:
        # This builds Triton's own module, as its first kernel would.
        importlib.import_module("triton.runtime").driver.active.get_current_target()
    except ModuleNotFoundError as error:
        return str(error)
    except Exception as error:
        return f"it needs a C compiler and Python's headers ({str(error)[:200]})"
    return None


if __name__ == "__main__":
    print("result", json.dumps({"obstacle": obstacle()}))
