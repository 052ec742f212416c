"""The exponential moving average (EMA) of the weights, which is what gets scored and shipped."""

import math
from itertools import chain

import torch
from torch import Tensor, nn

from uavlit.training import flat


def ema_rate(kind: str, updates: int) -> float:
    """How far the average moves towards the weights."""
    if kind == "yolov5":
        return 1 - 0.9999 * (1 - math.exp(-updates / 2000))
    return 1 / max(1, 0.05 * updates)  # it spans the last twentieth of the run so far, however long that is


@torch.no_grad()
def update_ema(average: nn.Module, network: nn.Module, rate: float) -> None:
    """BatchNorm's statistics are averaged too."""
    flat.lerp_each(_numbers(average), _numbers(network), rate)


def _numbers(network: nn.Module) -> list[Tensor]:
    return [tensor for tensor in chain(network.parameters(), network.buffers()) if tensor.is_floating_point()]
