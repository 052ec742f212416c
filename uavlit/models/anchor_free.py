"""An anchor-free head in which every box, however tiny, has a candidate cell. Shapes are explained in cells.py."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from uavlit.models import cells
from uavlit.models.blocks import Conv
from uavlit.models.overlap import complete_iou, iou

_WIDTH = 64
_PRIOR = 0.005  # every cell's score before training
_CELLS_PER_BOX = 6
_IOU_GAIN, _L1_GAIN = 4.0, 2.0


class AnchorFreeHead(nn.Module):
    """Each cell gives a centre offset in strides, a log size in units of three strides, and class logits."""

    stride_values: Tensor
    neighbours: Tensor

    def __init__(self, inputs: Sequence[int], strides: Sequence[int], classes: int, hidden: bool = True) -> None:
        super().__init__()
        self.strides, self.classes = tuple(strides), classes
        self.hidden, self.outputs = nn.ModuleDict(), nn.ModuleDict()
        outputs = 8 * math.ceil((4 + classes) / 8)  # fast kernels need multiples of 8
        for stride, width in zip(strides, inputs, strict=True):
            self.hidden[str(stride)] = Conv(width, _WIDTH, 3) if hidden else nn.Identity()
            layer = nn.Conv2d(_WIDTH if hidden else width, outputs, 1)
            nn.init.normal_(layer.weight, std=0.01)
            layer.bias = nn.Parameter(
                torch.where(torch.arange(layer.out_channels) < 4, 0.0, math.log(_PRIOR / (1 - _PRIOR)))
            )
            self.outputs[str(stride)] = layer
        steps = torch.tensor([-1.0, 0.0, 1.0])
        self.register_buffer("stride_values", torch.tensor(strides, dtype=torch.float32), persistent=False)
        self.register_buffer("neighbours", torch.cartesian_prod(steps, steps), persistent=False)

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
        return *_boxes(outputs, table[:, :2], table[:, 2:]), outputs[..., 4:].sigmoid()

    def loss(self, outputs: Tensor, targets: Tensor, size: int) -> Tensor:
        """The box, objectness (here zero) and class terms, per image."""
        true_centre = ((targets[..., :2] + targets[..., 2:4]) / 2)[:, :, None]  # (B, M, 1, 2)
        true_size = (targets[..., 2:4] - targets[..., :2])[:, :, None]
        label = targets[..., 4:5].clamp(min=0).long()  # (B, M, 1)

        # Candidates are the 3 x 3 cells round a box's centre on every level that lie inside it. Widening the box to
        # two of the finest strides first makes sure that there is one.
        stride = self.stride_values[:, None, None]
        around = (true_centre[:, :, None] / stride).floor() + self.neighbours  # (B, M, L, 9, 2)
        index, exists = (part.flatten(2) for part in cells.flat_index(around, self.stride_values, size))
        around, stride = around.flatten(2, 3), stride.expand(-1, 9, 1).flatten(0, 1)
        reach = true_size.clamp(min=2 * self.strides[0]) / 2
        inside = (((around + 0.5) * stride - true_centre).abs() < reach).all(-1)
        eligible = exists & inside & (targets[..., 4:5] >= 0)  # (B, M, 9 L)

        candidates = cells.gathered(outputs, index)
        centre, box_size = _boxes(candidates, around, stride)
        with torch.no_grad():
            score = candidates.gather(3, 4 + label[..., None].expand(*index.shape, 1))[..., 0].sigmoid()
            similarity = _similarity(centre, box_size, true_centre, true_size)
            quality = _assign(score, similarity, eligible, index, outputs.shape[1])
            wanted = outputs.new_zeros(outputs.shape[0], outputs.shape[1] * self.classes)
            wanted.scatter_reduce_(1, (index * self.classes + label).flatten(1), quality.flatten(1), "amax")
            wanted = wanted.view(*outputs.shape[:2], self.classes)
            counted = (wanted > 0) | ~cells.ignored_cells(targets, self.strides, size)
            total = quality.sum().clamp(min=1)

        error = (centre - true_centre).abs().sum(-1) + (box_size - true_size).abs().sum(-1) / 2
        box = _IOU_GAIN * (1 - complete_iou(centre, box_size, true_centre, true_size))
        box = box + _L1_GAIN * error / (_side(true_size) + 8)
        scoring = functional.binary_cross_entropy_with_logits(outputs[..., 4:], wanted, reduction="none")
        return torch.stack([(box * quality).sum(), torch.zeros_like(total), (scoring * counted).sum()]) / total


def _boxes(outputs: Tensor, column_row: Tensor, stride: Tensor) -> tuple[Tensor, Tensor]:
    return (column_row + 0.5 + outputs[..., :2]) * stride, outputs[..., 2:4].clamp(-6, 6).exp() * (3 * stride)


def _side(size: Tensor) -> Tensor:
    return (size[..., 0] * size[..., 1]).sqrt()


def _similarity(centre: Tensor, size: Tensor, true_centre: Tensor, true_size: Tensor) -> Tensor:
    """IoU alone is zero for a tiny box that is off by a few pixels, so it is averaged with a measure of distance."""
    distance = ((centre - true_centre).square() + ((size - true_size) / 2).square()).sum(-1).sqrt()
    return (iou(centre, size, true_centre, true_size) + torch.exp(-distance / (_side(true_size) / 2 + 4))) / 2


def _assign(score: Tensor, similarity: Tensor, eligible: Tensor, index: Tensor, cell_count: int) -> Tensor:
    """(B, M, candidates) target scores: zero for a candidate that the box does not get."""
    fitness = (score.sqrt() * similarity**4).clamp(min=1e-30) * eligible
    chosen = eligible & (fitness >= fitness.topk(_CELLS_PER_BOX).values[..., -1:])
    # A cell that several boxes want goes to the most similar one.
    claim = (similarity * chosen).flatten(1)
    strongest = claim.new_zeros(len(claim), cell_count).scatter_reduce_(1, index.flatten(1), claim, "amax")
    chosen &= (claim >= strongest.gather(1, index.flatten(1))).view_as(chosen)
    # A box's best cell is asked for a score equal to the box's best similarity, and its other cells for less.
    fitness = fitness * chosen
    return fitness / fitness.amax(-1, keepdim=True).clamp(min=1e-30) * (similarity * chosen).amax(-1, keepdim=True)
