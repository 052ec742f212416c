"""Replays a function as a CUDA graph. Launching its small kernels from Python takes longer than running them."""

from collections.abc import Callable

import torch
from torch import Tensor


class Captured:
    """Wraps a function that only changes tensors in place. There is one graph for each set of input shapes."""

    def __init__(self, function: Callable[..., None]) -> None:
        self._function = function
        self._graphs: dict[tuple[torch.Size, ...], tuple[torch.cuda.CUDAGraph, list[Tensor]]] = {}
        self._pool = torch.cuda.graph_pool_handle()  # the graphs never run at once, so they share their memory
        self._warm = False

    def __call__(self, *inputs: Tensor) -> None:
        if not self._warm:  # the first call compiles and tunes kernels, which cannot be done in a capture
            self._warm = True
            self._function(*inputs)
            return
        shapes = tuple(tensor.shape for tensor in inputs)
        if shapes not in self._graphs:
            graph, fixed = torch.cuda.CUDAGraph(), [tensor.clone() for tensor in inputs]
            # The loader's thread goes on pinning memory meanwhile.
            with torch.cuda.graph(graph, self._pool, capture_error_mode="thread_local"):
                self._function(*fixed)
            self._graphs[shapes] = graph, fixed
        graph, fixed = self._graphs[shapes]
        for place, tensor in zip(fixed, inputs, strict=True):
            place.copy_(tensor)
        graph.replay()
