"""YOLOv5's path-aggregation neck, with AF-YOLO's adaptive fusion on every top-down join."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from uavlit.models.blocks import C3, Conv, repeats, widths
from uavlit.models.necks.fusion import Join


class TopDown(Join):
    """AF-YOLO, equation 6: P'(i) = concat(fusion * upsample(P'(i + 1)), C(i)), followed by a C3."""

    def __init__(self, coarse: int, fine: int, width: int, depth: int, learn_fusion: bool) -> None:
        super().__init__(coarse, width, learn_fusion)
        self.block = C3(width + fine, width, depth, residual=False)

    def forward(self, coarse: Tensor, fine: Tensor) -> tuple[Tensor, Tensor]:
        lateral = self.lateral(coarse)
        upsampled = self.upsampled(lateral)
        return lateral, self.block(torch.cat([upsampled, fine.to(upsampled.dtype)], 1))


class BottomUp(nn.Module):
    def __init__(self, fine: int, width: int, depth: int) -> None:
        super().__init__()
        self.down = Conv(fine, fine, 3, 2)
        self.block = C3(2 * fine, width, depth, residual=False)

    def forward(self, fine: Tensor, lateral: Tensor) -> Tensor:
        return self.block(torch.cat([self.down(fine), lateral], 1))


class PanNeck(nn.Module):
    def __init__(
        self, size: str, strides: Sequence[int], in_channels: Sequence[int], learn_fusion: bool = True
    ) -> None:
        super().__init__()
        width, depth = widths(size, strides[-1]), repeats(size, 3)
        # Joins are keyed by the stride that they give, so weights carry over between sets of strides.
        self.top_down, self.bottom_up = nn.ModuleDict(), nn.ModuleDict()
        arriving = in_channels[-1]
        for stride, channels in zip(strides[-2::-1], in_channels[-2::-1], strict=True):
            self.top_down[str(stride)] = TopDown(
                arriving, channels, width[stride], 1 if stride == 4 else depth, learn_fusion
            )
            arriving = width[stride]
        for fine, coarse in pairwise(strides):
            self.bottom_up[str(coarse)] = BottomUp(width[fine], width[coarse], depth)
        self.channels = [width[stride] for stride in strides]

    def forward(self, maps: list[Tensor]) -> list[Tensor]:
        features, laterals = maps[-1], []
        for join, fine in zip(self.top_down.values(), maps[-2::-1], strict=True):
            lateral, features = join(features, fine)
            laterals.append(lateral)
        outputs = [features]
        for join, lateral in zip(self.bottom_up.values(), reversed(laterals), strict=True):
            outputs.append(join(outputs[-1], lateral))
        return outputs
