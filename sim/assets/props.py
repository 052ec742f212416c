"""Scenery and clutter. Each stands on z = 0, and `prop` returns one with a palette."""

from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.random import Generator

from uavlit.simulation.assets.shapes import (
    Model,
    Paint,
    Solid,
    assemble,
    ball,
    box,
    palette,
    pick_colour,
    rod,
    sheets,
)

VARIANTS = 6
MAST_VARIANTS = 60  # they cost little, and a detector would learn a few by heart
_SIDES = (-1, 1)
_Parts = list[list[Solid]]


def _foliage(rng: Generator, centres: np.ndarray, leaf_m: float) -> _Parts:
    """A triangle at each centre, shared among three parts so that the leaves differ in tone."""
    leaves = centres[:, None] + rng.normal(0, leaf_m, (len(centres), 3, 3))
    return [[sheets(third)] for third in np.array_split(leaves, 3)]


def _tree(rng: Generator) -> _Parts:
    clumps = rng.normal((0, 0, 5.5), (1.1, 1.1, 1.2), (14, 3))
    centres = np.repeat(clumps, 110, 0) + rng.normal(0, 0.5, (14 * 110, 3))
    return [*_foliage(rng, centres, 0.19), [rod((0, 0, 0), (0, 0, 5.5), 0.2, 0.5)]]


def _conifer(rng: Generator) -> _Parts:
    height, angle = rng.triangular(0, 0, 1, 900), rng.uniform(0, 2 * np.pi, 900)
    reach = 2.1 * (1 - height) * np.sqrt(rng.random(900))
    centres = np.stack([reach * np.cos(angle), reach * np.sin(angle), 1.5 + 9 * height], 1)
    return [*_foliage(rng, centres, 0.2), [rod((0, 0, 0), (0, 0, 10.5), 0.2, 0.1)]]


def _bush(rng: Generator) -> _Parts:
    return _foliage(rng, abs(rng.normal((5, 5, 0.4), 0.3, (240, 3))) - (5, 5, 0), 0.1)


def _bare_tree(rng: Generator) -> _Parts:
    def branch(start: np.ndarray, step: np.ndarray, radius: float) -> list[Solid]:
        solids = [rod(start, start + step, radius, 0.6, sides=3)]
        for _ in range(3 if radius > 0.025 else 0):
            onward = 0.62 * step + rng.normal(0, 0.3 * np.linalg.norm(step), 3)
            solids += branch(start + step * rng.uniform(0.6, 1), onward, radius * 0.58)
        return solids

    return [branch(np.zeros(3), np.array([0, 0, 3.5]), 0.2)]


def _rock(rng: Generator) -> _Parts:
    vertices, faces = ball((0, 0, 0.1), (0.5, 0.4, 0.3))
    return [[(vertices * rng.uniform(0.7, 1.2, (len(vertices), 1)), faces)]]


def _hill(rng: Generator) -> _Parts:
    """Two metres across and 0.4 high, to be scaled. The second part is the summit."""
    x, y = np.mgrid[-1:1:25j, -1:1:25j]
    ridges = sum(np.sin(rng.normal(0, k) * x + rng.normal(0, k) * y + k) / k for k in range(3, 16))
    z = np.maximum(1 - np.hypot(x, y), 0) * (0.4 + 0.2 * ridges) - 0.004
    corner = np.arange(625).reshape(25, 25)[:-1, :-1].reshape(-1, 1)
    faces = np.vstack([np.add(corner, (0, 1, 25)), np.add(corner, (1, 26, 25))])
    vertices, high = np.stack([x, y, z], -1).reshape(-1, 3), z.ravel()[faces].mean(1) > 0.22
    return [[(vertices, faces[~high])], [(vertices, faces[high])]]


def _walls(length: float, width: float, floors: int) -> _Parts:
    windows = []
    for z in np.arange(floors) * 3 + 1.7:
        windows += [box((x, 0, z), (1.2, width + 0.1, 1.4)) for x in np.arange(2, length - 1, 2.4) - length / 2]
        windows += [box((0, y, z), (length + 0.1, 1.0, 1.4)) for y in np.arange(2, width - 1, 2.8) - width / 2]
    return [[box((0, 0, floors * 1.5), (length, width, floors * 3))], windows]


def _building(rng: Generator) -> _Parts:
    floors = int(rng.integers(2, 6))
    spots = rng.uniform((-7, -4, floors * 3 + 0.4), (7, 4, floors * 3 + 0.6), (9, 3))
    plant = [box(spot, rng.uniform(0.4, 1.6, 3)) for spot in spots]
    return [*_walls(17, 11, floors), [box((0, 0, floors * 3), (17.4, 11.4, 0.3))], plant]


def _house(rng: Generator) -> _Parts:
    floors = int(rng.integers(1, 3))
    roof = box((0, 0, floors * 3 + 1.3), (12, 9, 2.6), 0.25)
    return [*_walls(11, 8, floors), [roof], [box((3, 1, floors * 3 + 2), (0.6, 0.6, 2))]]


def _temple(rng: Generator) -> _Parts:
    walls, columns, roofs = [box((0, 0, 0.4), (16, 16, 0.8))], [], []
    for tier in range(rng.integers(2, 5)):
        side, z = 11 * 0.76**tier, 0.8 + 4.2 * tier
        walls.append(box((0, 0, z + 2), (side * 0.8, side * 0.8, 4)))
        roofs.append(box((0, 0, z + 4), (side * 1.4, side * 1.4, 1.8), 0.35))
        feet = [(x, y * side / 2) for x in np.linspace(-side / 2, side / 2, 6) for y in _SIDES]
        columns += [rod((*foot, z), (*foot, z + 3.2), 0.25) for foot in feet]
    return [walls, columns, roofs]


def _car(rng: Generator) -> _Parts:
    length, cabin, height = rng.uniform(3.9, 4.9), rng.uniform(2.4, 3.4), rng.uniform(0.5, 0.8)
    body = [box((0, 0, 0.58), (length, 1.8, 0.66), 0.94)]
    body.append(box((-0.3, 0, 0.92 + height), (cabin * 0.74, 1.26, 0.05)))
    glass = [box((-0.3, 0, 0.9 + height / 2), (cabin, 1.66, height), 0.74)]
    corners = [(x, y) for x in _SIDES for y in _SIDES]
    wheels = [rod((x * 1.35, y * 0.7, 0.32), (x * 1.35, y * 0.92, 0.32), 0.32) for x, y in corners]
    lamps = [box((x * length * 0.475, y * 0.62, 0.75), (0.15, 0.35, 0.16)) for x, y in corners]
    return [body, glass, wheels, lamps]


def _scooter(rng: Generator) -> _Parts:
    bulk = rng.uniform(0.12, 0.4)  # from a bicycle's width to a motor scooter's
    body = [ball((-0.35, 0, 0.48), (0.45, bulk / 2, 0.2)), box((0, 0, 0.25), (0.9, bulk, 0.1))]
    body.append(rod((0.6, 0, 0.3), (0.42, 0, 0.95), bulk / 2.2))
    seat = [box((-0.3, 0, 0.7), (0.6, bulk * 0.8, 0.08)), rod((0.42, -0.3, 1), (0.42, 0.3, 1), 0.025)]
    wheels = [rod((x * 0.6, -0.04, 0.26), (x * 0.6, 0.04, 0.26), 0.26, sides=10) for x in _SIDES]
    return [body, seat, wheels, [ball((0.56, 0, 0.85), 0.07)]]


def _lamp_post(rng: Generator) -> _Parts:
    height, reach = rng.uniform(2.5, 7), rng.uniform(0.05, 1.2)
    pole = [rod((0, 0, 0), (0, 0, height), 0.07), rod((0, 0, height), (reach, 0, height), 0.04)]
    return [pole, [ball((reach, 0, height), (0.3, 0.2, 0.16))]]


def _mast(rng: Generator) -> _Parts:
    """A thin pole under a lamp, a vane or an aerial. From afar only the head shows, as if it flew."""
    top = np.array([0, 0, 10.0])
    head = [
        rod(top + reach * rng.uniform(-1, 0.2), top + reach, rng.uniform(0.02, 0.12))
        for reach in rng.normal(0, (0.3, 0.3, 0.13), (rng.integers(1, 4), 3))
    ]
    return [[rod((0, 0, 0), top, rng.uniform(0.02, 0.07), 0.4)], head, [ball(top, rng.uniform(0.04, 0.18, 3))]]


def _sign(rng: Generator) -> _Parts:
    height = rng.uniform(1.2, 2.6)
    board = box((0, 0, height), (0.08, *rng.uniform(0.4, 1.0, 2)))
    return [[rod((0, 0, 0), (0, 0, height), 0.04)], [board]]


def _bollard(rng: Generator) -> _Parts:
    height, radius = rng.uniform(0.5, 1.2), rng.uniform(0.1, 0.32)
    post = rod((0, 0, 0), (0, 0, height), radius, rng.uniform(0.3, 1.1), sides=8)
    return [[post], [ball((0, 0, height), (radius, radius, 0.08))]]


def _junk(rng: Generator) -> _Parts:
    solids: tuple[Callable[..., Solid], ...] = (box, box, ball)
    spots = rng.uniform((-0.4, -0.4, 0.1), (0.4, 0.4, 0.7), (3, 3))
    return [[solid(spot, rng.uniform(0.1, 0.55, 3))] for solid, spot in zip(solids, spots, strict=True)]


def _fence(rng: Generator) -> _Parts:
    posts = [box((x, 0, 0.55), (0.07, 0.07, 1.1)) for x in np.arange(-3, 3, rng.uniform(0.3, 1.5))]
    return [posts, [box((0, 0, z), (6, 0.05, 0.06)) for z in (0.4, 1.0)]]


def _parasol(rng: Generator) -> _Parts:
    canopy = rod((0, 0, 2), (0, 0, 2.45), rng.uniform(0.8, 1.5), 0, sides=8)
    return [[rod((0, 0, 0), (0, 0, 2), 0.03)], [canopy]]


def _green(rng: Generator) -> list[Paint]:
    leaf = np.array([rng.uniform(0.55, 1.05), 1, rng.uniform(0.4, 0.7)]) * rng.uniform(0.22, 0.48)
    heat = rng.uniform(0.2, 0.5)
    leaves = [[*leaf * tone, heat + 0.1 * tone - 0.1, 0.3] for tone in (0.75, 1, 1.25)]
    return [*leaves, *_bark(rng)]


def _bark(rng: Generator) -> list[Paint]:
    return [[*np.array([1, 0.87, 0.75]) * rng.uniform(0.2, 0.55), rng.uniform(0.4, 0.75), 0.4]]


def _masonry(rng: Generator) -> list[Paint]:
    wall = rng.uniform(0.5, 0.9) * (1 - rng.random() ** 2 * np.array([0, 0.25, 0.4]))
    glass = [*np.array([0.8, 0.9, 1]) * rng.uniform(0.08, 0.4), rng.uniform(0.2, 0.9), 0.9]
    roof = [*pick_colour(rng, 0.1, 0.1, 0.55) * 0.8, rng.uniform(0.1, 0.6), 0.5]
    return [[*wall, rng.uniform(0.35, 0.65), 0.25], glass, roof, *_painted(rng)]


def _vehicle(rng: Generator) -> list[Paint]:
    body = [*pick_colour(rng, 0.25, 0.35, 0.17), rng.uniform(0.05, 0.6), 0.15]
    glass = [*np.array([0.85, 0.95, 1]) * rng.uniform(0.05, 0.25), rng.uniform(0.1, 0.5), 0.5]
    running = rng.uniform(0.3, 0.95)
    return [body, glass, [0.07, 0.07, 0.07, running, 0], [0.8, *[rng.uniform(0.1, 0.8)] * 2, running, 0]]


def _painted(rng: Generator) -> list[Paint]:
    return [[*pick_colour(rng, 0.25, 0.25, 0.25), rng.uniform(0.1, 0.9), 0.3] for _ in range(3)]


def _metal(rng: Generator) -> list[Paint]:
    return [[*pick_colour(rng, 0.25, 0.4, 0.3), rng.uniform(0.2, 0.7), 0.2] for _ in range(3)]


_KINDS: dict[str, tuple[Callable[[Generator], _Parts], Callable[[Generator], list[Paint]]]] = {
    "tree": (_tree, _green),
    "conifer": (_conifer, _green),
    "bush": (_bush, _green),
    "bare_tree": (_bare_tree, _bark),
    "rock": (_rock, _bark),
    "hill": (_hill, _green),
    "building": (_building, _masonry),
    "house": (_house, _masonry),
    "temple": (_temple, _masonry),
    "car": (_car, _vehicle),
    "scooter": (_scooter, _vehicle),
    "lamp_post": (_lamp_post, _painted),
    "mast": (_mast, _metal),
    "sign": (_sign, _painted),
    "bollard": (_bollard, _painted),
    "junk": (_junk, _painted),
    "fence": (_fence, _painted),
    "parasol": (_parasol, _painted),
}
# Things of about a person's size, which a detector must learn to pass over.
CLUTTER = ("bollard", "junk", "junk", "sign", "scooter", "scooter", "bush", "lamp_post", "rock")


@cache
def _model(kind: str, variant: int) -> Model:
    return assemble(kind, *_KINDS[kind][0](np.random.default_rng(variant)))


def prop(kind: str, rng: Generator) -> tuple[Model, np.ndarray]:
    return _model(kind, int(rng.integers(MAST_VARIANTS if kind == "mast" else VARIANTS))), palette(
        *_KINDS[kind][1](rng)
    )
