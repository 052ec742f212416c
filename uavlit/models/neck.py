"""YOLOv5's path-aggregation neck, with AF-YOLO's adaptive fusion on every top-down join."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from uavlit.models.blocks import C3, Conv, repeats, widths


class TopDown(nn.Module):
    """AF-YOLO, equation 6: P'(i) = concat(fusion * upsample(P'(i + 1)), C(i)), followed by a C3."""

    fusion: Tensor

    def __init__(self, coarse: int, fine: int, width: int, depth: int, learn_fusion: bool) -> None:
        super().__init__()
        self.lateral = Conv(coarse, width)
        self.block = C3(width + fine, width, depth, residual=False)
        self.fusion = nn.Parameter(torch.ones(1)) if learn_fusion else nn.Buffer(torch.ones(1))

    def forward(self, coarse: Tensor, fine: Tensor) -> tuple[Tensor, Tensor]:
        lateral = self.lateral(coarse)
        # Weighting before upsampling gives the same on a quarter of the cells. The product is taken in float32, as
        # bfloat16 cannot tell a weight of 1.003 from 1.
        weighted = (lateral * self.fusion).to(lateral.dtype)
        with torch.autocast(weighted.device.type, enabled=False):  # which would upsample in float32
            upsampled = functional.interpolate(weighted, scale_factor=2.0)
        return lateral, self.block(torch.cat([upsampled, fine.to(upsampled.dtype)], 1))


class BottomUp(nn.Module):
    def __init__(self, fine: int, width: int, depth: int) -> None:
        super().__init__()
        self.down = Conv(fine, fine, 3, 2)
        self.block = C3(2 * fine, width, depth, residual=False)

    def forward(self, fine: Tensor, lateral: Tensor) -> Tensor:
        return self.block(torch.cat([self.down(fine), lateral], 1))


class FusionNeck(nn.Module):
    """Joins are keyed by the stride that they produce, so weights carry over between sets of strides."""

    def __init__(self, size: str, strides: Sequence[int], inputs: Sequence[int], learn_fusion: bool) -> None:
        super().__init__()
        width, depth = widths(size, strides[-1]), repeats(size, 3)
        self.top_down, self.bottom_up = nn.ModuleDict(), nn.ModuleDict()
        arriving = inputs[-1]
        for stride, channels in zip(strides[-2::-1], inputs[-2::-1], strict=True):
            self.top_down[str(stride)] = TopDown(
                arriving, channels, width[stride], 1 if stride == 4 else depth, learn_fusion
            )
            arriving = width[stride]
        for fine, coarse in pairwise(strides):
            self.bottom_up[str(coarse)] = BottomUp(width[fine], width[coarse], depth)
        self.channels = [width[stride] for stride in strides]

    def fusion_weights(self) -> dict[str, Tensor]:
        """By the stride that each join produces."""
        return {stride: join.fusion for stride, join in self.top_down.items() if isinstance(join, TopDown)}

    def forward(self, maps: list[Tensor]) -> list[Tensor]:
        features, laterals = maps[-1], []
        for join, fine in zip(self.top_down.values(), maps[-2::-1], strict=True):
            lateral, features = join(features, fine)
            laterals.append(lateral)
        outputs = [features]
        for join, lateral in zip(self.bottom_up.values(), reversed(laterals), strict=True):
            outputs.append(join(outputs[-1], lateral))
        return outputs
