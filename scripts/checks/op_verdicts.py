"""The worker of sweep-ops. On the null device, it gives each operation its samples' worst verdict.

matches         its results, gradients and arguments end as on the CPU, also in place and with out=
random          it repeats under a seed, spares the CPU's generator, and draws as the CPU does
unchecked       PyTorch cannot run any of its samples both on the CPU and on CUDA
marked          the null device says that it did not compute something that was read
raises          it raises an error, and the CPU does not
silently wrong  anything else
"""

import ctypes
import enum
import json
import os
import re
import signal
import sys
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

from op_comparison import difference, draws_differ, unwritten
from op_samples import HALVES, OpInfo, Options, Sample, chosen_operations, samples_of

SECONDS_EACH = 300
DRAWS = 16
NO_CUDA_KERNEL = re.compile(r"Could not run .* from the '\w*CUDA' backend")

last_read = ctypes.CDLL(None).null_cause_of_last_read
last_read.restype = ctypes.c_char_p

Values = list[Any]
Runner = Callable[..., Values]
Form = Callable[[Any, Sample], Values]


class Verdict(enum.IntEnum):
    UNCHECKED = 0
    MATCHES = 1
    RANDOM = 2
    MARKED = 3
    RAISES = 4
    SILENTLY_WRONG = 5


Finding = tuple[Verdict, str]


def forward(op: OpInfo, sample: Sample) -> Values:
    return tree_leaves(op(*sample.arguments, **sample.keywords))


def backward(op: OpInfo, sample: Sample) -> Values:
    results = tree_leaves(sample.before_backward(op(*sample.arguments, **sample.keywords)))
    outputs = [x.to_dense() for x in results if torch.is_tensor(x) and x.requires_grad]
    generator = torch.Generator().manual_seed(0)
    weights = [torch.randn(x.shape, generator=generator).to(x) for x in outputs]
    inputs = [x for x in sample.tensors() if x.requires_grad]
    return list(torch.autograd.grad(outputs, inputs, weights, materialize_grads=True))


@torch.no_grad()
def in_place(op: OpInfo, sample: Sample) -> Values:
    return tree_leaves(op.inplace_variant(*sample.arguments, **sample.keywords))


@torch.no_grad()
def with_out(op: OpInfo, sample: Sample) -> Values:
    results = op(*sample.arguments, **sample.keywords)
    out = (
        torch.zeros_like(results) if torch.is_tensor(results) else [*map(torch.zeros_like, results)]
    )
    op(*sample.arguments, **sample.keywords, out=out)
    return tree_leaves(out)


def forms_of(op: OpInfo, sample: Sample) -> Iterator[Form]:
    yield forward
    if any(tensor.requires_grad for tensor in sample.tensors()):
        yield backward
    if op.inplace_variant and sample.fits_in_place:
        yield in_place
    if op.supports_out:
        yield with_out


def run(form: Form, op: OpInfo, original: Sample, on_cpu: bool, seed: int | None = 0) -> Values:
    """Return the results and then the arguments, all on the host."""
    sample = original.copied(on_cpu)
    if seed is not None:
        (torch.default_generator if on_cpu else torch.cuda.default_generators[0]).manual_seed(seed)
    values = form(op, sample) + sample.tensors()
    return [x.detach().cpu() if torch.is_tensor(x) else x for x in values]


def cpu_has_drawn() -> bool:
    """Whether the CPU's generator has moved on from seed 0."""
    return not torch.get_rng_state().equal(torch.Generator().manual_seed(0).get_state())


def first_line(error: Exception) -> str:
    return f"{type(error).__name__}: {error}".splitlines()[0][:200]


def fault_in_draws(on_cpu: Runner, on_device: Runner) -> str:
    if difference(on_device(), on_device()):
        return "it does not repeat under a seed"
    # Draws must vary both with the seed, and from one call to the next.
    for seeds in range(DRAWS), [0, *[None] * (DRAWS - 1)]:
        if fault := draws_differ([*map(on_device, seeds)], [*map(on_cpu, seeds)]):
            return fault
    return ""


def attempt(runner: Runner) -> tuple[Values, str]:
    try:
        return runner(), ""
    except Exception as error:
        return [], first_line(error)


def agrees_when_widened(form: Form, op: OpInfo, sample: Sample, actual: Values) -> bool:
    """Given 16-bit numbers, CUDA works in single precision, where the CPU may not, or cannot."""
    if not any(tensor.dtype in HALVES for tensor in sample.tensors()):
        return False
    exact, refusal = attempt(partial(run, form, op, sample.copied(True).widened(), True))
    if refusal or len(exact) != len(actual):
        return False
    rounded = [x.to(y) if torch.is_tensor(x) else x for x, y in zip(exact, actual, strict=True)]
    return not difference(actual, rounded)


def judge_form(form: Form, op: OpInfo, sample: Sample) -> Finding:
    on_cpu, on_device = (partial(run, form, op, sample, flag) for flag in (True, False))
    expected, refusal = attempt(on_cpu)
    if refusal and form is not forward:
        return Verdict.UNCHECKED, refusal
    is_random = cpu_has_drawn()
    torch.default_generator.manual_seed(0)
    last_read()
    actual, error = attempt(on_device)
    cause = last_read()
    if error:
        is_pytorchs = refusal or NO_CUDA_KERNEL.search(error)
        return Verdict.UNCHECKED if is_pytorchs else Verdict.RAISES, error
    if cause:
        return Verdict.MARKED, cause.decode()
    if refusal:
        is_right = agrees_when_widened(form, op, sample, actual)
        return (Verdict.MATCHES, "") if is_right else (Verdict.UNCHECKED, refusal)
    if cpu_has_drawn():
        fault = "it moved the CPU's generator"
    elif is_random:
        fault = fault_in_draws(on_cpu, on_device)
    else:
        fault = difference(actual, expected) and difference(actual, expected, unwritten(on_cpu))
        fault = fault and ("" if agrees_when_widened(form, op, sample, actual) else fault)
    if fault:
        return Verdict.SILENTLY_WRONG, fault
    return Verdict.RANDOM if is_random else Verdict.MATCHES, ""


def judge(op: OpInfo, dtype: torch.dtype, options: Options) -> Finding:
    try:
        samples = samples_of(op, dtype, options)
    except Exception as error:
        return Verdict.RAISES, f"making samples: {first_line(error)}"
    findings = []
    for number, sample in enumerate(samples):
        for form in forms_of(op, sample):
            verdict, detail = judge_form(form, op, sample)
            findings.append((verdict, detail and f"sample {number}, {form.__name__}: {detail}"))
    none = Verdict.UNCHECKED, "it has no samples"
    return max(findings, key=lambda finding: finding[0], default=none)


def main(options: Options) -> None:
    results = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # libraries print too
    warnings.simplefilter("ignore")
    torch.cuda.init()
    torch.autograd.set_multithreading_enabled(False)  # reads are noted for each thread
    for op, dtype in chosen_operations(options)[options["skip"] :]:
        print(json.dumps({"name": op.full_name}), file=results)
        signal.alarm(SECONDS_EACH)
        verdict, detail = judge(op, dtype, options)
        word = verdict.name.lower().replace("_", " ")
        print(json.dumps({"name": op.full_name, "verdict": word, "detail": detail}), file=results)


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
