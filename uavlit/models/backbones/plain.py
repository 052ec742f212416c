"""A shallow backbone of 3 x 3 convolutions, for short runs.

YOLOv5's many thin layers leave a CPU waiting for memory. These few keep it computing.
"""

from collections.abc import Sequence

from torch import Tensor, nn

from uavlit.models.blocks import Conv, Stem, widths

_DEPTHS = {4: 2, 8: 3, 16: 2, 32: 1, 64: 1}  # residual convolutions at each stride


class Residual(Conv):
    def __init__(self, width: int) -> None:
        super().__init__(width, width, 3)

    def forward(self, features: Tensor) -> Tensor:
        return features + super().forward(features)


class PlainBackbone(nn.Module):
    def __init__(self, size: str, strides: Sequence[int]) -> None:
        super().__init__()
        width = widths(size, strides[-1])
        width |= dict.fromkeys((16, 32, 64), 3 * width[4])  # these maps only give context
        self.strides = strides
        self.stem = Stem(width[2])
        self.stages = nn.ModuleDict()
        for stride, depth in _DEPTHS.items():
            if stride <= strides[-1]:
                residuals = (Residual(width[stride]) for _ in range(depth))
                self.stages[str(stride)] = nn.Sequential(Conv(width[stride // 2], width[stride], 3, 2), *residuals)
        self.channels = [width[stride] for stride in strides]

    def forward(self, pixels: Tensor) -> list[Tensor]:
        maps = [self.stem(pixels)]
        for stage in self.stages.values():
            maps.append(stage(maps[-1]))
        return maps[-len(self.strides) :]
