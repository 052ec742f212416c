"""A loss of one's own: the anchor-free loss, and a term that keeps the class logits from growing without end.

model: {loss: {class_path: margin_loss.MarginLoss, init_args: {margin: 8}}}
"""

from collections.abc import Sequence

from torch import Tensor

from uavlit.models.losses.anchor_free import AnchorFreeLoss


class MarginLoss(AnchorFreeLoss):
    def __init__(self, strides: Sequence[int], num_classes: int, margin: float = 10.0) -> None:
        super().__init__(strides, num_classes)
        self.margin = margin

    def forward(self, outputs: Tensor, targets: Tensor, image_size: int) -> dict[str, Tensor]:
        excess = (outputs[..., 4:].abs() - self.margin).clamp(min=0)
        return super().forward(outputs, targets, image_size) | {"margin": excess.square().mean()}
