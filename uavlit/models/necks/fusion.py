"""AF-YOLO's adaptive fusion."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from uavlit.models.blocks import Conv
from uavlit.models.precision import without_autocast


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
        with without_autocast(weighted.device):  # which would upsample in float32
            return functional.interpolate(weighted, scale_factor=2.0)


def fusion_weights(neck: nn.Module) -> dict[str, Tensor]:
    """Of each join in a neck, by the last part of its name. In the built-in necks that is the stride it gives."""
    return {name.rpartition(".")[2]: join.fusion for name, join in neck.named_modules() if isinstance(join, Join)}
