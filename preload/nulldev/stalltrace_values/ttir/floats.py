"""Arithmetic on floats, and the functions of NVIDIA's libdevice."""

import math
import operator
import re

import torch
from torch import Tensor, special

from .registry import Function, builds
from .syntax import Operation, Unsupported


def fused_multiply_add(x: Tensor, y: Tensor, z: Tensor) -> Tensor:
    return torch.addcmul(z.double(), x.double(), y.double()).to(z.dtype)


def exponent_of(x: Tensor) -> Tensor:
    limits = torch.iinfo(torch.int32)
    exponent = (torch.frexp(x).exponent - 1).masked_fill(x.isinf(), limits.max)
    return exponent.masked_fill((x == 0) | x.isnan(), limits.min)


def round_half_away(x: Tensor) -> Tensor:
    return torch.where(x.frac().abs() == 0.5, x.trunc() + x.sign(), x.round())


def scale(x: Tensor, exponent: Tensor) -> Tensor:
    """In two steps, since 2 ** exponent may overflow where the result does not."""
    half = exponent // 2
    return x.double() * half.double().exp2() * (exponent - half).double().exp2()


SAME_IN_PYTORCH = """
    abs acos acosh add asin asinh atan atan2 atanh ceil copysign cos cosh div erf erfc erfinv exp
    exp2 expm1 floor fmod hypot isinf isnan lgamma log log10 log1p log2 mul nextafter pow rsqrt
    signbit sin sinh sqrt sub tan tanh trunc
"""

FUNCTIONS: dict[str, Function] = {name: getattr(torch, name) for name in SAME_IN_PYTORCH.split()}
FUNCTIONS |= {
    "cyl_bessel_i0": special.i0,
    "cyl_bessel_i1": special.i1,
    "erfcx": special.erfcx,
    "exp10": lambda x: 10**x,
    "fabs": torch.abs,
    "fdivide": torch.div,
    "finite": torch.isfinite,
    "fma": fused_multiply_add,
    "ilogb": exponent_of,
    "isfinite": torch.isfinite,
    "j0": special.bessel_j0,
    "j1": special.bessel_j1,
    "ldexp": scale,
    "llabs": torch.abs,
    "llrint": torch.round,
    "llround": round_half_away,
    "nearbyint": torch.round,
    "normcdf": special.ndtr,
    "normcdfinv": special.ndtri,
    "powi": torch.pow,
    "rcp": torch.reciprocal,
    "rint": torch.round,
    "round": round_half_away,
    "saturate": lambda x: x.nan_to_num(0).clamp(0, 1),
    "scalbn": scale,
    "cospi": lambda x: (x.double() % 2 * math.pi).cos(),
    "sinpi": lambda x: (x.double() % 2 * math.pi).sin(),
    "y0": special.bessel_y0,
    "y1": special.bessel_y1,
}

ARITHMETIC: dict[str, Function] = {
    "arith.addf": torch.add,
    "arith.subf": torch.sub,
    "arith.mulf": torch.mul,
    "arith.divf": torch.div,
    "arith.remf": torch.fmod,
    "arith.negf": torch.neg,
    "arith.maximumf": torch.maximum,
    "arith.minimumf": torch.minimum,
    "arith.maxnumf": torch.fmax,
    "arith.minnumf": torch.fmin,
    "arith.select": lambda condition, x, y: torch.where(aligned(condition, x), x, y),
    "math.absf": torch.abs,
    "tt.approx_divf": torch.div,
    "tt.precise_divf": torch.div,
    "tt.precise_sqrt": torch.sqrt,
    **{f"math.{name}": function for name, function in FUNCTIONS.items()},
}


def aligned(condition: Tensor, block: Tensor) -> Tensor:
    """One condition may choose between two whole blocks."""
    if condition.dim() == block.dim():
        return condition
    return condition.reshape(-1, *[1] * (block.dim() - 1))


@builds(*ARITHMETIC)
def arithmetic(operation: Operation) -> Function:
    return ARITHMETIC[operation.name]


@builds("tt.clampf")
def clamp(operation: Operation) -> Function:
    if operation.attribute("propagateNan") == "all":
        return torch.clamp
    return lambda x, low, high: x.fmax(low).fmin(high)


@builds("arith.cmpf")
def compare(operation: Operation) -> Function:
    """A NaN makes an ordered comparison false, and an unordered one true."""
    keyword = operation.keyword
    if keyword in ("ord", "uno"):
        return lambda x, y: (x.isnan() | y.isnan()) ^ (keyword == "ord")
    holds: Function = getattr(operator, keyword[1:])
    if keyword == "one":
        return lambda x, y: (x < y) | (x > y)
    if keyword.startswith("o") or keyword == "une":
        return holds
    return lambda x, y: holds(x, y) | x.isnan() | y.isnan()


@builds("tt.extern_elementwise")
def library_function(operation: Operation) -> Function:
    """A name may have its precision first or last: __nv_fmul_rn, __nv_tanhf, __nv_isnand."""
    symbol = operation.attribute("symbol") or ""
    name = re.sub("^__nv_(fast_)?|_rn$", "", symbol)
    names = [name, re.sub("^[fd]" if symbol.endswith("_rn") else "[fd]$", "", name)]
    names.append(name.removesuffix("f"))
    function = next((FUNCTIONS[each] for each in names if each in FUNCTIONS), None)
    if not function or not symbol.startswith("__nv_"):
        raise Unsupported(f"calls {symbol}")
    dtype = operation.types[-1].dtype
    return lambda *operands: function(*operands).to(dtype)


PTX_NAMES = {"ex2": "exp2", "lg2": "log2"}
ONE_INSTRUCTION = re.compile(r' "(\w+)(?:\.(?:rn|approx|full|ftz))*\.f32 \$0((?:, ?\$\d)+);" ')


@builds("tt.elementwise_inline_asm")
def assembly(operation: Operation) -> Function:
    """Inductor uses single instructions, to round as PyTorch's own kernels do."""
    found = ONE_INSTRUCTION.match(operation.text)
    function = found and FUNCTIONS.get(PTX_NAMES.get(found[1], found[1]))
    is_plain = all(type.dtype == torch.float32 for type in operation.types)
    if not (found and function and is_plain and operation.number("packed_element") == 1):
        raise Unsupported("has inline assembly")
    order = [int(number) - 1 for number in re.findall(r"\d", found[2])]
    return lambda *operands: function(*(operands[i] for i in order))
