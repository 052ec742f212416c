"""YOLOv5's anchor head, as both papers use it. Shapes are explained in cells.py."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from uavlit.models import cells
from uavlit.models.heads.anchor_sizes import PER_LEVEL, preset_anchors


class AnchorHead(nn.Module):
    """For each anchor a cell gives x, y, width, height, objectness and class logits."""

    anchors: Tensor  # (L, A, 2) widths and heights in pixels
    stride_values: Tensor

    def __init__(self, in_channels: Sequence[int], strides: Sequence[int], num_classes: int) -> None:
        super().__init__()
        self.strides, self.classes = tuple(strides), num_classes
        self.outputs = nn.ModuleDict()
        for stride, width in zip(strides, in_channels, strict=True):
            layer = nn.Conv2d(width, PER_LEVEL * (5 + num_classes), 1)
            assert layer.bias is not None
            bias = layer.bias.data.view(PER_LEVEL, -1)
            bias[:, 4] += math.log(8 / (640 / stride) ** 2)  # eight objects in a 640 px image
            bias[:, 5:] += math.log(0.6 / (num_classes - 0.999999))
            self.outputs[str(stride)] = layer
        self.register_buffer("anchors", torch.tensor(preset_anchors(strides), dtype=torch.float32))
        self.register_buffer("stride_values", torch.tensor(strides, dtype=torch.float32), persistent=False)

    def current_anchors(self) -> Tensor:
        return self.anchors

    def class_channels(self) -> tuple[Tensor, Tensor]:
        """The output channels that all classes share, and (C, A) those of each class."""
        channels = torch.arange(PER_LEVEL * (5 + self.classes)).view(PER_LEVEL, -1)
        return channels[:, :5].flatten(), channels[:, 5:].T

    def forward(self, maps: Sequence[Tensor]) -> Tensor:
        """(B, N A, 5 + C)"""
        flat = [
            cells.flat_outputs(output, features) for features, output in zip(maps, self.outputs.values(), strict=True)
        ]
        return torch.cat(flat, 1).unflatten(2, (PER_LEVEL, -1)).flatten(1, 2)

    def decode(self, outputs: Tensor, table: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Centres, sizes and class scores."""
        level = (table[:, 2:] > self.stride_values).sum(-1)
        per_cell = outputs.unflatten(1, (-1, PER_LEVEL))
        centre, size = decoded_boxes(per_cell, table[:, None, :2], table[:, None, 2:], self.anchors[level])
        scores = outputs[..., 4:5].sigmoid() * outputs[..., 5:].sigmoid()
        return centre.flatten(1, 2), size.flatten(1, 2), scores


def decoded_boxes(outputs: Tensor, column_row: Tensor, stride: Tensor, anchors: Tensor) -> tuple[Tensor, Tensor]:
    doubled = 2 * outputs[..., :4].sigmoid()
    return (doubled[..., :2] - 0.5 + column_row) * stride, doubled[..., 2:].square() * anchors
