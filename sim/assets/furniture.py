"""What stands about in streets and yards. Much of it is of a person's size, and a detector must pass over it."""

import numpy as np
from numpy.random import Generator

from uavlit.simulation.assets.paints import Paint, any_heat, lettered, paint, painted, pick_colour
from uavlit.simulation.assets.shapes import SIDES, Parts, Solid, ball, box, lump, rod


def lamp_post(rng: Generator) -> Parts:
    height, reach = rng.uniform(2.5, 8), rng.uniform(0.05, 1.6)
    arms = [np.array([side * reach, 0, height + 0.2 * reach]) for side in SIDES[: rng.integers(1, 3)]]
    pole = [rod((0, 0, 0), (0, 0, height), rng.uniform(0.04, 0.1)), *(rod((0, 0, height), end, 0.04) for end in arms)]
    head = rng.uniform((0.15, 0.12, 0.08), (0.45, 0.25, 0.3))
    return [pole, [ball(end, head) for end in arms], [rod((0, 0, 0), (0, 0, rng.uniform(0.2, 1.2)), 0.14)]]


def lantern(rng: Generator) -> Parts:
    """A cluster of globes on a post."""
    top, globe = np.array([0, 0, rng.uniform(1, 5)]), rng.uniform(0.15, 0.35) * np.array([1, 1, rng.uniform(1, 2.2)])
    spots = top + rng.normal(0, (0.5, 0.5, 0.35), (rng.integers(1, 8), 3))
    arms = [rod(0.75 * top, spot, 0.04) for spot in spots]
    return [[rod((0, 0, 0), top, 0.07), *arms], [ball(spot, globe) for spot in spots]]


def hoarding(rng: Generator) -> Parts:
    """Or a banner, or a shop's upright sign."""
    width, height, foot = rng.uniform((0.6, 1, 0), (6, 3.5, 2))
    posts = [rod((0, y * width / 2, 0), (0, y * width / 2, foot + height), 0.05) for y in SIDES]
    return [posts, [box((0, 0, foot + height / 2), (0.15, width, height))]]


def mast(rng: Generator) -> Parts:
    """A thin pole under a lamp, a vane or an aerial. From afar only the head shows, as if it flew."""
    top = np.array([0, 0, 10.0])
    head = [
        rod(top + reach * rng.uniform(-1, 0.2), top + reach, rng.uniform(0.02, 0.12))
        for reach in rng.normal(0, (0.3, 0.3, 0.13), (rng.integers(1, 4), 3))
    ]
    return [[rod((0, 0, 0), top, rng.uniform(0.02, 0.07), 0.4)], head, [ball(top, rng.uniform(0.04, 0.18, 3))]]


def sign(rng: Generator) -> Parts:
    height, size = rng.uniform(0.6, 3.2), rng.uniform(0.3, 1.2, 2)
    board = box((0, 0, height), (rng.uniform(0.05, 0.3), *size))
    disc = rod((-0.04, 0, height), (0.04, 0, height), size[0] / 2, sides=10)
    return [[rod((0, 0, 0), (0, 0, height), 0.04)], [board if rng.random() < 0.75 else disc]]


def bollard(rng: Generator) -> Parts:
    """Or a bin, a cone, a hydrant."""
    height, radius, taper = rng.uniform(0.4, 1.3), rng.uniform(0.07, 0.33), rng.uniform(0.2, 1.2)
    post = rod((0, 0, 0), (0, 0, height), radius, taper, sides=int(rng.choice([4, 8])))
    ring = rod((0, 0, 0.5 * height), (0, 0, 0.7 * height), radius * (1.1 + taper) / 2, sides=8)
    return [[post], [ball((0, 0, height), (radius * taper, radius * taper, 0.08))], [ring] * rng.integers(2)]


def junk(rng: Generator) -> Parts:
    """A few solids of any kind, in a heap or in a stack."""
    extent = rng.uniform((0.15, 0.15, 0.2), (1.1, 0.8, 1.7))

    def solid() -> Solid:
        centre, size = extent * rng.uniform((-0.6, -0.6, 0.1), (0.6, 0.6, 0.9)), extent * rng.uniform(0.15, 0.9, 3)
        end = centre + extent * rng.normal(0, 0.6, 3)
        choices = box(centre, size), lump(centre, size / 2, rng), rod(centre, end, rng.uniform(0.02, 0.12))
        return choices[rng.choice(3, p=[0.45, 0.25, 0.3])]

    return [[solid() for _ in range(rng.integers(1, 3))] for _ in range(rng.integers(1, 5))]


def bench(rng: Generator) -> Parts:
    """Or a chair, or a table."""
    length, depth, height = rng.uniform(0.45, 2), rng.uniform(0.4, 0.9), rng.uniform(0.4, 0.8)
    legs = [box((x * length * 0.45, y * depth * 0.45, height / 2), (0.06, 0.06, height)) for x in SIDES for y in SIDES]
    back = [box((0, depth / 2, height + 0.25), (length, 0.05, 0.4))] * rng.integers(2)
    return [legs, [box((0, 0, height), (length, depth, 0.06)), *back]]


def fence(rng: Generator) -> Parts:
    height, thickness = rng.uniform(0.8, 1.8), rng.uniform(0.03, 0.12)
    posts = [box((x, 0, height / 2), (thickness, thickness, height)) for x in np.arange(-3, 3, rng.uniform(0.2, 1.5))]
    pillars = [box((x * 3, 0, height / 2), (0.3, 0.3, height + 0.3)) for x in SIDES] * rng.integers(2)
    return [posts + [box((0, 0, z * height), (6, 0.05, 0.06)) for z in (0.3, 0.9)], pillars]


def parasol(rng: Generator) -> Parts:
    canopy = rod((0, 0, 2), (0, 0, 2.45), rng.uniform(0.8, 1.5), 0, sides=8)
    return [[rod((0, 0, 0), (0, 0, 2), 0.03)], [canopy]]


def stall(rng: Generator) -> Parts:
    """Or a shelter, a shed, a skip. Some are of a car's size."""
    length, width, height = rng.uniform((1.5, 1.2, 0.9), (5.5, 2.8, 2.6))
    roof = box((0, 0, height + 0.2), (length, width, 0.4), rng.uniform(0.1, 1, 2))
    posts = [box((x * length / 2, y * width / 2, height / 2), (0.07, 0.07, height)) for x in SIDES for y in SIDES]
    filled = rng.uniform(0.3, 1) * height
    return [posts, [roof], [box((0, 0, filled / 2), (0.9 * length, 0.9 * width, filled))]]


def hoop(rng: Generator) -> Parts:
    """A basketball stand."""
    reach = rng.uniform(0.8, 2.2)
    frame = [rod((0, 0, 0), (0.3, 0, 2.4), 0.1), rod((0.3, 0, 2.4), (reach, 0, 3.2), 0.08)]
    return [frame, [box((reach, 0, 3.4), (0.05, 1.8, 1.05))], [box((-0.4, 0, 0.25), (1.5, 0.9, 0.5))]]


def lamp(rng: Generator) -> list[Paint]:
    pole = metal(rng)[0]
    return [pole, paint(pick_colour(rng, 0.1, 0.7, 0.2), any_heat(rng), gloss=0.4, glow=3), painted(rng)[0]]


def signboard(rng: Generator) -> list[Paint]:
    return [metal(rng)[0], lettered(rng)]


def metal(rng: Generator) -> list[Paint]:
    return [paint(pick_colour(rng, 0.25, 0.35, 0.3), any_heat(rng), mottling=0.05, gloss=0.3) for _ in range(3)]
