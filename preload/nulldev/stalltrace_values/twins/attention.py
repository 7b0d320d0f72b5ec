"""Flash, memory-efficient and cuDNN attention: one computation behind a dozen schemas.

Their arguments change between versions of PyTorch, so they are taken by name. One that is set and
not understood raises, which marks the results.
"""

import functools
import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from .registry import Outputs, cuda_draws, generator_at, twin

SYNONYMS = {
    "attn_bias": "bias",
    "cu_seqlens_q": "cum_seq_q",
    "cu_seqlens_k": "cum_seq_k",
    "seqlen_k": "seqused_k",
    "grad_out_": "grad_out",
    "compute_log_sumexp": "wants_logsumexp",
}
UNDERSTOOD = """query key value bias out grad_out logsumexp grad_logsumexp wants_logsumexp scale
    dropout_p philox_seed philox_offset rng_state unused is_causal custom_mask_type window_size
    window_size_left window_size_right cum_seq_q cum_seq_k seqused_k max_q max_k max_seqlen_q
    max_seqlen_k bias_requires_grad grad_input_mask shared_storage_dqdkdv num_splits
    num_splits_key"""

CAUSAL_FROM_BOTTOM_RIGHT = 2  # a custom_mask_type; 1 is from the top left
EFFICIENT_ROWS = 32  # that kernel pads logsumexp to a multiple

Index = tuple[int, slice, slice]


@dataclass
class Attention:
    """Tensors are seen as (batch, head, position, feature). Packed ones have a batch of one."""

    name: str
    given: dict[str, Any]

    def heads_first(self, tensor: Tensor) -> Tensor:
        if tensor.dim() == 3:
            return tensor[None].transpose(1, 2)
        is_heads_first = self.name.startswith(("_scaled", "_cudnn"))
        return tensor if is_heads_first else tensor.transpose(1, 2)

    def __getitem__(self, name: str) -> Tensor:
        return self.heads_first(self.given[name])

    @property
    def is_packed(self) -> bool:
        starts = self.given.get("cum_seq_q")
        return starts is not None and starts.numel() > 1

    @property
    def scale(self) -> float:
        scale = self.given["scale"]
        return float(self["query"].size(-1) ** -0.5 if scale is None else scale)

    def sequences(self) -> Iterator[tuple[Index, Index]]:
        """The index of each sequence's queries, and that of its keys."""
        everything = slice(None)
        spans: list[tuple[int, tuple[int, int], tuple[int, int]]]
        if self.is_packed:
            rows, columns = (itertools.pairwise(self.given[f"cum_seq_{x}"].tolist()) for x in "qk")
            spans = [(0, *pair) for pair in zip(rows, columns, strict=True)]
        else:
            whole = (0, self["query"].size(2)), (0, self["key"].size(2))
            spans = [(batch, *whole) for batch in range(len(self["query"]))]
        used = self.given.get("seqused_k")
        for number, (batch, queries, (first, end)) in enumerate(spans):
            keys = slice(first, end if used is None else first + int(used[number]))
            yield (batch, everything, slice(*queries)), (batch, everything, keys)

    def masked_keys(self, queries: int, keys: int) -> Tensor | None:
        kind, window = self.given.get("custom_mask_type"), self.given.get("window_size")
        left = window - 1 if window else self.given.get("window_size_left")
        right = 0 if kind or self.given.get("is_causal") else self.given.get("window_size_right")
        before, after = (math.inf if n is None or n < 0 else n for n in (left, right))
        if before == after == math.inf:
            return None
        shift = keys - queries if "flash" in self.name or kind == CAUSAL_FROM_BOTTOM_RIGHT else 0
        distance = (
            torch.arange(keys, device="cpu") - torch.arange(queries, device="cpu")[:, None] - shift
        )
        masked: Tensor = (distance > after) | (distance < -before)
        return masked

    def for_each_head(self, name: str, keys: Index) -> Tensor:
        """Several heads of the query may share one of the key or value."""
        tensor, heads = self[name][keys], self["query"].size(1)
        return tensor if len(tensor) == heads else tensor.repeat_interleave(heads // len(tensor), 0)

    def scores(self, queries: Index, keys: Index) -> Tensor:
        scores = (self["query"][queries] * self.scale) @ self.for_each_head("key", keys).mT
        if (bias := self.given.get("bias")) is not None:
            scores += bias.expand(len(self["query"]), *scores.shape)[queries[0]]
        masked = self.masked_keys(*scores.shape[1:])
        return scores if masked is None else scores.masked_fill_(masked, -math.inf)

    def dropout(self, seed: int, offset: int) -> Callable[[Tensor], Tensor | float]:
        """Gives the factors for one sequence after another, the same in both passes."""
        kept, generator = 1 - self.given["dropout_p"], generator_at(seed, offset)
        if kept == 1:
            return lambda scores: 1.0
        return lambda scores: (
            torch.empty_like(scores).bernoulli_(kept, generator=generator) / (kept or 1)
        )

    def row_of(self, logsumexp: Tensor, number: int, queries: Index) -> Tensor:
        """One sequence's part of a logsumexp, which each kernel lays out in its own way."""
        rows = queries[2]
        if "efficient" in self.name:
            return logsumexp[number, :, : rows.stop - rows.start]
        return logsumexp.view(self["query"].shape[:3])[queries]

    def new_logsumexp(self, sequences: list[tuple[Index, Index]]) -> Tensor:
        batch, heads, rows, _ = self["query"].shape
        if "efficient" in self.name:
            longest = self.given.get("max_seqlen_q") if self.is_packed else None
            batch = len(sequences)
            rows = math.ceil((longest or rows) / EFFICIENT_ROWS) * EFFICIENT_ROWS
        return self["query"].new_zeros(batch, heads, rows)


def forward(call: Attention) -> dict[str, Tensor]:
    query, sequences = call.given["query"], list(call.sequences())
    output = query.new_zeros(*query.shape[:-1], call.given["value"].size(-1))
    logsumexp = call.new_logsumexp(sequences)
    seed, offset = cuda_draws()
    dropout = call.dropout(seed, offset)
    for number, (queries, keys) in enumerate(sequences):
        scores = call.scores(queries, keys)
        # A query that sees no key has an output of 0.
        peak = scores.amax(-1, keepdim=True).nan_to_num_(math.nan, math.inf, 0)
        weights = scores.sub_(peak).exp_()
        total = weights.sum(-1, keepdim=True).clamp_(min=1)
        call.row_of(logsumexp, number, queries).copy_((peak + total.log())[..., 0])
        weights *= dropout(weights)
        call.heads_first(output)[queries] = weights @ call.for_each_head("value", keys) / total
    signed_seed = seed - 2**64 if seed >= 2**63 else seed
    state = torch.tensor([signed_seed, offset], device="cpu")
    results = {"output": output, "rng_state": state}
    results |= {"philox_seed": state[0], "philox_offset": state[1]}
    if call.given.get("wants_logsumexp", True):
        results |= dict.fromkeys(("logsumexp", "log_sumexp", "softmax_logsumexp"), logsumexp)
    return results


def saved_draws(given: dict[str, Any]) -> tuple[int, int]:
    if given["dropout_p"] == 0:
        return 0, 0
    state = given["rng_state" if "rng_state" in given else "philox_seed"].flatten().tolist()
    return state[0], state[1] if len(state) > 1 else given["philox_offset"].item()


def backward(call: Attention) -> Outputs:
    given = call.given
    gradients = {name: torch.zeros_like(given[name]) for name in ("query", "key", "value")}
    wants_bias = given.get("bias_requires_grad") or given.get("grad_input_mask", [False])[-1]
    d_bias = []
    dropout = call.dropout(*saved_draws(given))
    for number, (queries, keys) in enumerate(call.sequences()):
        # Context parallelism passes only some keys, with the output and logsumexp of all.
        logsumexp = call.row_of(given["logsumexp"].contiguous(), number, queries)
        weights = call.scores(queries, keys).sub_(logsumexp[..., None]).exp_()
        factors, d_output = dropout(weights), call["grad_out"][queries]
        delta = (d_output * call["out"][queries]).sum(-1)
        if (d_logsumexp := given.get("grad_logsumexp")) is not None:
            delta -= call.row_of(d_logsumexp.contiguous(), number, queries)
        d_weights = (d_output @ call.for_each_head("value", keys).mT).mul_(factors)
        d_scores = d_weights.sub_(delta[..., None]).mul_(weights)
        d_query = d_scores @ call.for_each_head("key", keys)
        call.heads_first(gradients["query"])[queries] = d_query * call.scale
        for name, d_per_head in (
            ("key", d_scores.mT @ call["query"][queries] * call.scale),
            ("value", weights.mul_(factors).mT @ d_output),
        ):
            target = call.heads_first(gradients[name])[keys]
            target.copy_(d_per_head.unflatten(0, (len(target), -1)).sum(1))
        if wants_bias:
            d_bias.append(d_scores)
    results = list(gradients.values())
    if wants_bias and given["bias"] is not None:
        results.append(torch.stack(d_bias).sum_to_size(given["bias"].shape))
    return results


def attend(name: str, *arguments: Any) -> Outputs:
    schema = getattr(torch.ops.aten, name).default._schema
    pairs = zip(schema.arguments, arguments, strict=True)
    call = Attention(name, {SYNONYMS.get(each.name, each.name): value for each, value in pairs})
    for unknown in call.given.keys() - UNDERSTOOD.split():
        if isinstance(call.given[unknown], Tensor) or call.given[unknown]:
            raise NotImplementedError(f"its twin does not know the argument {unknown}")
    if name.endswith("backward"):
        return backward(call)
    results = forward(call)
    return [results.get(each.name) for each in schema.returns if str(each.type) == "Tensor"]


for kernel in "flash", "efficient", "cudnn":
    outer, inner = f"_scaled_dot_product_{kernel}_attention", f"_{kernel}_attention"
    for operation in outer, f"{outer}_backward", f"{inner}_forward", f"{inner}_backward":
        twin(operation)(functools.partial(attend, operation))
