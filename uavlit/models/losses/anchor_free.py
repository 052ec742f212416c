"""The anchor-free head's loss, in which every box, however tiny, has a candidate cell. Shapes: see cells.py."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from uavlit.models import cells
from uavlit.models.heads.anchor_free import decoded_boxes
from uavlit.models.losses.iou import complete_iou, iou

_CELLS_PER_BOX = 6


class AnchorFreeLoss(nn.Module):
    """CIoU and L1 on the boxes, and cross-entropy against each cell's quality as its class score."""

    stride_values: Tensor
    neighbours: Tensor

    def __init__(
        self, strides: Sequence[int], num_classes: int, box_gain: float = 4, l1_gain: float = 2, class_gain: float = 1
    ) -> None:
        super().__init__()
        self.strides, self.classes = tuple(strides), num_classes
        self.box_gain, self.l1_gain, self.class_gain = box_gain, l1_gain, class_gain
        steps = torch.tensor([-1.0, 0.0, 1.0])
        self.register_buffer("stride_values", torch.tensor(strides, dtype=torch.float32), persistent=False)
        self.register_buffer("neighbours", torch.cartesian_prod(steps, steps), persistent=False)

    def forward(self, outputs: Tensor, targets: Tensor, image_size: int) -> dict[str, Tensor]:
        true_centre = ((targets[..., :2] + targets[..., 2:4]) / 2)[:, :, None]  # (B, M, 1, 2)
        true_size = (targets[..., 2:4] - targets[..., :2])[:, :, None]
        label = targets[..., 4:5].clamp(min=0).long()  # (B, M, 1)

        # Candidates are the 3 x 3 cells round a box's centre on every level that lie inside it. Widening the box to
        # two of the finest strides first makes sure that there is one.
        stride = self.stride_values[:, None, None]
        around = (true_centre[:, :, None] / stride).floor() + self.neighbours  # (B, M, L, 9, 2)
        index, exists = cells.flat_index(around, self.stride_values, image_size)
        index, exists = index.flatten(2), exists.flatten(2)
        around, stride = around.flatten(2, 3), stride.expand(-1, 9, 1).flatten(0, 1)
        reach = true_size.clamp(min=2 * self.strides[0]) / 2
        inside = (((around + 0.5) * stride - true_centre).abs() < reach).all(-1)
        eligible = exists & inside & (targets[..., 4:5] >= 0)  # (B, M, 9 L)

        candidates = cells.gathered(outputs, index)
        centre, box_size = decoded_boxes(candidates, around, stride)
        with torch.no_grad():
            score = candidates.gather(3, 4 + label[..., None].expand(*index.shape, 1))[..., 0].sigmoid()
            similarity = _similarity(centre, box_size, true_centre, true_size)
            quality = _assign(score, similarity, eligible, index, outputs.shape[1])
            wanted = outputs.new_zeros(outputs.shape[0], outputs.shape[1] * self.classes)
            wanted.scatter_reduce_(1, (index * self.classes + label).flatten(1), quality.flatten(1), "amax")
            wanted = wanted.view(*outputs.shape[:2], self.classes)
            counted = (wanted > 0) | ~cells.ignored_cells(targets, self.strides, image_size)
            total = quality.sum().clamp(min=1)

        error = (centre - true_centre).abs().sum(-1) + (box_size - true_size).abs().sum(-1) / 2
        box = self.box_gain * (1 - complete_iou(centre, box_size, true_centre, true_size))
        box = box + self.l1_gain * error / (_side(true_size) + 8)
        scoring = functional.binary_cross_entropy_with_logits(outputs[..., 4:], wanted, reduction="none")
        return {
            "box": (box * quality).sum() / total,
            "objectness": torch.zeros_like(total),  # so that history.csv has the same columns for both heads
            "class": self.class_gain * (scoring * counted).sum() / total,
        }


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
