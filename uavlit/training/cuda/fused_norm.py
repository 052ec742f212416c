"""Training-mode BatchNorm and SiLU as one Triton operation, on channels-last maps seen as (rows, channels).

The two take longer than the convolutions, as they are bound by memory. Fused, a map is read or written three times
going forward and five times going back, and the map between them is never stored. Unlike torch.compile, which needs
minutes for this network, these few kernels compile in seconds. Sums are taken in a fixed order, so results repeat.
"""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor, nn

_TILE = 4096  # values that a program handles at a time
_SUMMING_PROGRAMS, _SUMMING_WARPS = 396, 4  # the quickest on an H100, where it is three programs to a multiprocessor


@triton.jit
def _load(
    pointer: tl.tensor, row: tl.tensor, channel: tl.tensor, row_stride: tl.tensor, inside: tl.tensor
) -> tl.tensor:
    return tl.load(pointer + row[:, None].to(tl.int64) * row_stride + channel[None, :], inside, 0.0).to(tl.float32)


@triton.jit
def _per_channel(pointer: tl.tensor, channel: tl.tensor, channels: tl.tensor) -> tl.tensor:
    return tl.load(pointer + channel, channel < channels, 0.0)[None, :]


@triton.jit
def _normalised(
    x: tl.tensor, moments: tl.tensor, weight: tl.tensor, bias: tl.tensor, channel: tl.tensor, channels: tl.tensor
) -> tuple:
    """The input with zero mean and unit variance, and that scaled and shifted."""
    unit = (x - _per_channel(moments, channel, channels)) * _per_channel(moments + channels, channel, channels)
    return unit, unit * _per_channel(weight, channel, channels) + _per_channel(bias, channel, channels)


@triton.jit
def _silu_slope(z: tl.tensor) -> tl.tensor:
    gate = tl.sigmoid(z)
    return gate * (1 + z * (1 - gate))


@triton.jit(do_not_specialize=["rows"])
def _partial_sums(
    x_at: tl.tensor,
    dy_at: tl.tensor,
    moments: tl.tensor,
    weight: tl.tensor,
    bias: tl.tensor,
    parts: tl.tensor,
    rows: tl.tensor,
    channels: tl.tensor,
    dy_stride: tl.tensor,
    backward: tl.constexpr,
    tile_rows: tl.constexpr,
    tile_channels: tl.constexpr,
) -> None:
    """Going forward, of x and its square. Going back, of dz and dz * unit: the gradients of the bias and the weight."""
    channel = tl.program_id(1) * tile_channels + tl.arange(0, tile_channels)
    first = tl.zeros((tile_rows, tile_channels), tl.float32)
    second = tl.zeros((tile_rows, tile_channels), tl.float32)
    for start in range(tl.program_id(0) * tile_rows, rows, tl.num_programs(0) * tile_rows):
        row = start + tl.arange(0, tile_rows)
        inside = (row < rows)[:, None] & (channel < channels)[None, :]
        x = _load(x_at, row, channel, channels, inside)
        if backward:
            unit, z = _normalised(x, moments, weight, bias, channel, channels)
            dz = _load(dy_at, row, channel, dy_stride, inside) * _silu_slope(z)
            first += dz
            second += dz * unit
        else:
            first += x
            second += x * x
    place = parts + tl.program_id(0) * 2 * channels + channel
    tl.store(place, tl.sum(first, 0), channel < channels)
    tl.store(place + channels, tl.sum(second, 0), channel < channels)


@triton.jit(do_not_specialize=["count", "rows"])
def _totals(
    parts: tl.tensor,
    out: tl.tensor,
    running_mean: tl.tensor,
    running_var: tl.tensor,
    count: tl.tensor,
    rows: tl.tensor,
    channels: tl.tensor,
    eps: tl.tensor,
    momentum: tl.tensor,
    backward: tl.constexpr,
    most_parts: tl.constexpr,
) -> None:
    """Going forward, turns the sums into the mean and the inverse deviation, and updates the running statistics."""
    part, channel = tl.arange(0, most_parts), tl.program_id(0) * 8 + tl.arange(0, 8)
    real = channel < channels
    inside = (part < count)[:, None] & real[None, :]
    first = tl.sum(_load(parts, part, channel, 2 * channels, inside), 0)
    second = tl.sum(_load(parts + channels, part, channel, 2 * channels, inside), 0)
    if not backward:
        first = first / rows
        variance = tl.maximum(second / rows - first * first, 0.0)
        second = tl.rsqrt(variance + eps)
        old_mean, old_variance = tl.load(running_mean + channel, real), tl.load(running_var + channel, real)
        unbiased = variance * rows / tl.maximum(rows - 1, 1)
        tl.store(running_mean + channel, old_mean + momentum * (first - old_mean), real)
        tl.store(running_var + channel, old_variance + momentum * (unbiased - old_variance), real)
    tl.store(out + channel, first, real)
    tl.store(out + channels + channel, second, real)


@triton.jit(do_not_specialize=["rows"])
def _elementwise(
    x_at: tl.tensor,
    dy_at: tl.tensor,
    moments: tl.tensor,
    weight: tl.tensor,
    bias: tl.tensor,
    sums: tl.tensor,
    out: tl.tensor,
    rows: tl.tensor,
    channels: tl.tensor,
    dy_stride: tl.tensor,
    backward: tl.constexpr,
    tile_rows: tl.constexpr,
    tile_channels: tl.constexpr,
) -> None:
    # Last rows first: the sums have just gone through the map, and its end is still in the cache.
    across = tl.cdiv(channels, tile_channels)
    tile = tl.num_programs(0) - 1 - tl.program_id(0)
    row = tile // across * tile_rows + tl.arange(0, tile_rows)
    channel = tile % across * tile_channels + tl.arange(0, tile_channels)
    inside = (row < rows)[:, None] & (channel < channels)[None, :]
    unit, z = _normalised(_load(x_at, row, channel, channels, inside), moments, weight, bias, channel, channels)
    if backward:
        dz = _load(dy_at, row, channel, dy_stride, inside) * _silu_slope(z)
        centred = (
            dz
            - _per_channel(sums, channel, channels) / rows
            - unit * (_per_channel(sums + channels, channel, channels) / rows)
        )
        result = centred * (
            _per_channel(weight, channel, channels) * _per_channel(moments + channels, channel, channels)
        )
    else:
        result = z * tl.sigmoid(z)
    tl.store(out + row[:, None].to(tl.int64) * channels + channel[None, :], result.to(out.dtype.element_ty), inside)


def _run(
    x: Tensor, norm: nn.BatchNorm2d, dy: Tensor | None = None, moments: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """The output and the moments, or with `dy` the gradients of the input and of the parameters."""
    rows, channels = x.shape
    tile_channels = min(64, triton.next_power_of_2(channels))
    shape = {"backward": dy is not None, "tile_rows": _TILE // tile_channels, "tile_channels": tile_channels}
    down, across = triton.cdiv(rows, _TILE // tile_channels), triton.cdiv(channels, tile_channels)
    count = min(down, max(1, _SUMMING_PROGRAMS // across))
    parts, sums = (x.new_empty((*leading, 2, channels), dtype=torch.float32) for leading in ([count], []))
    out = torch.empty_like(x)
    dy = x if dy is None else dy
    inputs = (x, dy, sums if moments is None else moments, norm.weight, norm.bias)
    _partial_sums[count, across](*inputs, parts, rows, channels, dy.stride(0), **shape, num_warps=_SUMMING_WARPS)
    _totals[triton.cdiv(channels, 8),](
        parts, sums, norm.running_mean, norm.running_var, count, rows, channels, norm.eps, norm.momentum,
        backward=shape["backward"], most_parts=triton.next_power_of_2(_SUMMING_PROGRAMS),
    )  # fmt: skip
    _elementwise[down * across,](*inputs, sums, out, rows, channels, dy.stride(0), **shape)
    return out, sums


def _as_rows(features: Tensor) -> Tensor:
    """Without a copy if the map is channels-last, or some of the channels of one, as a concatenation's gradient is."""
    rows = features.permute(0, 2, 3, 1).flatten(0, 2)
    return rows if rows.stride(1) == 1 else rows.contiguous()


def _as_map(rows: Tensor, like: Tensor) -> Tensor:
    return rows.view(like.shape[0], *like.shape[2:], -1).permute(0, 3, 1, 2)


class _NormSilu(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, features: Tensor, weight: Tensor, bias: Tensor, norm: nn.BatchNorm2d) -> Tensor:
        x = _as_rows(features).contiguous()
        y, moments = _run(x, norm)
        context.save_for_backward(x, moments)
        context.norm = norm
        return _as_map(y, features)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        x, moments = context.saved_tensors
        dx, sums = _run(x, context.norm, _as_rows(gradient), moments)
        return _as_map(dx, gradient), sums[1], sums[0], None


def norm_silu(features: Tensor, norm: nn.BatchNorm2d) -> Tensor:
    return _NormSilu.apply(features, norm.weight, norm.bias, norm)
