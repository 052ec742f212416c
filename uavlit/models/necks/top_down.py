"""A neck with one output level, which then learns from every object."""

from collections.abc import Sequence

from torch import Tensor, nn

from uavlit.models.blocks import Conv
from uavlit.models.necks.fusion import Join


class SumJoin(Join):
    def __init__(self, coarse: int, fine: int, learn_fusion: bool) -> None:
        super().__init__(coarse, fine, learn_fusion)
        self.block = Conv(fine, fine, 3)

    def forward(self, coarse: Tensor, fine: Tensor) -> Tensor:
        return self.block(self.upsampled(self.lateral(coarse)) + fine)


class TopDownNeck(nn.Module):
    """Adds each map to the next finer one, and gives the finest alone."""

    def __init__(self, strides: Sequence[int], in_channels: Sequence[int], learn_fusion: bool = True) -> None:
        super().__init__()
        self.top_down = (
            nn.ModuleDict()
        )  # by the stride that each join gives, so weights carry over between sets of strides
        for stride, fine, coarse in zip(strides[-2::-1], in_channels[-2::-1], in_channels[:0:-1], strict=True):
            self.top_down[str(stride)] = SumJoin(coarse, fine, learn_fusion)
        self.channels = [in_channels[0]]

    def forward(self, maps: list[Tensor]) -> list[Tensor]:
        features = maps[-1]
        for join, fine in zip(self.top_down.values(), maps[-2::-1], strict=True):
            features = join(features, fine)
        return [features]
