"""YOLOv5's path-aggregation neck, with AF-YOLO's adaptive fusion on every top-down join."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from uavlit.models.blocks import C3, Conv, repeats, widths


class Join(nn.Module):
    """Brings a map down to the next finer one, weighted by AF-YOLO's scalar."""

    fusion: Tensor

    def __init__(self, coarse: int, width: int, learn_fusion: bool) -> None:
        super().__init__()
        self.lateral = Conv(coarse, width)
        self.fusion = nn.Parameter(torch.ones(1)) if learn_fusion else nn.Buffer(torch.ones(1))

    def upsampled(self, lateral: Tensor) -> Tensor:
        # Weighting before upsampling gives the same on a quarter of the cells. The product is taken in float32, as
        # bfloat16 cannot tell a weight of 1.003 from 1.
        weighted = (lateral * self.fusion).to(lateral.dtype)
        with torch.autocast(weighted.device.type, enabled=False):  # which would upsample in float32
            return functional.interpolate(weighted, scale_factor=2.0)


class Neck(nn.Module):
    """Joins are keyed by the stride that they produce, so weights carry over between sets of strides."""

    channels: list[int]  # of the maps that it gives, finest first

    def __init__(self) -> None:
        super().__init__()
        self.top_down = nn.ModuleDict()

    def fusion_weights(self) -> dict[str, Tensor]:
        return {stride: join.fusion for stride, join in self.top_down.items() if isinstance(join, Join)}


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


class FusionNeck(Neck):
    def __init__(self, size: str, strides: Sequence[int], inputs: Sequence[int], learn_fusion: bool) -> None:
        super().__init__()
        width, depth = widths(size, strides[-1]), repeats(size, 3)
        self.bottom_up = nn.ModuleDict()
        arriving = inputs[-1]
        for stride, channels in zip(strides[-2::-1], inputs[-2::-1], strict=True):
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
