"""Line charts and colour scales for the page. The templates turn them into SVG and tables, escaping all text."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

WIDTH, HEIGHT = 360, 220
_LEFT, _RIGHT, _TOP, _BOTTOM = 46, 22, 10, 36
_MOST_POINTS = 400
_COLOURS = (
    "#0072b2",
    "#d55e00",
    "#009e73",
    "#cc79a7",
    "#e69f00",
    "#56b4e9",
    "#555555",
    "#7b3294",
)  # told apart by the colour-blind


@dataclass(frozen=True)
class Series:
    name: str
    points: Sequence[tuple[float, float]]
    intervals: Mapping[float, Sequence[float]] = field(default_factory=dict)  # low and high, by x


def line_chart(
    title: str, x_label: str, series: Iterable[Series], y_range: tuple[float, float] | None = None
) -> dict[str, Any] | None:
    """What the `chart` macro draws, in its own coordinates. None if there is nothing to draw."""
    drawn = [one for one in series if one.points]
    if not drawn:
        return None
    xs, ys = zip(*(point for one in drawn for point in one.points), strict=True)
    x_ticks, y_ticks = _ticks(min(xs), max(xs)), _ticks(*(y_range or (min(ys), max(ys))))

    def across(x: float) -> float:
        return round(float(np.interp(x, (x_ticks[0], x_ticks[-1]), (_LEFT, WIDTH - _RIGHT))), 1)

    def down(y: float) -> float:
        return round(float(np.interp(y, (y_ticks[0], y_ticks[-1]), (HEIGHT - _BOTTOM, _TOP))), 1)

    lines = [
        {
            "name": one.name,
            "colour": _COLOURS[number % len(_COLOURS)],
            "dashed": number // len(_COLOURS) % 2,
            "points": [(across(x), down(y)) for x, y in _thinned(one.points)],
            "whiskers": [(across(x), down(low), down(high)) for x, (low, high) in one.intervals.items()],
        }
        for number, one in enumerate(drawn)
    ]
    return {
        "title": title,
        "x_label": x_label,
        "x_ticks": [(across(tick), f"{tick:g}") for tick in x_ticks],
        "y_ticks": [(down(tick), f"{tick:g}") for tick in y_ticks],
        "lines": lines,
    }


def _thinned(points: Sequence[tuple[float, float]]) -> list[Any]:
    return [part.mean(0) for part in np.array_split(np.array(points), min(len(points), _MOST_POINTS))]


def _ticks(low: float, high: float) -> list[float]:
    if high - low < 1e-9:
        low, high = low - (abs(low) or 1) / 10, high + (abs(high) or 1) / 10
    unit = 10 ** math.floor(math.log10((high - low) / 5))
    step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor * 5.001 >= high - low)
    return [
        round(index * step, 12) for index in range(math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9) + 1)
    ]


def shade(value: float | None, difference: bool = False) -> str:
    """A pale background from red through white to blue: for 0 to 1, or for a difference of -0.3 to 0.3."""
    if value is None:
        return "transparent"
    position = np.clip(value / 0.3 if difference else 2 * value - 1, -1, 1)
    channels = zip((239, 138, 98), (250, 250, 250), (103, 169, 207), strict=True)
    return "#" + "".join(f"{round(np.interp(position, (-1, 0, 1), channel)):02x}" for channel in channels)
