"""How a surface looks, to a colour camera and to a thermal one."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from uavlit.simulation.assets.textures import Pattern, any_pattern, texture

MAX_PARTS = 13


class Paint(NamedTuple):
    """Colours are display values from 0 to 1."""

    red: float
    green: float
    blue: float
    heat: float  # its brightness to a thermal camera
    mottling: float = 0.0  # the spread that its texture gives it, as a share of its colour
    texture: int = 0  # in textures.py's bank
    repeat_m: float = 1.0  # the size of one tile of the texture
    gloss: float = 0.0  # from matt to a mirror of sun and sky
    glow: float = 0.0  # how brightly it shines by itself at night


HEAT = Paint._fields.index("heat")


def palette(*paints: Sequence[float]) -> np.ndarray:
    """(MAX_PARTS, the fields of Paint). Parts past the last paint start again from the first."""
    filled = np.array([Paint(*paint) for paint in paints], np.float32)  # type: ignore[arg-type]
    return filled[np.arange(MAX_PARTS) % len(paints)]


def paint(colour: np.ndarray | Sequence[float], heat: float, **finish: float) -> Paint:
    red, green, blue = colour
    return Paint(red, green, blue, heat, **finish)  # type: ignore[arg-type]


def patterned(plain: Paint, rng: Generator, pattern: Pattern, mottling: float, repeat_m: float) -> Paint:
    """With one of the pattern's textures, about as strong and as large as given."""
    strength, size = rng.uniform(0.5, 1.5, 2)
    return plain._replace(mottling=mottling * strength, texture=texture(rng, pattern), repeat_m=repeat_m * size)


def pick_colour(rng: Generator, dark: float, light: float, grey: float) -> np.ndarray:
    """Near black, near white or grey with the given chances, and otherwise any hue."""
    chance = rng.random()
    if chance >= dark + light + grey:
        hue = rng.random(3) ** 2
        return (hue / hue.max() * 0.8 + 0.2) * rng.uniform(0.25, 0.95)
    low, high = (0.06, 0.22) if chance < dark else (0.78, 1.0) if chance < dark + light else (0.25, 0.7)
    return rng.uniform(low, high) * rng.uniform(0.95, 1.04, 3)


def any_heat(rng: Generator) -> float:
    """Of a lifeless thing. Bare metal mirrors the cold sky, and a few things are as warm as a body."""
    return rng.triangular(0.02, 0.35, 0.7) if rng.random() < 0.87 else rng.uniform(0.65, 1)


def painted(rng: Generator) -> list[Paint]:
    """For four parts of anything man-made."""
    paints = []
    for _ in range(4):
        plain = paint(
            pick_colour(rng, 0.24, 0.26, 0.24), any_heat(rng), gloss=rng.random() ** 3, glow=2 * rng.random() ** 12
        )
        pattern = any_pattern(rng)
        paints.append(patterned(plain, rng, pattern, 0.4 * rng.random() ** 2, 3))
    return paints


def lettered(rng: Generator) -> Paint:
    """A sign, which may be lit."""
    plain = paint(0.2 + 0.5 * pick_colour(rng, 0.15, 0.15, 0.1), any_heat(rng), glow=rng.random() ** 2)
    return patterned(plain, rng, Pattern.LETTERS, 0.5, rng.choice([3, 6, 10]))
