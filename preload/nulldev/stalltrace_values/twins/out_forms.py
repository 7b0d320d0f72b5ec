"""One twin for an operation and for its overload that writes to given tensors."""

from collections.abc import Callable
from typing import Any

from .registry import Outputs, T, twin


def twin_with_out(name: str, overload: str, count: int) -> Callable[[T], T]:
    """The overload takes `count` more arguments, which receive the results."""

    def register(functional: T) -> T:
        @twin(overload)
        def write(*arguments: Any) -> Outputs:
            for out, result in zip(
                arguments[-count:], functional(*arguments[:-count]), strict=True
            ):
                assert result is not None
                out.resize_(result.shape).copy_(result)
            return []

        return twin(name)(functional)

    return register
