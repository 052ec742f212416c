"""The whole network."""

from copy import deepcopy
from typing import Self

import torch
from torch import Tensor, nn

from uavlit.config.schema import ModelConfig
from uavlit.models.anchor_free import AnchorFreeHead
from uavlit.models.anchor_head import AnchorHead
from uavlit.models.backbones import CspBackbone, TimmBackbone
from uavlit.models.blocks import Conv
from uavlit.models.cells import cell_table
from uavlit.models.neck import FusionNeck
from uavlit.models.plain import PlainBackbone, PlainNeck


class Network(nn.Module):
    """Takes (B, H, W, 3) uint8 RGB images whose sides are multiples of the coarsest stride."""

    def __init__(self, config: ModelConfig, classes: int) -> None:
        super().__init__()
        is_plain = config.backbone == "plain"
        self.backbone = (
            TimmBackbone(config.backbone, config.strides, config.pretrained, config.backbone_args)
            if config.is_timm
            else (PlainBackbone if is_plain else CspBackbone)(config.size, config.strides)
        )
        self.neck = (
            PlainNeck(config.strides, self.backbone.channels, config.fusion.learn)
            if is_plain
            else FusionNeck(config.size, config.strides, self.backbone.channels, config.fusion.learn)
        )
        self.strides = config.strides[: len(self.neck.channels)]  # of the levels that predict
        self.head = (
            AnchorHead(self.neck.channels, self.strides, classes)
            if config.head == "anchor"
            else AnchorFreeHead(self.neck.channels, self.strides, classes, hidden=not is_plain)
        )
        self._held_in_eval: list[nn.Module] = []

    def features(self, images: Tensor) -> list[Tensor]:
        pixels = images.permute(0, 3, 1, 2)  # which is channels-last already
        return self.neck(self.backbone(pixels.to(next(self.neck.parameters()).dtype, copy=True).div_(255)))

    def forward(self, images: Tensor) -> Tensor:
        """(B, candidates, 4 + classes): a box's corners in pixels, then its score for each class."""
        maps = self.features(images)
        centre, size, scores = self.head.decode(self.head(maps), cell_table(maps, self.strides))
        return torch.cat([centre - size / 2, centre + size / 2, scores], -1)

    def loss(self, images: Tensor, targets: Tensor) -> Tensor:
        """The box, objectness and class terms for square images."""
        outputs = self.head(self.features(images))
        with torch.autocast(images.device.type, enabled=False):
            return self.head.loss(outputs, targets, images.shape[1])

    def freeze_backbone(self, layers: int | None, statistics: bool) -> None:
        """Stops the backbone, or its first layers, from learning, and with `statistics` from drifting too."""
        frozen: list[nn.Module] = [self.backbone]
        if isinstance(self.backbone, CspBackbone):
            frozen = list(self.backbone.layers)[:layers]
        for module in frozen:
            module.requires_grad_(False)
        self._held_in_eval = frozen if statistics else []
        self.train(self.training)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for module in self._held_in_eval:
            module.eval()
        return self

    def fuse_norms(self) -> None:
        """Trains with BatchNorm and SiLU as one kernel. Needs Triton, which needs a GPU and a C compiler."""
        from uavlit.models.fused_norm import norm_silu

        for module in self.modules():
            if isinstance(module, Conv):
                module.fused_norm = norm_silu

    def folded(self) -> "Network":
        """A copy for inference, with every BatchNorm of ours merged into its convolution."""
        copy = deepcopy(self).eval().requires_grad_(False)
        for module in copy.modules():
            if isinstance(module, Conv):
                module.fold_norm()
        return channels_last(copy)


def channels_last(network: Network) -> Network:
    for parameter in network.parameters():
        if parameter.ndim == 4:
            parameter.data = parameter.data.contiguous(memory_format=torch.channels_last)
    return network
