"""The cells of all levels as one flat list: finest level first, row by row.

Shapes here and in the heads: B images, M padded targets, L levels, N cells, A anchors, C classes.
Nothing depends on a tensor's values, so no step waits for the GPU and the shapes are static.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from uavlit.boxes import IGNORE
from uavlit.models.precision import without_autocast


def flat_outputs(layer: nn.Module, features: Tensor) -> Tensor:
    """(B, cells, channels) from a head's last layer, in float32."""
    if layer.training:
        return layer(features).flatten(2).transpose(1, 2).float()
    with without_autocast(features.device):  # bfloat16 has too few values to rank detections by
        return layer(features.to(next(layer.parameters()).dtype)).flatten(2).transpose(1, 2).float()


def cell_table(maps: Sequence[Tensor], strides: Sequence[int]) -> Tensor:
    """(N, 3) column, row and stride of each cell."""
    levels = []
    for features, stride in zip(maps, strides, strict=True):
        rows, columns = (
            torch.arange(count, device=features.device, dtype=torch.float32) for count in features.shape[2:]
        )
        row, column = torch.meshgrid(rows, columns, indexing="ij")
        levels.append(torch.stack([column, row, torch.full_like(row, stride)], -1).flatten(0, 1))
    return torch.cat(levels)


def flat_index(cells: Tensor, strides: Tensor, size: int) -> tuple[Tensor, Tensor]:
    """For (..., L, k, 2) columns and rows in a square sample: the place of each in the list, and whether it exists."""
    side = size // strides.long()
    first = (side**2).cumsum(0) - side**2
    exists = ((cells >= 0) & (cells < side[:, None, None])).all(-1)
    whole = cells.long()
    return (first[:, None] + whole[..., 1] * side[:, None] + whole[..., 0]) * exists, exists


def ignored_cells(targets: Tensor, strides: Sequence[int], size: int) -> Tensor:
    """(B, N, C) whether a cell touches an ignore region for a class; (B, N, 1) if all regions hold for every class."""
    holds_for = targets[..., 5:] if targets.shape[-1] > 5 else (targets[..., 4:] == IGNORE).float()  # (B, M, C)
    levels = []
    for stride in strides:
        starts = torch.arange(0, size, stride, device=targets.device)
        # (B, M, 2, side): the columns and the rows that each box touches. Their product is its cells.
        touches = ((targets[..., :2, None] < starts + stride) & (targets[..., 2:4, None] > starts)).float()
        columns = (touches[:, :, 0, :, None] * holds_for[:, :, None]).flatten(2)  # (B, M, side C)
        levels.append((touches[:, :, 1].transpose(1, 2) @ columns).view(len(targets), -1, holds_for.shape[-1]))
    return torch.cat(levels, 1) > 0


def gathered(outputs: Tensor, index: Tensor) -> Tensor:
    """From (B, N, D) outputs, the rows that a (B, ...) index names, as (B, ..., D)."""
    rows = outputs.gather(1, index.flatten(1)[..., None].expand(-1, -1, outputs.shape[-1]))
    return rows.view(*index.shape, -1)
