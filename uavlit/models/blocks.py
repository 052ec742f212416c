"""YOLOv5's building blocks."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

# Multipliers of the repeats and of the widths.
_SIZES = {"n": (0.33, 0.25), "s": (0.33, 0.50), "m": (0.67, 0.75)}


def repeats(size: str, unscaled: int) -> int:
    return max(1, round(unscaled * _SIZES[size][0]))


def widths(size: str, coarsest_stride: int) -> dict[int, int]:
    """Channels at each stride."""
    unscaled = {2: 64, 4: 128, 8: 256, 16: 512, 32: 768 if coarsest_stride == 64 else 1024, 64: 1024}
    return {stride: 8 * math.ceil(width * _SIZES[size][1] / 8) for stride, width in unscaled.items()}


class Conv(nn.Module):
    """Convolution, BatchNorm and an activation: SiLU, or ReLU, which an int8 convolution does at no cost."""

    def __init__(self, inputs: int, outputs: int, kernel: int = 1, stride: int = 1) -> None:
        super().__init__()
        self.conv = nn.Conv2d(inputs, outputs, kernel, stride, padding=(kernel - 1) // 2, bias=False)
        self.norm: nn.Module = nn.BatchNorm2d(outputs, eps=1e-3, momentum=0.03)
        self.activation = "silu"
        self.fused_norm: Callable[..., Tensor] | None = None  # see training/cuda

    def forward(self, features: Tensor) -> Tensor:
        if self.fused_norm and self.norm.training:
            return self.fused_norm(self.convolve(features), self.norm)
        normed = self.norm(self.convolve(features))
        if self.activation == "relu":
            return functional.relu(normed, inplace=True)
        return functional.silu(normed, inplace=not torch.is_grad_enabled())

    def convolve(self, features: Tensor) -> Tensor:
        return self.conv(features)

    def fold_norm(self) -> None:
        """For inference: merges the BatchNorm into the convolution."""
        norm: Any = self.norm  # of several classes, as sync_batchnorm swaps it
        if not isinstance(norm, nn.Identity):
            self.conv, self.norm = nn.utils.fuse_conv_bn_eval(self.conv, norm), nn.Identity()


class Stem(Conv):
    """A 6 x 6 convolution of stride 2 on RGB."""

    def __init__(self, outputs: int) -> None:
        super().__init__(3, outputs, 6, 2)

    def convolve(self, pixels: Tensor) -> Tensor:
        if not (pixels.is_cuda and self.training):
            return self.conv(pixels)
        return convolved_in_blocks(pixels, self.conv.weight)


def convolved_in_blocks(pixels: Tensor, weight: Tensor) -> Tensor:
    """The stem as a 3 x 3 convolution on 2 x 2 blocks of pixels. Tensor cores cannot use three channels, but can 16."""

    def blocks(maps: Tensor) -> Tensor:
        count, _, height, width = maps.shape
        pairs = maps.permute(0, 2, 3, 1).reshape(count, height // 2, 2, width // 2, 6)
        return functional.pad(pairs.transpose(2, 3).flatten(3), (0, 4)).permute(0, 3, 1, 2)

    lowered = torch.get_autocast_dtype("cuda") if torch.is_autocast_enabled("cuda") else pixels.dtype
    return functional.conv2d(blocks(pixels.to(lowered)), blocks(weight), padding=1)


class Bottleneck(nn.Module):
    def __init__(self, width: int, residual: bool) -> None:
        super().__init__()
        self.first = Conv(width, width)
        self.second = Conv(width, width, 3)
        self.residual = residual

    def forward(self, features: Tensor) -> Tensor:
        changed = self.second(self.first(features))
        return features + changed if self.residual else changed


class C3(nn.Module):
    """A cross-stage partial block: half of the channels pass through bottlenecks, and half go round them."""

    def __init__(self, inputs: int, outputs: int, depth: int, residual: bool) -> None:
        super().__init__()
        half = outputs // 2
        self.entry = Conv(inputs, half)
        self.bypass = Conv(inputs, half)
        self.chain = nn.Sequential(*(Bottleneck(half, residual) for _ in range(depth)))
        self.mixer = Conv(2 * half, outputs)

    def forward(self, features: Tensor) -> Tensor:
        return self.mixer(torch.cat([self.chain(self.entry(features)), self.bypass(features)], 1))


class PyramidPooling(nn.Module):
    """SPPF: maxima over 5, 9 and 13 cells beside the map itself."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.entry = Conv(width, width // 2)
        self.mixer = Conv(2 * width, width)

    def forward(self, features: Tensor) -> Tensor:
        maps = [self.entry(features)]
        for _ in range(3):
            maps.append(functional.max_pool2d(maps[-1], 5, stride=1, padding=2))
        return self.mixer(torch.cat(maps, 1))
