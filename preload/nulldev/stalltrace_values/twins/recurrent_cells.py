"""One time step of an RNN, forward and backward, and PyTorch's fused kernels for that.

A cell takes what the weights made of the input and of the hidden state, and its own state: an
LSTM's is c, and the others' is h. It returns the new h, its new state, and what backward needs.
Backward takes their gradients, and returns those of the cell's three arguments.
"""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from .registry import Outputs, twin

Triple = tuple[Tensor, Tensor, Tensor]


class Step(NamedTuple):
    old_state: Tensor
    state: Tensor
    saved: Tensor


class Cell(NamedTuple):
    forward: Callable[[Tensor, Tensor, Tensor], Triple]
    backward: Callable[[Tensor, Tensor, Step], Triple]


def plain_cell(activate: Callable[[Tensor], Tensor], slope_at: Callable[[Tensor], Tensor]) -> Cell:
    def forward(from_input: Tensor, from_hidden: Tensor, _state: Tensor) -> Triple:
        h = activate(from_input + from_hidden)
        return h, h, h

    def backward(d_h: Tensor, d_state: Tensor, step: Step) -> Triple:
        d_gate = (d_h + d_state) * slope_at(step.saved)
        return d_gate, d_gate, torch.zeros_like(d_state)

    return Cell(forward, backward)


def lstm_forward(from_input: Tensor, from_hidden: Tensor, old_c: Tensor) -> Triple:
    total = from_input + from_hidden
    gates = total.sigmoid()
    input_gate, forget_gate, candidate, output_gate = gates.chunk(4, 1)
    candidate.copy_(total.chunk(4, 1)[2].tanh())
    c = forget_gate * old_c + input_gate * candidate
    return output_gate * c.tanh(), c, gates


def lstm_backward(d_h: Tensor, d_c: Tensor, step: Step) -> Triple:
    input_gate, forget_gate, candidate, output_gate = step.saved.chunk(4, 1)
    tanh_c = step.state.tanh()
    d_c = d_c + d_h * output_gate * (1 - tanh_c * tanh_c)
    d_input_gate = d_c * candidate * input_gate * (1 - input_gate)
    d_forget_gate = d_c * step.old_state * forget_gate * (1 - forget_gate)
    d_candidate = d_c * input_gate * (1 - candidate * candidate)
    d_output_gate = d_h * tanh_c * output_gate * (1 - output_gate)
    d_gates = torch.cat([d_input_gate, d_forget_gate, d_candidate, d_output_gate], 1)
    return d_gates, d_gates, d_c * forget_gate


def gru_forward(from_input: Tensor, from_hidden: Tensor, old_h: Tensor) -> Triple:
    input_reset, input_update, input_candidate = from_input.chunk(3, 1)
    hidden_reset, hidden_update, hidden_candidate = from_hidden.chunk(3, 1)
    reset = (input_reset + hidden_reset).sigmoid()
    update = (input_update + hidden_update).sigmoid()
    candidate = (input_candidate + reset * hidden_candidate).tanh()
    h = candidate + update * (old_h - candidate)
    return h, h, torch.cat([reset, update, candidate, old_h, hidden_candidate], 1)


def gru_gradients(d_h: Tensor, saved: Tensor) -> Triple:
    reset, update, candidate, old_h, hidden_candidate = saved.chunk(5, 1)
    d_update = d_h * (old_h - candidate) * update * (1 - update)
    d_candidate = d_h * (1 - update) * (1 - candidate * candidate)
    d_reset = d_candidate * hidden_candidate * reset * (1 - reset)
    d_input = torch.cat([d_reset, d_update, d_candidate], 1)
    return d_input, torch.cat([d_reset, d_update, d_candidate * reset], 1), d_h * update


# By cudnnRNNMode_t.
CELLS = {
    0: plain_cell(torch.relu, lambda h: h > 0),
    1: plain_cell(torch.tanh, lambda h: 1 - h * h),
    2: Cell(lstm_forward, lstm_backward),
    3: Cell(gru_forward, lambda d_h, d_state, step: gru_gradients(d_h + d_state, step.saved)),
}


def biased(gates: Tensor, bias: Tensor | None) -> Tensor:
    return gates if bias is None else gates + bias


def or_zeros(gradient: Tensor | None, like: Tensor) -> Tensor:
    return torch.zeros_like(like) if gradient is None else gradient


@twin("_thnn_fused_lstm_cell")
def fused_lstm(
    from_input: Tensor,
    from_hidden: Tensor,
    old_c: Tensor,
    input_bias: Tensor | None,
    hidden_bias: Tensor | None,
) -> Outputs:
    return lstm_forward(biased(from_input, input_bias), biased(from_hidden, hidden_bias), old_c)


@twin("_thnn_fused_lstm_cell_backward_impl")
def fused_lstm_backward(
    d_h: Tensor | None, d_c: Tensor | None, old_c: Tensor, c: Tensor, saved: Tensor, _has_bias: bool
) -> Outputs:
    d_gates, _, d_old_c = lstm_backward(or_zeros(d_h, c), or_zeros(d_c, c), Step(old_c, c, saved))
    return d_gates, d_old_c, d_gates.sum(0)


@twin("_thnn_fused_gru_cell")
def fused_gru(
    from_input: Tensor,
    from_hidden: Tensor,
    old_h: Tensor,
    input_bias: Tensor | None,
    hidden_bias: Tensor | None,
) -> Outputs:
    return gru_forward(biased(from_input, input_bias), biased(from_hidden, hidden_bias), old_h)[1:]


@twin("_thnn_fused_gru_cell_backward")
def fused_gru_backward(d_h: Tensor, saved: Tensor, _has_bias: bool) -> Outputs:
    d_input, d_hidden, d_old_h = gru_gradients(d_h, saved)
    return d_input, d_hidden, d_old_h, d_input.sum(0), d_hidden.sum(0)
