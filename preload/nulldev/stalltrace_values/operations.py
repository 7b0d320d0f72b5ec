"""Which of PyTorch's operations are hooked, and what their schemas do not say of them."""

import enum
import re

import torch

from .twins import TWINS


class Trait(enum.IntFlag):
    """As in hook.cpp."""

    HAS_TWIN = 1
    CAN_RUN_IN_PLACE = 2
    OVERWRITES_SELF = 4
    ACCUMULATES = 8
    IS_COMPOSITE = 16
    COUNTS_RESULTS = 32


BACKENDS = ("CUDA", "SparseCUDA", "SparseCsrCUDA", "NestedTensorCUDA")

# These launch kernels, though they are registered for all devices at once.
COMPOSITES = tuple(
    f"aten::{name}" for name in ("copy_", "ldexp.Tensor", "ldexp.out", "ldexp_", "mode.values")
)

# These compute nothing, and yet write to a tensor or return a new one.
UNHOOKED = re.compile(
    r"empty.*|_empty.*|resize.*|set_|record_stream|_pin_memory|_efficientzerotensor|_coalesced_"
    r"|sparse_resize.*|_sparse_.*_tensor_with_dims.*|copy_sparse_to_sparse_|_cudnn_init_dropout.*"
)

FILLS = "copy_|fill_|zero_|_foreach_copy_|_foreach_zero_"
DRAWS = "normal_|uniform_|random_|bernoulli_|exponential_|cauchy_|log_normal_|geometric_"

PATTERNS = {
    Trait.CAN_RUN_IN_PLACE: re.compile(
        rf"{FILLS}|{DRAWS}|_foreach_.*|_fused_(adam|sgd|adagrad).*|_amp_.*"
    ),
    Trait.OVERWRITES_SELF: re.compile(f"{FILLS}|{DRAWS}"),
    Trait.COUNTS_RESULTS: re.compile("_unique"),  # PyTorch 2.11 forgets to tag it
    Trait.ACCUMULATES: re.compile(
        r"(?!_scaled_mm)"  # its CPU kernel wants the 8-bit floats as they are
        r".*(mm(?![a-z])|mv|dot|attention|(batch|layer|group|rms)_norm|convolution|conv_|_rnn|_cell).*"
    ),
}


def traits_of(full_name: str) -> Trait:
    name = full_name.removeprefix("aten::").partition(".")[0]
    traits = Trait.HAS_TWIN if full_name in TWINS else Trait(0)
    for trait, pattern in PATTERNS.items():
        if pattern.fullmatch(name):
            traits |= trait
    return traits | Trait.IS_COMPOSITE if full_name in COMPOSITES else traits


def hooked_operations() -> dict[str, Trait]:
    """Only ATen's: other libraries' kernels may do more than compute, and cannot run twice."""
    names = set(COMPOSITES)
    for backend in BACKENDS:
        names.update(torch._C._dispatch_get_registrations_for_dispatch_key(backend))
    return {
        name: traits_of(name)
        for name in sorted(names)
        if name.startswith("aten::") and not UNHOOKED.fullmatch(name[6:].partition(".")[0])
    }
