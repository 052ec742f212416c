"""A neck of one's own: top-down, with a gate for each channel where AF-YOLO has one scalar."""

from collections.abc import Sequence
from itertools import pairwise

from torch import Tensor, nn
from torch.nn import functional


def convolution(inputs: int, outputs: int, kernel: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, bias=False), nn.BatchNorm2d(outputs), nn.SiLU()
    )


class AttentionNeck(nn.Module):
    def __init__(self, in_channels: Sequence[int], width: int = 64) -> None:
        super().__init__()
        self.channels = [width] * len(in_channels)
        self.laterals = nn.ModuleList(convolution(count, width, 1) for count in in_channels)
        self.gates = nn.ModuleList(nn.Conv2d(width, width, 1) for _ in pairwise(in_channels))
        self.mixers = nn.ModuleList(convolution(width, width, 3) for _ in pairwise(in_channels))

    def forward(self, maps: list[Tensor]) -> list[Tensor]:
        outputs = [lateral(features) for lateral, features in zip(self.laterals, maps, strict=True)]
        for level in reversed(range(len(maps) - 1)):
            coarse = outputs[level + 1]
            gated = coarse * self.gates[level](coarse).sigmoid()
            outputs[level] = self.mixers[level](outputs[level] + functional.interpolate(gated, scale_factor=2.0))
        return outputs
