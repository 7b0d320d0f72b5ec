"""For Python that runs in the middle of the job's own, and must neither see it nor be seen."""

import gc
import signal
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import torch

F = TypeVar("F", bound=Callable[..., Any])


def is_from_signal_handler(error: Exception) -> bool:
    handlers = (signal.getsignal(number) for number in signal.valid_signals())
    functions = [getattr(handler, "func", handler) for handler in handlers if callable(handler)]
    functions += [type(function).__call__ for function in functions]
    codes = {getattr(function, "__code__", None) for function in functions}
    return any(frame.f_code in codes for frame, _ in traceback.walk_tb(error.__traceback__))


def hidden_from_dynamo(function: F) -> F:
    """Dynamo will compile neither the function nor anything that it calls."""
    frames = torch._C._dynamo.eval_frame
    if hasattr(frames, "_FrameExecStrategy"):
        skip = frames._FrameAction.SKIP
        frames.set_code_exec_strategy(function.__code__, frames._FrameExecStrategy(skip, skip))
    return function


@contextmanager
def job_set_aside() -> Iterator[None]:
    # A collection here would free the job's tensors and run its code, hidden from the recorder.
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        with torch._C.DisableTorchFunction():
            yield
    finally:
        if was_collecting:
            gc.enable()
