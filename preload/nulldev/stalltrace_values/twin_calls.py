"""The operator through which the hook calls twins, so that it needs no Python headers."""

from typing import Any

import torch

from .intrusion import hidden_from_dynamo, is_from_signal_handler, job_set_aside
from .twins import TWINS


@hidden_from_dynamo
def call_twin(name: str, arguments: list[Any]) -> tuple[list[torch.Tensor | None], str]:
    """Return the outputs, or why there are none. A signal handler's exception is passed on."""
    try:
        with job_set_aside():
            return list(TWINS[name](*arguments)), ""
    except Exception as error:
        if is_from_signal_handler(error):
            raise
        return [], str(error) or type(error).__name__


def define_operator() -> object:
    """The operator lasts as long as the result. torch.library's would be removed during atexit."""
    library = torch._C._dispatch_library("DEF", "stalltrace", "")
    library.define("twin(str name, Any[] arguments) -> (Tensor?[], str)")
    library.impl("twin", "CompositeExplicitAutograd", call_twin)
    return library
