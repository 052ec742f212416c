"""Overlap of pairs of boxes, each given as a (..., 2) centre and a (..., 2) size."""

import math

import torch
from torch import Tensor

_TINY = 1e-7


def iou(centre: Tensor, size: Tensor, true_centre: Tensor, true_size: Tensor) -> Tensor:
    shared = torch.minimum((size + true_size) / 2 - (centre - true_centre).abs(), torch.minimum(size, true_size))
    overlap = _area(shared.clamp(min=0))
    return overlap / (_area(size) + _area(true_size) - overlap + _TINY)


def complete_iou(centre: Tensor, size: Tensor, true_centre: Tensor, true_size: Tensor) -> Tensor:
    """CIoU (Zheng et al., 2020): IoU less penalties for the distance of the centres and for another aspect ratio."""
    plain = iou(centre, size, true_centre, true_size)
    apart = centre - true_centre
    enclosing = torch.maximum((size + true_size) / 2 + apart.abs(), torch.maximum(size, true_size))
    distance = apart.square().sum(-1) / (enclosing.square().sum(-1) + _TINY)
    aspect = (2 / math.pi * (_slope(true_size) - _slope(size))).square()
    return plain - distance - aspect * (aspect / (1 - plain + aspect + _TINY)).detach()


def _area(size: Tensor) -> Tensor:
    width, height = size.unbind(-1)  # prod() would do, but its gradient asks the host whether any factor is zero
    return width * height


def _slope(size: Tensor) -> Tensor:
    width, height = size.unbind(-1)
    return torch.atan(width / (height + _TINY))
