"""YOLOv5's assignment and loss, as both papers use them. Shapes are explained in cells.py."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from uavlit.models import cells
from uavlit.models.heads.anchor import AnchorHead, decoded_boxes
from uavlit.models.heads.anchor_sizes import MATCH_RATIO, PER_LEVEL
from uavlit.models.losses.iou import complete_iou

_LEVEL_WEIGHTS = (4.0, 1.0, 0.25, 0.06, 0.02)  # of objectness, finest first
_THREE_LEVEL_WEIGHTS = (4.0, 1.0, 0.4)


class AnchorLoss(nn.Module):
    is_summed_over_batch = True  # YOLOv5's learning rates are for its terms times the batch size
    stride_values: Tensor
    neighbours: Tensor

    def __init__(
        self, head: AnchorHead, box_gain: float = 0.05, objectness_gain: float = 1, class_gain: float = 0.5
    ) -> None:
        super().__init__()
        self._anchors = head.current_anchors  # not the head itself, which would be saved a second time
        self.strides, self.classes = head.strides, head.classes
        self.box_gain, self.objectness_gain, self.class_gain = box_gain, objectness_gain, class_gain
        self.register_buffer("stride_values", torch.tensor(head.strides, dtype=torch.float32), persistent=False)
        self.register_buffer("neighbours", torch.tensor([[0.0, 0], [-1, 0], [0, -1], [1, 0], [0, 1]]), persistent=False)

    def forward(self, outputs: Tensor, targets: Tensor, image_size: int) -> dict[str, Tensor]:
        anchors = self._anchors()
        true_centre = ((targets[..., :2] + targets[..., 2:4]) / 2)[:, :, None, None]  # (B, M, 1, 1, 2)
        true_size = (targets[..., 2:4] - targets[..., :2])[:, :, None, None]
        stride = self.stride_values[:, None, None]

        # The cell that holds the centre is positive, and so is each neighbour that is less than half a cell away.
        position = true_centre / stride
        around = position.floor() + self.neighbours  # (B, M, L, 5, 2)
        within = position - position.floor()
        near = ((within - 0.5) * self.neighbours).sum(-1) > 0
        near |= (self.neighbours == 0).all(-1) | ((within == 0) & (self.neighbours > 0)).any(-1)
        index, exists = cells.flat_index(around, self.stride_values, image_size)
        ratio = true_size / anchors
        is_object = targets[..., 4, None, None] >= 0
        fits = is_object & (torch.maximum(ratio, 1 / ratio).amax(-1) < MATCH_RATIO)  # (B, M, L, A)
        positive = (near & exists)[..., None] & fits[:, :, :, None]  # (B, M, L, 5, A)
        index = index[..., None] * PER_LEVEL + torch.arange(PER_LEVEL, device=index.device)
        share = positive / positive.sum((0, 1, 3, 4), keepdim=True).clamp(min=1)  # of its level's mean

        matched = cells.gathered(outputs, index)
        centre, box_size = decoded_boxes(matched, around[..., None, :], stride[..., None], anchors[:, None])
        overlap = complete_iou(centre, box_size, true_centre[..., None, :], true_size[..., None, :])
        box = ((1 - overlap) * share).sum()

        quality = torch.where(positive, overlap.detach().clamp(min=0), -1).flatten(1)
        wanted = torch.full_like(outputs[..., 4], -1).scatter_reduce_(1, index.flatten(1), quality, "amax")
        ignored = (
            cells.ignored_cells(targets, self.strides, image_size)[:, :, None]
            .expand(-1, -1, PER_LEVEL, -1)
            .flatten(1, 2)
        )
        # Objectness serves all classes. A cell is background only as far as it takes itself for a labelled class.
        claims = outputs[..., 5:].detach().softmax(-1) if ignored.shape[-1] > 1 else 1
        is_background = (claims * ~ignored).sum(-1)
        errors = functional.binary_cross_entropy_with_logits(outputs[..., 4], wanted.clamp(min=0), reduction="none")
        levels = (errors * torch.where(wanted >= 0, 1, is_background)).split(
            [PER_LEVEL * (image_size // step) ** 2 for step in self.strides], 1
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
        per_level = 3 / len(self.strides)
        return {
            "box": per_level * self.box_gain * box,
            "objectness": per_level * self.objectness_gain * (image_size / 640) ** 2 * objectness,
            "class": per_level * self.class_gain * self.classes / 80 * naming,
        }
