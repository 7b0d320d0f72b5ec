"""The operator through which the hook calls twins, so that it needs no Python headers."""

import gc
import signal
import traceback
from typing import Any

import torch

from .twins import TWINS


def is_from_signal_handler(error: Exception) -> bool:
    handlers = (signal.getsignal(number) for number in signal.valid_signals())
    functions = [getattr(handler, "func", handler) for handler in handlers if callable(handler)]
    functions += [type(function).__call__ for function in functions]
    codes = {getattr(function, "__code__", None) for function in functions}
    return any(frame.f_code in codes for frame, _ in traceback.walk_tb(error.__traceback__))


def call_twin(name: str, arguments: list[Any]) -> tuple[list[torch.Tensor | None], str]:
    """Return the outputs, or why there are none. A signal handler's exception is passed on."""
    # A collection here would free the job's tensors and run its code, hidden from the recorder.
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        with torch._C.DisableTorchFunction():
            return list(TWINS[name](*arguments)), ""
    except Exception as error:
        if is_from_signal_handler(error):
            raise
        return [], str(error) or type(error).__name__
    finally:
        if was_collecting:
            gc.enable()


def define_operator() -> object:
    """The operator lasts as long as the result. torch.library's would be removed during atexit."""
    frames = torch._C._dynamo.eval_frame
    if hasattr(frames, "_FrameExecStrategy"):
        skip = frames._FrameAction.SKIP
        frames.set_code_exec_strategy(call_twin.__code__, frames._FrameExecStrategy(skip, skip))
    library = torch._C._dispatch_library("DEF", "stalltrace", "")
    library.define("twin(str name, Any[] arguments) -> (Tensor?[], str)")
    library.impl("twin", "CompositeExplicitAutograd", call_twin)
    return library
