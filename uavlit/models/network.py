"""The whole network."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any, Self

import torch
from torch import Tensor, nn

from uavlit.models.blocks import Conv
from uavlit.models.cells import cell_table


class Network(nn.Module):
    """Takes (B, H, W, 3) uint8 RGB images whose sides are multiples of the coarsest stride."""

    def __init__(self, backbone: Any, neck: Any, head: Any, strides: Sequence[int]) -> None:
        """The parts keep to `interfaces.py`. `strides` are those of the levels that predict."""
        super().__init__()
        self.backbone, self.neck, self.head, self.strides = backbone, neck, head, tuple(strides)
        self._held_in_eval: list[nn.Module] = []

    def features(self, images: Tensor) -> list[Tensor]:
        pixels = images.permute(0, 3, 1, 2)  # which is channels-last already
        return self.neck(self.backbone(pixels.to(next(self.head.parameters()).dtype, copy=True).div_(255)))

    def forward(self, images: Tensor) -> Tensor:
        """(B, candidates, 4 + classes): a box's corners in pixels, then its score for each class."""
        maps = self.features(images)
        centre, size, scores = self.head.decode(self.head(maps), cell_table(maps, self.strides))
        return torch.cat([centre - size / 2, centre + size / 2, scores], -1)

    def raw_outputs(self, images: Tensor) -> Tensor:
        """What a loss takes."""
        return self.head(self.features(images))

    def freeze_backbone(self, layers: int | None, statistics: bool) -> None:
        """Stops the backbone, or its first layers, from learning, and with `statistics` from drifting too."""
        frozen: list[nn.Module] = list(self.backbone.layers)[:layers] if layers else [self.backbone]
        for module in frozen:
            module.requires_grad_(False)
        self._held_in_eval = frozen if statistics else []
        self.train(self.training)

    def keep_statistics(self) -> None:
        """Every BatchNorm goes on normalising as it has learned to. Its scale and shift still learn."""
        self._held_in_eval += [module for module in self.modules() if isinstance(module, nn.BatchNorm2d)]
        self.train(self.training)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for module in self._held_in_eval:
            module.eval()
        return self

    def folded(self) -> "Network":
        """A copy for inference, with every BatchNorm of ours merged into its convolution."""
        copy = deepcopy(self).eval().requires_grad_(False)
        for module in copy.modules():
            if isinstance(module, Conv):
                module.fold_norm()
        return channels_last(copy)


def channels_last(network: Network) -> Network:
    for parameter in network.parameters():
        if parameter.ndim == 4:
            parameter.data = parameter.data.contiguous(memory_format=torch.channels_last)
    return network
