"""Replays a function as a CUDA graph. Launching its small kernels from Python takes longer than running them."""

import logging
from collections.abc import Callable

import torch
from torch import Tensor

log = logging.getLogger(__name__)


class Captured:
    """Wraps a function that only changes tensors in place. There is one graph for each set of input shapes."""

    def __init__(self, function: Callable[..., None]) -> None:
        self._function = function
        self._graphs: dict[tuple[torch.Size, ...], tuple[torch.cuda.CUDAGraph, list[Tensor]]] = {}
        self._pool: tuple[int, int] | None = None  # the graphs never run at once, so they share their memory
        self._warm = self._failed = False

    def __call__(self, *inputs: Tensor) -> None:
        shapes = tuple(tensor.shape for tensor in inputs)
        # The first call compiles and tunes kernels, which cannot be done in a capture.
        if self._warm and not self._failed and shapes not in self._graphs:
            try:
                self._graphs[shapes] = self._capture(inputs)
            except torch.OutOfMemoryError:
                raise
            except RuntimeError as error:
                self._failed = True
                log.warning("CUDA graph capture failed, so the run goes on without it: %s", str(error).splitlines()[0])
        self._warm = True
        if self._failed or shapes not in self._graphs:
            self._function(*inputs)
            return
        graph, fixed = self._graphs[shapes]
        for place, tensor in zip(fixed, inputs, strict=True):
            place.copy_(tensor)
        graph.replay()

    def _capture(self, inputs: tuple[Tensor, ...]) -> tuple[torch.cuda.CUDAGraph, list[Tensor]]:
        self._pool = self._pool or torch.cuda.graph_pool_handle()
        graph, fixed = torch.cuda.CUDAGraph(), [tensor.clone() for tensor in inputs]
        # The outer block puts the stream back if the capture fails. The loader's thread goes on pinning memory.
        with (
            torch.cuda.stream(torch.cuda.current_stream()),
            torch.cuda.graph(graph, self._pool, capture_error_mode="thread_local"),  # type: ignore[arg-type]
        ):
            self._function(*fixed)
        return graph, fixed
