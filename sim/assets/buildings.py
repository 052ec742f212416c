"""Buildings. Their parts are walls, windows, roof, fittings, other fittings and signs."""

import numpy as np
from numpy.random import Generator

from uavlit.simulation.assets.paints import Paint, lettered, paint, painted, patterned, pick_colour
from uavlit.simulation.assets.shapes import SIDES, Parts, Solid, box, rod
from uavlit.simulation.assets.textures import Pattern

_FLOOR_M = 3


def _walls(rng: Generator, length: float, width: float, floors: int) -> Parts:
    windows, spacing = [], rng.uniform(1.3, 3.2)
    wide, tall = spacing * rng.uniform(0.25, 0.9), rng.uniform(0.9, 2)
    for z in np.arange(floors) * _FLOOR_M + 1.7:
        windows += [box((x, 0, z), (wide, width + 0.1, tall)) for x in np.arange(2, length - 1, spacing) - length / 2]
        windows += [box((0, y, z), (length + 0.1, wide, tall)) for y in np.arange(2, width - 1, spacing) - width / 2]
    return [[box((0, 0, floors * _FLOOR_M / 2), (length, width, floors * _FLOOR_M))], windows]


def _on_walls(rng: Generator, count: int, heights: tuple[float, float], largest: tuple[float, ...]) -> list[Solid]:
    """Boxes on the long walls of `building`."""
    spots = [(rng.uniform(-7.5, 7.5), 5.6 * rng.choice(SIDES), rng.uniform(*heights)) for _ in range(count)]
    return [box(spot, rng.uniform(0.3, 1, 3) * largest) for spot in spots]


def building(rng: Generator) -> Parts:
    floors = int(rng.choice([1, 1, 2, 2, 3, 4, 5]))
    top = floors * _FLOOR_M
    roof = [box((0, 0, top), (17.4, 11.4, 0.3))]
    parapet = [box((0, y * 5.6, top + 0.3), (17.4, 0.2, 0.6)) for y in SIDES]
    parapet += [box((x * 8.6, 0, top + 0.3), (0.2, 11.4, 0.6)) for x in SIDES]
    spots = rng.uniform((-7, -4, top + 0.3), (7, 4, top + 0.7), (rng.integers(2, 14), 3))
    plant = [box(spot, rng.uniform(0.3, 1.7, 3)) for spot in spots]
    pipes = [
        rod(spot, spot + np.eye(3)[rng.integers(3)] * rng.uniform(0.5, 3), rng.uniform(0.05, 0.3)) for spot in spots
    ]
    fittings = _on_walls(rng, 4 * floors, (1, top), (1.2, 1, 1))
    signs = _on_walls(rng, int(rng.integers(12)), (1.5, top), (7, 0.6, 3))
    walls, windows = _walls(rng, 17, 11, floors)
    return [walls + parapet, windows, roof, plant, pipes + fittings, signs]


def house(rng: Generator) -> Parts:
    floors = int(rng.integers(1, 3))
    top = floors * _FLOOR_M
    roof = box((0, 0, top + 1.3), (12, 9, 2.6), (rng.uniform(0.3, 1), 0.02))
    chimneys = [box((rng.uniform(-4, 4), rng.uniform(-2, 2), top + 2), (0.6, 0.6, 2)) for _ in range(2)]
    return [*_walls(rng, 11, 8, floors), [roof], chimneys]


def temple(rng: Generator) -> Parts:
    walls, columns, roofs = [box((0, 0, 0.4), (16, 16, 0.8))], [], []
    for tier in range(rng.integers(2, 5)):
        side, z = 11 * 0.76**tier, 0.8 + 4.2 * tier
        walls.append(box((0, 0, z + 2), (side * 0.8, side * 0.8, 4)))
        roofs.append(box((0, 0, z + 4), (side * 1.4, side * 1.4, 1.8), 0.35))
        feet = [(x, y * side / 2) for x in np.linspace(-side / 2, side / 2, 6) for y in SIDES]
        columns += [rod((*foot, z), (*foot, z + 3.2), 0.25) for foot in feet]
    return [walls, columns, roofs]


def masonry(rng: Generator) -> list[Paint]:
    colour = rng.uniform(0.45, 0.92) * (1 - rng.random() ** 2 * np.array([0, 0.3, 0.45]))
    finish = (Pattern.STREAKS, Pattern.TILES, Pattern.STAINS)[rng.integers(3)]
    wall = patterned(paint(colour, rng.uniform(0.35, 0.7)), rng, finish, 0.07, 8)
    glass = paint(np.array([0.8, 0.9, 1]) * rng.uniform(0.1, 0.4), rng.uniform(0.15, 0.9), gloss=0.7, glow=rng.random())
    covering = (Pattern.STRIPES, Pattern.TILES, Pattern.STAINS)[rng.integers(3)]
    roof = paint(pick_colour(rng, 0.1, 0.15, 0.5) * 0.85, rng.uniform(0.05, 0.7))
    windows, roofing = patterned(glass, rng, Pattern.TILES, 0.4, 12), patterned(roof, rng, covering, 0.13, 10)
    return [wall, windows, roofing, *painted(rng)[:2], lettered(rng)]
