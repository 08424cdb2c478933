"""A training step that a GPU records once, and then replays."""

from collections.abc import Callable

import torch
from torch import Tensor

_WARM_UP = 3  # steps that are taken as usual, so that all that is made on first use exists


class Replayed:
    """Calls `step` with its inputs on the device. On a GPU it becomes a CUDA graph.

    A step of these small networks is thousands of short kernels, and Python takes several times as
    long to launch them as the GPU to run them. A replay launches them all at once, and returns
    while they run, so the next batch is made meanwhile.

    So `step` must do the same every time: its inputs keep their shapes, all that changes from step
    to step is in them, and it neither reads a tensor's values nor copies one from the CPU.
    """

    def __init__(self, step: Callable[..., None], device: torch.device) -> None:
        self._step, self._device = step, device
        self._taken = 0
        self._inputs: list[Tensor] = []
        self._graph: torch.cuda.CUDAGraph | None = None

    def __call__(self, *inputs: Tensor) -> None:
        if self._device.type != "cuda":
            self._step(*(one.to(self._device) for one in inputs))
            return
        with torch.cuda.device(self._device):
            if not self._taken:
                self._inputs = [one.to(self._device, copy=True) for one in inputs]
                self._stream = torch.cuda.Stream()  # type: ignore[no-untyped-call]
            for own, one in zip(self._inputs, inputs, strict=True):
                own.copy_(one)
            if self._taken < _WARM_UP:
                self._warm_up()
            else:
                self._graph = self._graph or self._recorded()
                self._graph.replay()
            self._taken += 1

    def _warm_up(self) -> None:
        """On the stream that will record, as PyTorch's notes on CUDA graphs ask."""
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            self._step(*self._inputs)
        torch.cuda.current_stream().wait_stream(self._stream)

    def _recorded(self) -> torch.cuda.CUDAGraph:
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=self._stream, capture_error_mode="thread_local"):
            self._step(*self._inputs)
        return graph
