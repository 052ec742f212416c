"""Any of timm's models as a backbone."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from uavlit.errors import UserError, suggestion
from uavlit.io.process import environment, unless_set


class TimmBackbone(nn.Module):
    """Any timm model that gives feature maps. A stride that it lacks is resampled from the nearest one it has."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, name: str, strides: Sequence[int], pretrained: bool, arguments: Mapping[str, Any]) -> None:
        with environment(unless_set({"HF_HUB_DISABLE_TELEMETRY": "1"})):  # which is read on import
            import timm

        super().__init__()
        if not timm.is_model(name) and ":" not in name:
            raise UserError(
                f"model.backbone: '{name}' is not csp, plain or a timm model. {suggestion(name, timm.list_models())}"
            )
        try:
            with torch.device("meta"):
                info: Any = timm.create_model(name, features_only=True, **arguments).feature_info
            # With equal strides, as in a plain transformer, the deepest map is the one to take.
            available = dict(zip(info.reduction(), info.out_indices, strict=True))
            nearest = [min(available, key=lambda own: abs(math.log2(own / stride))) for stride in strides]
            taken = sorted(set(nearest))
            indices = [available[stride] for stride in taken]
            model: Any = timm.create_model(name, pretrained, features_only=True, out_indices=indices, **arguments)
        except (RuntimeError, TypeError, OSError) as error:
            raise UserError(f"model.backbone: timm cannot provide '{name}': {str(error).splitlines()[0]}") from None
        self.model = model
        self._sources = [(taken.index(own), own / stride) for own, stride in zip(nearest, strides, strict=True)]
        self._channels_come_last = "NHWC" in str(getattr(model, "output_fmt", ""))
        self.channels = [model.feature_info.channels()[source] for source, _ in self._sources]
        statistics = model.pretrained_cfg
        self.register_buffer("mean", torch.tensor(statistics["mean"]).view(1, -1, 1, 1))
        self.register_buffer("deviation", torch.tensor(statistics["std"]).view(1, -1, 1, 1))
        self._check_any_size(name, strides)

    def _check_any_size(self, name: str, strides: Sequence[int]) -> None:
        height, width = 2 * strides[-1], 3 * strides[-1]
        try:
            with torch.no_grad():
                shapes = [tuple(features.shape[2:]) for features in self.eval()(torch.zeros(1, 3, height, width))]
        except (AssertionError, RuntimeError):
            shapes = []
        self.train()
        if shapes != [(height // stride, width // stride) for stride in strides]:
            raise UserError(
                f"model.backbone: '{name}' does not give aligned maps for frames of any size. A transformer needs "
                "model.backbone_args: {dynamic_img_size: true} (ViT) or {strict_img_size: false} (Swin)."
            )

    def forward(self, images: Tensor) -> list[Tensor]:
        maps = self.model((images - self.mean) / self.deviation)
        if self._channels_come_last:
            maps = [features.permute(0, 3, 1, 2) for features in maps]
        return [
            maps[source] if zoom == 1 else functional.interpolate(maps[source], scale_factor=zoom, mode="bilinear")
            for source, zoom in self._sources
        ]
