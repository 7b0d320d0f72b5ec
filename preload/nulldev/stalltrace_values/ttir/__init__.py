"""An interpreter of Triton's IR, which computes a kernel with PyTorch's CPU operations."""

from . import control, descriptors, floats, reductions  # noqa: F401 (they register operations)
from .kernel import Kernel

__all__ = ["Kernel"]
