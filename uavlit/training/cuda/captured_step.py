"""The forward and backward pass as one replayed graph, behind the two calls that Lightning makes."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext

import torch
from torch import Tensor

from uavlit.models.precision import without_autocast
from uavlit.training import flat
from uavlit.training.cuda.capture import Captured

Losses = Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]  # from images and targets to the loss and its (k,) terms


class CapturedStep:
    """`forward` already works out the gradients. `backward` hands them to the parameters, as `.grad`."""

    def __init__(self, losses: Losses, parameters: Sequence[Tensor]) -> None:
        self._losses, self._parameters = losses, list(parameters)
        self._addresses: list[int] = []

    def _allocate(self) -> None:
        """A graph holds the weights' addresses, so it is made anew if they move."""
        self._addresses = [parameter.data_ptr() for parameter in self._parameters]
        self._latest = self._parameters[0].new_zeros(sum(map(flat.padded_length, self._parameters)))
        self._summed = torch.zeros_like(self._latest)
        self._latest_views = flat.views(self._latest, self._parameters)
        self._summed_views = flat.views(self._summed, self._parameters)
        self._results: list[Tensor] = []
        self._replay = Captured(self._forward_and_backward)

    def forward(self, images: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        if self._addresses != [parameter.data_ptr() for parameter in self._parameters]:
            self._allocate()
        self._replay(images, targets)
        loss, terms = self._results
        return loss.clone(), terms.clone()

    def _forward_and_backward(self, images: Tensor, targets: Tensor) -> None:
        kind = images.device.type
        is_mixed = torch.amp.is_autocast_available(kind) and torch.is_autocast_enabled(kind)
        # Autocast's cache would keep weights that were cast before the capture.
        with torch.autocast(kind, torch.bfloat16, cache_enabled=False) if is_mixed else nullcontext():
            loss, terms = self._losses(images, targets)
        with without_autocast(images.device):
            gradients = torch.autograd.grad(loss, self._parameters, materialize_grads=True)
        flat.copy_each(self._latest_views, gradients)
        self._results = self._results or [torch.zeros_like(loss), torch.zeros_like(terms)]
        for place, result in zip(self._results, (loss, terms), strict=True):
            place.copy_(result.detach())

    def backward(self, scale: float) -> None:
        earlier = [parameter.grad for parameter in self._parameters]
        if earlier[0] is None:
            self._summed.zero_()
        elif earlier[0] is not self._summed_views[0]:  # restored from a checkpoint
            flat.copy_each(self._summed_views, earlier)  # type: ignore[arg-type]
        self._summed.add_(self._latest, alpha=scale)
        for parameter, view in zip(self._parameters, self._summed_views, strict=True):
            parameter.grad = view
