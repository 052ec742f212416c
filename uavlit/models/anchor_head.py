"""YOLOv5's anchor head and loss, as both papers use them. Shapes are explained in cells.py."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from uavlit.models import cells
from uavlit.models.anchors import MATCH_RATIO, PER_LEVEL, preset_anchors
from uavlit.models.overlap import complete_iou

_BOX_GAIN, _OBJECT_GAIN, _CLASS_GAIN = 0.05, 1.0, 0.5
_LEVEL_WEIGHTS = (4.0, 1.0, 0.25, 0.06, 0.02)  # of objectness, finest first
_THREE_LEVEL_WEIGHTS = (4.0, 1.0, 0.4)


class AnchorHead(nn.Module):
    """For each anchor a cell gives x, y, width, height, objectness and class logits."""

    anchors: Tensor  # (L, A, 2) widths and heights in pixels
    stride_values: Tensor
    neighbours: Tensor

    def __init__(self, inputs: Sequence[int], strides: Sequence[int], classes: int) -> None:
        super().__init__()
        self.strides, self.classes = tuple(strides), classes
        self.outputs = nn.ModuleDict()
        for stride, width in zip(strides, inputs, strict=True):
            layer = nn.Conv2d(width, PER_LEVEL * (5 + classes), 1)
            assert layer.bias is not None
            bias = layer.bias.data.view(PER_LEVEL, -1)
            bias[:, 4] += math.log(8 / (640 / stride) ** 2)  # eight objects in a 640 px image
            bias[:, 5:] += math.log(0.6 / (classes - 0.999999))
            self.outputs[str(stride)] = layer
        self.register_buffer("anchors", torch.tensor(preset_anchors(strides), dtype=torch.float32))
        self.register_buffer("stride_values", torch.tensor(strides, dtype=torch.float32), persistent=False)
        self.register_buffer("neighbours", torch.tensor([[0.0, 0], [-1, 0], [0, -1], [1, 0], [0, 1]]), persistent=False)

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
        centre, size = _boxes(per_cell, table[:, None, :2], table[:, None, 2:], self.anchors[level])
        scores = outputs[..., 4:5].sigmoid() * outputs[..., 5:].sigmoid()
        return centre.flatten(1, 2), size.flatten(1, 2), scores

    def loss(self, outputs: Tensor, targets: Tensor, size: int) -> Tensor:
        """The box, objectness and class terms, per image."""
        true_centre = ((targets[..., :2] + targets[..., 2:4]) / 2)[:, :, None, None]  # (B, M, 1, 1, 2)
        true_size = (targets[..., 2:4] - targets[..., :2])[:, :, None, None]
        stride = self.stride_values[:, None, None]

        # The cell that holds the centre is positive, and so is each neighbour that is less than half a cell away.
        position = true_centre / stride
        around = position.floor() + self.neighbours  # (B, M, L, 5, 2)
        within = position - position.floor()
        near = ((within - 0.5) * self.neighbours).sum(-1) > 0
        near |= (self.neighbours == 0).all(-1) | ((within == 0) & (self.neighbours > 0)).any(-1)
        index, exists = cells.flat_index(around, self.stride_values, size)
        ratio = true_size / self.anchors
        fits = (torch.maximum(ratio, 1 / ratio).amax(-1) < MATCH_RATIO) & (
            targets[..., 4, None, None] >= 0
        )  # (B, M, L, A)
        positive = (near & exists)[..., None] & fits[:, :, :, None]  # (B, M, L, 5, A)
        index = index[..., None] * PER_LEVEL + torch.arange(PER_LEVEL, device=index.device)
        share = positive / positive.sum((0, 1, 3, 4), keepdim=True).clamp(min=1)  # of its level's mean

        matched = cells.gathered(outputs, index)
        centre, box_size = _boxes(matched, around[..., None, :], stride[..., None], self.anchors[:, None])
        overlap = complete_iou(centre, box_size, true_centre[..., None, :], true_size[..., None, :])
        box = ((1 - overlap) * share).sum()

        quality = torch.where(positive, overlap.detach().clamp(min=0), -1).flatten(1)
        wanted = torch.full_like(outputs[..., 4], -1).scatter_reduce_(1, index.flatten(1), quality, "amax")
        ignored = (
            cells.ignored_cells(targets, self.strides, size)[:, :, None].expand(-1, -1, PER_LEVEL, -1).flatten(1, 2)
        )
        # Objectness serves all classes. A cell is background only as far as it takes itself for a labelled class.
        claims = outputs[..., 5:].detach().softmax(-1) if ignored.shape[-1] > 1 else 1
        is_background = (claims * ~ignored).sum(-1)
        errors = functional.binary_cross_entropy_with_logits(outputs[..., 4], wanted.clamp(min=0), reduction="none")
        levels = (errors * torch.where(wanted >= 0, 1, is_background)).split(
            [PER_LEVEL * (size // step) ** 2 for step in self.strides], 1
        )
        weights = _THREE_LEVEL_WEIGHTS if len(levels) == 3 else _LEVEL_WEIGHTS
        objectness = torch.stack([weight * level.mean() for weight, level in zip(weights, levels, strict=False)]).sum()

        # YOLOv5 leaves this out for a lone class. Its logit starts at "certain", so the term is nil there too, unless
        # the logit comes from a detector of more classes.
        is_class = targets[..., 4, None, None, None, None] == torch.arange(self.classes, device=targets.device)
        logits = matched[..., 5:]
        errors = functional.binary_cross_entropy_with_logits(
            logits, is_class.float().expand_as(logits), reduction="none"
        )
        naming = (errors.mean(-1) * share).sum()
        terms = [
            _BOX_GAIN * box,
            _OBJECT_GAIN * (size / 640) ** 2 * objectness,
            _CLASS_GAIN * self.classes / 80 * naming,
        ]
        return torch.stack(terms) * (3 / len(self.strides))


def _boxes(outputs: Tensor, column_row: Tensor, stride: Tensor, anchors: Tensor) -> tuple[Tensor, Tensor]:
    doubled = 2 * outputs[..., :4].sigmoid()
    return (doubled[..., :2] - 0.5 + column_row) * stride, doubled[..., 2:].square() * anchors
