"""An anchor-free head with one box for each cell. Shapes are explained in cells.py."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from uavlit.models import cells
from uavlit.models.blocks import Conv

_WIDTH = 64
_PRIOR = 0.005  # every cell's score before training


class AnchorFreeHead(nn.Module):
    """Each cell gives a centre offset in strides, a log size in units of three strides, and class logits."""

    def __init__(
        self, in_channels: Sequence[int], strides: Sequence[int], num_classes: int, hidden: bool = True
    ) -> None:
        super().__init__()
        self.strides, self.classes = tuple(strides), num_classes
        self.hidden, self.outputs = nn.ModuleDict(), nn.ModuleDict()
        outputs = 8 * math.ceil((4 + num_classes) / 8)  # fast kernels need multiples of 8
        for stride, width in zip(strides, in_channels, strict=True):
            self.hidden[str(stride)] = Conv(width, _WIDTH, 3) if hidden else nn.Identity()
            layer = nn.Conv2d(_WIDTH if hidden else width, outputs, 1)
            nn.init.normal_(layer.weight, std=0.01)
            layer.bias = nn.Parameter(
                torch.where(torch.arange(layer.out_channels) < 4, 0.0, math.log(_PRIOR / (1 - _PRIOR)))
            )
            self.outputs[str(stride)] = layer

    def class_channels(self) -> tuple[Tensor, Tensor]:
        """The output channels that all classes share, and (C, k) those of each class."""
        return torch.arange(4), 4 + torch.arange(self.classes)[:, None]

    def forward(self, maps: Sequence[Tensor]) -> Tensor:
        """(B, N, 4 + C)"""
        levels = zip(maps, self.hidden.values(), self.outputs.values(), strict=True)
        flat = [cells.flat_outputs(output, hidden(features)) for features, hidden, output in levels]
        return torch.cat(flat, 1)[..., : 4 + self.classes]

    def decode(self, outputs: Tensor, table: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Centres, sizes and class scores."""
        return *decoded_boxes(outputs, table[:, :2], table[:, 2:]), outputs[..., 4:].sigmoid()


def decoded_boxes(outputs: Tensor, column_row: Tensor, stride: Tensor) -> tuple[Tensor, Tensor]:
    return (column_row + 0.5 + outputs[..., :2]) * stride, outputs[..., 2:4].clamp(-6, 6).exp() * (3 * stride)
