"""The operator through which the hook calls twins, so that it needs no Python headers."""

import gc
from typing import Any

import torch

from .twins import TWINS


def call_twin(name: str, arguments: list[Any]) -> tuple[list[torch.Tensor | None], str]:
    """Return the outputs, or why there are none. An interrupt passes through to the job."""
    # A collection would free the job's tensors, and run its code, while the recorder looks away.
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        with torch._C.DisableTorchFunction():
            return list(TWINS[name](*arguments)), ""
    except Exception as error:
        return [], str(error) or type(error).__name__
    finally:
        if was_collecting:
            gc.enable()


def define_operator() -> torch.library.Library:
    """The operator lasts as long as what this returns."""
    frames = torch._C._dynamo.eval_frame
    if hasattr(frames, "_FrameExecStrategy"):
        skip = frames._FrameAction.SKIP
        frames.set_code_exec_strategy(call_twin.__code__, frames._FrameExecStrategy(skip, skip))
    library = torch.library.Library("stalltrace", "DEF")
    library.define("twin(str name, Any[] arguments) -> (Tensor?[], str)")
    library.impl("twin", call_twin, "CompositeExplicitAutograd")
    return library
