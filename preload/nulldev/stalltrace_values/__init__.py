"""True values on the null device. core/values.c starts this, inside the job's own Python."""

import _thread
import os
import sys

from .core import core

VALUES_ZEROS, VALUES_SMALL = 0, 2  # as in format/trace_format.h

kept_alive: list[object] = []


def install_values(skips_large: bool) -> None:
    from . import triton_kernels
    from .compiler import load_hook
    from .operations import hooked_operations
    from .twin_calls import define_operator

    hook = load_hook()
    triton_kernels.install(skips_large)
    kept_alive.append(define_operator())
    for name, traits in hooked_operations().items():
        hook.stalltrace_hook(name.encode(), int(traits), skips_large)


def install(values: int) -> None:
    if sys.hexversion < 0x030A0000:
        raise RuntimeError("true values need Python 3.10 or later")
    from . import caches, constant_folding, tuning

    caches.install(values)
    constant_folding.install()
    tuning.install()
    if values != VALUES_ZEROS:
        install_values(values == VALUES_SMALL)


def start(values: int) -> None:
    """Whatever goes wrong, the job goes on, with zeros."""
    try:
        install(values)
        core.null_values_began(values)
    except KeyboardInterrupt:
        core.null_values_failed(b"interrupted")
        _thread.interrupt_main()
    except Exception as error:
        core.null_values_failed(os.fsencode(str(error) or type(error).__name__))
