"""cuDNN's RNNs. Backward reruns forward, and avoids autograd, which would run the job's hooks.

Sequences are packed throughout: a row for each token, by time, with the longest sequences first.
cudnn/cudnn_rnn.c lays out the flat weights and keeps the seed for dropout.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import linear

from .recurrent_cells import CELLS, Cell, Step, or_zeros
from .registry import Outputs, twin


class Settings(NamedTuple):
    """The arguments that forward and backward share."""

    mode: int
    hidden_size: int
    projection_size: int
    layers: int
    batch_first: bool
    dropout: float
    is_training: bool
    is_bidirectional: bool
    batch_sizes: list[int]
    dropout_state: Tensor | None


@dataclass
class Weights:
    """Those of one direction of one layer."""

    input: Tensor
    hidden: Tensor
    biases: list[Tensor]
    projection: Tensor | None


def group_weights(weights: list[Tensor], stride: int, hidden: int, output: int) -> list[Weights]:
    """Autocast passes each weight as one column, so their shapes are worked out here."""
    groups = []
    for start in range(0, len(weights), stride):
        from_input, from_hidden, *rest = weights[start : start + stride]
        projection = rest.pop().reshape(output, hidden) if len(rest) % 2 else None
        from_hidden = from_hidden.reshape(-1, output)
        from_input = from_input.reshape(len(from_hidden), -1)
        groups.append(Weights(from_input, from_hidden, [b.flatten() for b in rest], projection))
    return groups


def flat_weights(groups: list[Weights]) -> Tensor:
    matrices = [m for g in groups for m in (g.input, g.hidden, g.projection) if m is not None]
    biases = [b for g in groups for b in g.biases or [g.hidden.new_zeros(2 * len(g.hidden))]]
    return torch.cat([part.flatten() for part in matrices + biases])


class Pass:
    """One direction of one layer, run forward. A sequence that has ended keeps its state."""

    def __init__(
        self,
        cell: Cell,
        weights: Weights,
        x: Tensor,
        start: tuple[Tensor, Tensor],
        times: list[slice],
    ) -> None:
        self.cell, self.weights, self.x, self.times = cell, weights, x, times
        self.h, self.state = (part.clone() for part in start)
        self.y = x.new_empty(len(x), self.h.shape[1])
        self.old_h = torch.empty_like(self.y)
        self.unprojected = x.new_empty(len(x), self.state.shape[1])
        self.steps: list[Step] = []
        from_input = linear(x, weights.input, *weights.biases[:1])
        for rows in times:
            self.advance(rows, from_input[rows])

    def advance(self, rows: slice, from_input: Tensor) -> None:
        weights, live = self.weights, slice(len(from_input))
        self.old_h[rows] = self.h[live]
        old_state = self.state[live].clone()
        from_hidden = linear(self.h[live], weights.hidden, *weights.biases[1:])
        h, state, saved = self.cell.forward(from_input, from_hidden, old_state)
        self.steps.append(Step(old_state, state, saved))
        if weights.projection is not None:
            self.unprojected[rows] = h
            h = linear(h, weights.projection)
        self.y[rows] = self.h[live] = h
        self.state[live] = state

    def backward(self, d_y: Tensor, d_h: Tensor, d_state: Tensor) -> tuple[Tensor, list[Tensor]]:
        """Return the gradients of x and the weights. Those of the states go back in place."""
        weights = self.weights
        d_y = d_y.clone()
        d_input, d_hidden = d_y.new_empty(2, len(d_y), len(weights.hidden))
        for rows, step in zip(reversed(self.times), reversed(self.steps), strict=True):
            live = slice(len(step.state))
            d_new = d_y[rows].add_(d_h[live])
            if weights.projection is not None:
                d_new = d_new @ weights.projection
            gradients = self.cell.backward(d_new, d_state[live], step)
            d_input[rows], d_hidden[rows], d_state[live] = gradients
            d_h[live] = d_hidden[rows] @ weights.hidden
        d_weights = [d_input.T @ self.x, d_hidden.T @ self.old_h]
        if weights.biases:
            d_weights += [d_input.sum(0), d_hidden.sum(0)]
        if weights.projection is not None:
            d_weights.append(d_y.T @ self.unprojected)
        return d_input @ weights.input, d_weights


class Network:
    """All the layers."""

    def __init__(self, settings: Settings, weights: list[Tensor], stride: int) -> None:
        self.settings = settings
        output = settings.projection_size or settings.hidden_size
        self.groups = group_weights(weights, stride, settings.hidden_size, output)
        self.directions = 1 + settings.is_bidirectional
        self.passes: list[Pass] = []
        self.masks: dict[int, Tensor] = {}

    def time_first(self, sequences: Tensor) -> Tensor:
        is_swapped = self.settings.batch_first and not self.settings.batch_sizes
        return sequences.transpose(0, 1) if is_swapped else sequences

    def pack(self, sequences: Tensor) -> Tensor:
        return self.time_first(sequences).flatten(0, -2)

    def unpack(self, rows: Tensor, like: Tensor) -> Tensor:
        return self.time_first(rows.unflatten(0, self.time_first(like).shape[:-1]))

    def times(self, sequences: Tensor) -> list[slice]:
        length, batch = self.time_first(sequences).shape[:2]
        times, start = [], 0
        for size in self.settings.batch_sizes or [batch] * length:
            times.append(slice(start, start + size))
            start += size
        return times

    def dropout_generator(self, seed: Tensor | None) -> torch.Generator | None:
        if seed is None or not (self.settings.is_training and self.settings.dropout > 0):
            return None
        return torch.Generator().manual_seed(int(seed[:8].view(torch.int64)))

    def forward(self, sequences: Tensor, h: Tensor, state: Tensor, seed: Tensor | None) -> Tensor:
        x, times = self.pack(sequences), self.times(sequences)
        cell, kept = CELLS[self.settings.mode], 1 - self.settings.dropout
        generator = self.dropout_generator(seed)
        for layer in range(self.settings.layers):
            if layer > 0 and generator is not None:
                mask = torch.empty_like(x).bernoulli_(kept, generator=generator)
                self.masks[layer] = mask / kept if kept > 0 else mask
                x = x * self.masks[layer]
            for order in [times, times[::-1]][: self.directions]:
                index = len(self.passes)
                start = h[index], state[index]
                self.passes.append(Pass(cell, self.groups[index], x, start, order))
            x = torch.cat([done.y for done in self.passes[-self.directions :]], 1)
        return self.unpack(x, sequences)

    def backward(
        self, d_output: Tensor, d_h: Tensor, d_state: Tensor
    ) -> tuple[Tensor, list[Tensor]]:
        """Return the gradients of the input and the weights, as Pass.backward does."""
        d_y = self.pack(d_output)
        d_weights: list[Tensor] = []
        for layer in reversed(range(self.settings.layers)):
            parts = enumerate(d_y.chunk(self.directions, 1), layer * self.directions)
            results = [self.passes[i].backward(part, d_h[i], d_state[i]) for i, part in parts]
            d_weights[:0] = [gradient for _, gradients in results for gradient in gradients]
            d_y = torch.stack([d_x for d_x, _ in results]).sum(0) * self.masks.get(layer, 1)
        return self.unpack(d_y, d_output), d_weights


@twin("_cudnn_rnn_flatten_weight")
def flatten_weights(
    weights: list[Tensor],
    stride: int,
    _input_size: int,
    _mode: int,
    hidden_size: int,
    projection_size: int,
    *_rest: object,
) -> Outputs:
    output_size = projection_size or hidden_size
    return [flat_weights(group_weights(weights, stride, hidden_size, output_size))]


@twin("_cudnn_rnn")
def rnn(
    sequences: Tensor,
    weights: list[Tensor],
    stride: int,
    flat: Tensor | None,
    h: Tensor,
    c: Tensor | None,
    *rest: Any,
) -> Outputs:
    settings = Settings(*rest)
    network = Network(settings, weights, stride)
    output = network.forward(sequences, h, h if c is None else c, settings.dropout_state)
    last_h = torch.stack([done.h for done in network.passes])
    last_c = None if c is None else torch.stack([done.state for done in network.passes])
    return output, last_h, last_c, None, flat_weights(network.groups) if flat is None else None


@twin("_cudnn_rnn_backward")
def rnn_backward(
    sequences: Tensor,
    weights: list[Tensor],
    stride: int,
    _flat: Tensor,
    h: Tensor,
    c: Tensor | None,
    output: Tensor,
    d_output: Tensor | None,
    d_last_h: Tensor | None,
    d_last_c: Tensor | None,
    *rest: Any,
) -> Outputs:
    *settings, reserve, _wanted = rest
    network = Network(Settings(*settings), weights, stride)
    state = h if c is None else c
    network.forward(sequences, h, state, reserve)
    d_h = or_zeros(d_last_h, h).clone()
    d_state = or_zeros(None if c is None else d_last_c, state).clone()
    d_sequences, d_weights = network.backward(or_zeros(d_output, output), d_h, d_state)
    d_start = (d_h + d_state, None) if c is None else (d_h, d_state)
    return d_sequences, *d_start, *d_weights
