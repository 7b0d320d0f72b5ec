"""The operations that can be computed. A kernel that has any other is not run at all.

Many programs of a launch run together. So a value is a CPU tensor whose first dimension is the
program, followed by those of its type. A dimension along which it does not vary may have size 1.

Integers are signed, as PyTorch's are, and an operation says when it reads them as unsigned. A
pointer is an int64: its address, divided by the size of what it points to.

A builder is called once for each operation of a kernel, and returns the function that takes its
operands. That function returns a value, or a list of them, and never changes an operand.
"""

from collections.abc import Callable
from typing import Any, TypeVar

from torch import Tensor

from .syntax import Operation, Type

Function = Callable[..., Any]
Builder = Callable[[Operation], Function]
B = TypeVar("B", bound=Builder)

BUILDERS: dict[str, Builder] = {}

# Values that every kernel has, and that a builder may add to its operation's operands.
PROGRAMS = "programs"  # the x, y and z of each program
GRID = "grid"


def builds(*names: str) -> Callable[[B], B]:
    def register(builder: B) -> B:
        BUILDERS.update(dict.fromkeys(names, builder))
        return builder

    return register


def whole(value: Tensor, type: Type) -> Tensor:
    """The value with every dimension of its type at full size."""
    return value.expand(-1, *type.shape)


@builds("ttg.barrier", "gpu.barrier", "llvm.intr.assume", "tt.print")
@builds("tt.grid_dependency_wait", "tt.grid_dependency_launch_dependents")
def nothing(operation: Operation) -> Function:
    return lambda *operands: []


@builds("tt.get_program_id", "tt.get_num_programs")
def coordinate(operation: Operation) -> Function:
    axis = "xyz".index(operation.keyword)
    operation.operands.append(PROGRAMS if operation.name == "tt.get_program_id" else GRID)
    return lambda coordinates: coordinates[:, axis]
