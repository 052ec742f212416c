"""A bank of made-up textures. Each tiles, and varies round a middle grey, so that it suits a surface of any colour."""

from collections.abc import Callable
from enum import IntEnum
from functools import cache

import cv2
import numpy as np
from numpy.random import Generator

SIDE = 256
MIDDLE, SPREAD = 128.0, 40.0  # grey levels
VARIANTS = 10  # of each pattern


class Pattern(IntEnum):
    NOISE = 0
    STREAKS = 1
    PEBBLES = 2
    TILES = 3
    STRIPES = 4
    STAINS = 5
    LETTERS = 6


def any_pattern(rng: Generator) -> Pattern:
    return Pattern(int(rng.integers(len(Pattern))))


def texture(rng: Generator, pattern: Pattern) -> int:
    """The place in the bank of one with this pattern."""
    return pattern * VARIANTS + int(rng.integers(VARIANTS))


def fractal_noise(rng: Generator, side: int, slope: float, stretch: float = 1.0) -> np.ndarray:
    """Of zero mean and unit spread. Its amplitude falls with frequency, as that of natural surfaces does."""
    frequency = np.hypot(stretch * np.fft.fftfreq(side)[:, None], np.fft.rfftfreq(side))
    noise = np.fft.irfft2(np.fft.rfft2(rng.normal(size=(side, side))) / (frequency + 2 / side) ** slope)
    return ((noise - noise.mean()) / noise.std()).astype(np.float32)


def _noise(rng: Generator) -> np.ndarray:
    return fractal_noise(rng, SIDE, rng.uniform(0.6, 1.5))


def _streaks(rng: Generator) -> np.ndarray:
    return fractal_noise(rng, SIDE, rng.uniform(0.7, 1.3), stretch=rng.uniform(4, 20))


def _pebbles(rng: Generator) -> np.ndarray:
    """Blobs that cover one another, most of them small: gravel, leaves, tufts and rubble."""
    image, count, longest = np.zeros((SIDE, SIDE, 3), np.float32), 1500, rng.uniform(1, 3)
    radii = np.minimum(rng.uniform(1.5, 3) / rng.random(count) ** 0.45, 20)[:, None] * (1, longest)
    tones = rng.normal(0, 1, (count, 1)) + rng.normal(0, 0.15, (count, 3))
    for centre, axes, tone in zip(rng.uniform(0, SIDE, (count, 2)), radii, tones, strict=True):
        cv2.ellipse(image, (centre.tolist(), (2 * axes).tolist(), rng.uniform(0, 180)), tone.tolist(), cv2.FILLED)
    return image + 0.5 * _noise(rng)[..., None]


def _tiles(rng: Generator) -> np.ndarray:
    height, width = rng.choice([8, 16, 32]), rng.choice([8, 16, 32, 64])
    tones = rng.normal(0, 1, (SIDE // height, SIDE // width)) ** rng.choice([1, 3])
    image = np.kron(tones / tones.std(), np.ones((height, width)))
    image[::height] = image[:, ::width] = rng.normal(-1, 1.5)  # the joints
    is_shifted = np.arange(SIDE) // height % 2 * rng.integers(2) == 1
    image[is_shifted] = np.roll(image[is_shifted], width // 2, 1)
    return image + 0.6 * _noise(rng)


def _stripes(rng: Generator) -> np.ndarray:
    wave = np.sin(2 * np.pi * np.arange(SIDE) / rng.choice([8, 16, 32])) > rng.uniform(-0.8, 0.8)
    across = rng.choice([0, 1], p=[0.7, 0.3]) * wave  # which makes a check
    image = 2.0 * wave[:, None] + 2.0 * across + 0.4 * _noise(rng)
    return image.T if rng.random() < 0.5 else image


def _stains(rng: Generator) -> np.ndarray:
    """Puddles, patches and cracks."""
    puddles = np.clip(6 * (fractal_noise(rng, SIDE, rng.uniform(1.2, 1.8)) - rng.uniform(0.3, 1.5)), 0, 1)
    cracks = abs(fractal_noise(rng, SIDE, 2.2)) < rng.uniform(0, 0.03)
    return rng.choice([-2, -2, 1.5]) * puddles - 2 * cracks + 0.7 * _noise(rng)


def _letters(rng: Generator) -> np.ndarray:
    """Coloured panels, with rows of strokes that pass for writing."""
    image = np.zeros((SIDE, SIDE, 3), np.float32)
    for corner in rng.integers(-20, SIDE, (25, 2)):
        cv2.rectangle(
            image,
            corner,
            corner + rng.integers(10, 90, 2),
            (rng.normal(-0.3, 0.3) + rng.normal(0, 0.45, 3)).tolist(),
            cv2.FILLED,
        )
    for start in rng.integers(-20, SIDE, (16, 2)):
        size, ink = int(rng.integers(6, 32)), (rng.choice([-2, 3, 3]) + rng.normal(0, 0.4, 3)).tolist()
        corners = start + np.outer(np.arange(rng.integers(2, 7)), (1.3 * size, 0))
        strokes = np.repeat(corners, rng.integers(2, 6), 0)[:, None]
        strokes = strokes + rng.integers(0, 4, (len(strokes), 3, 2)) * size / 3
        cv2.polylines(image, list(strokes.astype(np.int32)), False, ink, 1 + size // int(rng.integers(7, 14)))
    return image


_MAKERS: dict[Pattern, Callable[[Generator], np.ndarray]] = {
    Pattern.NOISE: _noise,
    Pattern.STREAKS: _streaks,
    Pattern.PEBBLES: _pebbles,
    Pattern.TILES: _tiles,
    Pattern.STRIPES: _stripes,
    Pattern.STAINS: _stains,
    Pattern.LETTERS: _letters,
}


@cache
def bank() -> np.ndarray:
    """(textures, SIDE, 2 SIDE, 3) bytes. To the right of each texture stand its halvings, down to one texel."""
    textures = np.zeros((len(Pattern) * VARIANTS, SIDE, 2 * SIDE, 3), np.uint8)
    for number, levels in enumerate(textures):
        image = np.atleast_3d(_MAKERS[Pattern(number // VARIANTS)](np.random.default_rng(number))) * np.ones(3)
        image = np.clip(MIDDLE + SPREAD * (image - image.mean((0, 1))) / image.std(), 0, 255).astype(np.uint8)
        for side in SIDE >> np.arange(SIDE.bit_length()):
            image = cv2.resize(image, (side, side), interpolation=cv2.INTER_AREA)
            levels[:side, 2 * (SIDE - side) : 2 * SIDE - side] = image
    return textures
