"""One training step, run eagerly, under torch.compile, or as a CUDA graph. It prints its losses."""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor, nn

import workloads

Step = Callable[[Tensor, Tensor], Tensor]

EAGER_STEPS = 3  # before a capture, in which nothing may be set up


def training_step(model: nn.Module, wrap: workloads.Wrap) -> Step:
    """`wrap` is applied to the forward pass and to the optimizer's step."""
    optimizer = torch.optim.AdamW(model.parameters(), capturable=True)
    forward = wrap(lambda inputs, labels: nn.functional.cross_entropy(model(inputs), labels))
    update = wrap(lambda: optimizer.step())

    def step(inputs: Tensor, labels: Tensor) -> Tensor:
        # With CUDA graphs, the update would otherwise begin a new step, and lose the gradients.
        torch.compiler.cudagraph_mark_step_begin()
        optimizer.zero_grad()
        loss: Tensor = forward(inputs, labels)
        loss.backward()
        update()
        return loss.detach()

    return step


class Captured:
    """Runs a step eagerly at first, then captures it whole, and from then on replays it."""

    def __init__(self, step: Step) -> None:
        self.step, self.calls = step, 0
        self.graph, self.stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()

    def warm_up(self, inputs: Tensor, labels: Tensor) -> Tensor:
        self.stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self.stream):
            loss = self.step(inputs, labels)
        torch.cuda.current_stream().wait_stream(self.stream)
        return loss

    def __call__(self, inputs: Tensor, labels: Tensor) -> Tensor:
        """Every call must be given the same two tensors."""
        self.calls += 1
        if self.calls <= EAGER_STEPS:
            return self.warm_up(inputs, labels)
        if self.calls == EAGER_STEPS + 1:
            with torch.cuda.graph(self.graph, stream=self.stream):
                self.loss = self.step(inputs, labels)
        self.graph.replay()
        return self.loss


def train(model: nn.Module, batches: Iterable[list[Tensor]], mode: str, steps: int) -> None:
    # So that two runs give the same losses, and any two devices nearly the same.
    torch.backends.cudnn.deterministic = True
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
    step = training_step(model, workloads.MODES["eager" if mode == "captured" else mode])
    if mode == "captured":
        step = Captured(step)
    on_gpu: list[Tensor] = []
    losses = torch.empty(steps, device="cuda")
    for number, batch in enumerate(batches):
        on_gpu = on_gpu or [torch.empty_like(tensor, device="cuda") for tensor in batch]
        for target, tensor in zip(on_gpu, batch, strict=True):
            target.copy_(tensor, non_blocking=True)
        losses[number] = step(*on_gpu)
    print("losses", *losses.tolist())


def main() -> None:
    parser = workloads.parser(__doc__)
    parser.add_argument("--mode", choices=[*workloads.MODES, "captured"], default="compiled")
    options = parser.parse_args()
    train(*workloads.build(options), options.mode, options.steps)


if __name__ == "__main__":
    main()
