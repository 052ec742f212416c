"""What the network asks of its parts. The first three are torch modules. Shapes are explained in cells.py."""

from collections.abc import Sequence
from typing import Protocol

from torch import Tensor


class Backbone(Protocol):
    """Its constructor may ask for `strides` and `size`."""

    channels: Sequence[int]  # of each map

    def forward(self, pixels: Tensor) -> list[Tensor]:
        """From (B, 3, H, W) RGB in 0..1 to a map for each stride, finest first."""


class Neck(Protocol):
    """Its constructor may ask for `in_channels`, `strides`, `size` and `learn_fusion`."""

    channels: Sequence[int]  # of each map that it gives

    def forward(self, maps: list[Tensor]) -> list[Tensor]:
        """The maps to predict from, finest first. It may leave out the coarser ones."""


class Head(Protocol):
    """Its constructor may ask for `in_channels`, `strides` and `num_classes`."""

    def forward(self, maps: Sequence[Tensor]) -> Tensor:
        """Raw outputs in float32, for `decode` and for the loss."""

    def decode(self, outputs: Tensor, cells: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Given each cell's column, row and stride: (B, K, 2) centres and sizes in pixels, and (B, K, C) scores."""


class Loss(Protocol):
    """Its constructor may ask for `head`, `strides` and `num_classes`."""

    def __call__(self, outputs: Tensor, targets: Tensor, image_size: int) -> dict[str, Tensor]:
        """Named terms, which are summed. `targets` is (B, M, 5 or more): a box, then its class, IGNORE or PADDING."""
