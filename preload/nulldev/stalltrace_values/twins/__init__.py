"""CPU versions of operations that only CUDA has, or whose CPU kernels differ in form."""

import importlib
import pkgutil

from .registry import TWINS

__all__ = ["TWINS"]

for module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{module.name}")
