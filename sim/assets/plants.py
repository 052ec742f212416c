"""What nature puts in a scene. Each stands on z = 0."""

import numpy as np
from numpy.random import Generator

from uavlit.simulation.assets.paints import Paint, any_heat, paint, patterned
from uavlit.simulation.assets.shapes import Parts, Solid, box, lump, rod, sheets
from uavlit.simulation.assets.textures import Pattern


def _foliage(rng: Generator, centres: np.ndarray, leaf_m: float) -> Parts:
    """A triangle at each centre, shared among three parts so that the leaves differ in tone."""
    leaves = centres[:, None] + rng.normal(0, leaf_m, (len(centres), 3, 3))
    return [[sheets(third)] for third in np.array_split(leaves, 3)]


def _crown(rng: Generator, clumps: np.ndarray, radius: float, leaves: int, leaf_m: float) -> Parts:
    """Leaves round each clump, over a dark core in most kinds."""
    directions = rng.normal(0, 1, (leaves, 3))
    directions *= radius * rng.uniform(0.7, 1.35, (leaves, 1)) / np.linalg.norm(directions, axis=1, keepdims=True)
    dark, *lighter = _foliage(rng, clumps[np.arange(leaves) * len(clumps) // leaves] + directions, leaf_m)
    cores = [lump(clump, 0.85 * radius, rng) for clump in clumps] if rng.random() < 0.7 else []
    return [dark + cores, *lighter]


def tree(rng: Generator) -> Parts:
    spread, height = rng.uniform(0.7, 1.3), rng.uniform(4, 6)
    clumps = rng.normal((0, 0, height), (spread, spread, rng.uniform(0.6, 1.4)), (14, 3))
    return [*_crown(rng, clumps, 0.75, 2400, rng.uniform(0.08, 0.16)), [rod((0, 0, 0), (0, 0, height), 0.17, 0.5)]]


def conifer(rng: Generator) -> Parts:
    height, angle = rng.triangular(0, 0, 1, 1200), rng.uniform(0, 2 * np.pi, 1200)
    reach = 2.1 * (1 - height) * rng.random(1200) ** 0.3
    centres = np.stack([reach * np.cos(angle), reach * np.sin(angle), 1.5 + 9 * height], 1)
    dark, *lighter = _foliage(rng, centres, 0.16)
    return [[*dark, rod((0, 0, 1.6), (0, 0, 9), 1.2, 0)], *lighter, [rod((0, 0, 0), (0, 0, 10.8), 0.2, 0.1)]]


def bush(rng: Generator) -> Parts:
    clumps = rng.uniform(0, 1, (4, 3)) * rng.uniform((0.1, 0.1, 0.1), (0.7, 0.7, 1.2)) + (-0.2, -0.2, 0.2)
    return _crown(rng, clumps, 0.28, 300, 0.06)


def hedge(rng: Generator) -> Parts:
    width, height = rng.uniform(0.6, 1.6), rng.uniform(0.5, 1.3)
    dark, *lighter = _foliage(rng, rng.uniform((-3, -width / 2, 0), (3, width / 2, height), (1500, 3)), 0.07)
    return [[*dark, box((0, 0, 0.45 * height), (5.9, 0.9 * width, 0.9 * height))], *lighter]


def bare_tree(rng: Generator) -> Parts:
    twigs: list[np.ndarray] = []  # where they start

    def branch(start: np.ndarray, step: np.ndarray, radius: float) -> list[Solid]:
        solids = [rod(start, start + step, radius, 0.6, sides=3)]
        twigs.extend(start + step * rng.uniform(0.5, 1, (12, 1)) if radius < 0.1 else [])
        for _ in range(3 if radius > 0.04 else 0):
            onward = 0.66 * step + rng.normal(0, spread * np.linalg.norm(step), 3)
            solids += branch(start + step * rng.uniform(0.6, 1), onward, radius * 0.55)
        return solids

    spread = rng.uniform(0.13, 0.32)
    limbs = branch(np.zeros(3), np.array([0, 0, 3.8]), 0.17)
    roots = np.repeat(twigs, 2, 0)
    tips = roots + rng.normal((0, 0, 0.5), 0.4, roots.shape)
    return [limbs, [sheets(np.stack([roots, roots + rng.normal(0, 0.025, roots.shape), tips], 1))]]


def rock(rng: Generator) -> Parts:
    return [[lump((0, 0, 0.1), rng.uniform((0.25, 0.2, 0.15), (0.6, 0.5, 0.5)), rng)]]


def hill(rng: Generator) -> Parts:
    """Two metres across and 0.4 high, to be scaled. The second part is the summit."""
    x, y = np.mgrid[-1:1:25j, -1:1:25j]
    ridges = sum(np.sin(rng.normal(0, k) * x + rng.normal(0, k) * y + k) / k for k in range(3, 16))
    z = np.maximum(1 - np.hypot(x, y), 0) * (0.4 + 0.2 * ridges) - 0.004
    corner = np.arange(625).reshape(25, 25)[:-1, :-1].reshape(-1, 1)
    faces = np.vstack([np.add(corner, (0, 1, 25)), np.add(corner, (1, 26, 25))])
    vertices, high = np.stack([x, y, z], -1).reshape(-1, 3), z.ravel()[faces].mean(1) > 0.22
    return [[(vertices, faces[~high])], [(vertices, faces[high])]]


def green(rng: Generator) -> list[Paint]:
    redness = rng.uniform(0.55, 1.05) if rng.random() < 0.88 else rng.uniform(1.05, 1.5)  # a few are in autumn
    leaf = np.array([redness, 1, rng.uniform(0.35, 0.75)]) * rng.uniform(0.24, 0.55)
    heat = rng.uniform(0.2, 0.5)
    tones = [paint(leaf * tone, heat + 0.06 * (tone - 1)) for tone in (0.8, 1, 1.2)]
    return [*(patterned(tone, rng, Pattern.PEBBLES, 0.2, 4) for tone in tones), bark(rng)[0]]


def wooded(rng: Generator) -> list[Paint]:
    """A hill, whose trees are too far away to be told apart."""
    return [patterned(green(rng)[0], rng, Pattern.PEBBLES, 0.25, 300)]


def bark(rng: Generator) -> list[Paint]:
    brown, heat = np.array([1, 0.88, 0.8]), rng.uniform(0.35, 0.7)
    trunk = patterned(paint(brown * rng.uniform(0.2, 0.7), heat), rng, Pattern.STREAKS, 0.2, 2)
    return [trunk, paint(brown * rng.uniform(0.25, 0.5), heat - 0.1)]


def stone(rng: Generator) -> list[Paint]:
    colour = (1 - rng.random() * np.array([0, 0.1, 0.22])) * rng.uniform(0.25, 0.8)
    return [patterned(paint(colour, any_heat(rng)), rng, Pattern.NOISE, 0.15, 3)]
