"""A shallow network of 3 x 3 convolutions with one output level, for short runs.

YOLOv5's many thin layers leave a processor waiting for memory. These few keep it computing, and a single level learns
from every object.
"""

from collections.abc import Sequence

from torch import Tensor, nn

from uavlit.models.blocks import Conv, Stem, widths
from uavlit.models.neck import Join, Neck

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


class SumJoin(Join):
    def __init__(self, coarse: int, fine: int, learn_fusion: bool) -> None:
        super().__init__(coarse, fine, learn_fusion)
        self.block = Conv(fine, fine, 3)

    def forward(self, coarse: Tensor, fine: Tensor) -> Tensor:
        return self.block(self.upsampled(self.lateral(coarse)) + fine)


class PlainNeck(Neck):
    """Adds each map to the next finer one, and gives the finest alone."""

    def __init__(self, strides: Sequence[int], inputs: Sequence[int], learn_fusion: bool) -> None:
        super().__init__()
        for stride, fine, coarse in zip(strides[-2::-1], inputs[-2::-1], inputs[:0:-1], strict=True):
            self.top_down[str(stride)] = SumJoin(coarse, fine, learn_fusion)
        self.channels = [inputs[0]]

    def forward(self, maps: list[Tensor]) -> list[Tensor]:
        features = maps[-1]
        for join, fine in zip(self.top_down.values(), maps[-2::-1], strict=True):
            features = join(features, fine)
        return [features]
