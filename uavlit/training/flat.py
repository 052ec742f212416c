"""Many tensors as views of one, so that an update of all of them is a single kernel."""

from collections.abc import Sequence

import torch
from torch import Tensor


def padded_length(tensor: Tensor) -> int:
    return -(-tensor.numel() // 8) * 8  # kernels want each tensor aligned


def views(flat: Tensor, like: Sequence[Tensor]) -> list[Tensor]:
    """Consecutive parts of `flat` with these tensors' shapes and memory layouts."""
    parts = flat.split([padded_length(tensor) for tensor in like])
    return [part.as_strided(tensor.shape, tensor.stride()) for part, tensor in zip(parts, like, strict=True)]


def gather_in_place(tensors: Sequence[Tensor]) -> Tensor:
    """Moves the tensors' storage into one flat tensor, which is returned."""
    flat = tensors[0].new_zeros(sum(map(padded_length, tensors)))
    for tensor, view in zip(tensors, views(flat, tensors), strict=True):
        tensor.data = view.copy_(tensor.detach())
    return flat


# The functions below are one kernel on a GPU, where a loop would be hundreds. torch documents `_foreach_*` for that.


def copy_each(targets: Sequence[Tensor], sources: Sequence[Tensor]) -> None:
    torch._foreach_copy_(list(targets), list(sources))


def lerp_each(targets: Sequence[Tensor], ends: Sequence[Tensor], weight: float) -> None:
    torch._foreach_lerp_(list(targets), list(ends), weight)
