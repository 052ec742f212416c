"""Eight baked bodies (see tools/bake_people.py), and clothes for them."""

from dataclasses import replace
from enum import IntEnum
from functools import cache
from importlib.resources import files

import numpy as np
from numpy.random import Generator

from uavlit.simulation.assets.paints import Paint, paint, palette, patterned, pick_colour
from uavlit.simulation.assets.shapes import Model, Solid, ball, box, rod
from uavlit.simulation.assets.textures import Pattern, any_pattern

CHARACTERS = 8
UPRIGHT_STANCES = ("stand", "chat", "step", "walk", "stride", "run")


class Part(IntEnum):
    SKIN = 0
    HAIR = 1
    TORSO = 2
    CHEST = 3
    BACK = 4
    SLEEVE = 5
    FOREARM = 6
    HIPS = 7
    THIGH = 8
    SHIN = 9
    SHOE = 10
    BAG = 11
    HAT = 12


@cache
def _baked() -> dict[str, np.ndarray]:
    with files("uavlit.simulation.assets").joinpath("people.npz").open("rb") as file:
        return dict(np.load(file))


@cache
def person(character: int, stance: str) -> Model:
    baked = _baked()
    vertices = baked["vertices"][character, list(baked["stances"]).index(stance)]
    name = f"person{character}_{stance}"
    return Model(name, vertices.astype(float), baked["faces"].astype(int), baked["parts"], "person")


@cache
def _vertices_of(part: Part) -> np.ndarray:
    return np.unique(_baked()["faces"][_baked()["parts"] == part])


def passer_by(character: int, stance: str, rng: Generator) -> Model:
    """As `person`, but no two are alike: between two stances, mirrored or stooping, and with belongings."""
    model = person(character, stance)
    vertices = model.vertices * (1, rng.choice([-1, 1]), 1)
    if stance == "prone":
        if rng.random() < 0.5:  # on the back
            vertices[:, 2] = vertices[:, 2].max() - vertices[:, 2]
        return replace(model, vertices=vertices)
    if stance in UPRIGHT_STANCES:
        other = person(character, UPRIGHT_STANCES[rng.integers(len(UPRIGHT_STANCES))])
        vertices += rng.uniform(0, 0.5) * (other.vertices - model.vertices) * (1, 0, 1)
    vertices = _stooped(vertices, np.radians(rng.uniform(10, 60) if rng.random() < 0.1 else rng.uniform(-3, 10)))

    faces, parts = model.faces, model.parts
    for part, (points, triangles) in _belongings(vertices, stance in UPRIGHT_STANCES, rng):
        faces = np.vstack([faces, triangles + len(vertices)])
        vertices, parts = np.vstack([vertices, points]), np.append(parts, np.full(len(triangles), part))
    return replace(model, vertices=vertices, faces=faces, parts=parts)


def _stooped(vertices: np.ndarray, angle: float) -> np.ndarray:
    """What is above the hips leans forwards."""
    above = np.maximum(vertices[:, 2:] - vertices[_vertices_of(Part.HIPS), 2].mean(), 0)
    return vertices + above * (np.sin(angle), 0, np.cos(angle) - 1)


def _belongings(vertices: np.ndarray, is_upright: bool, rng: Generator) -> list[tuple[Part, Solid]]:
    head, back, hips = (vertices[_vertices_of(part)].mean(0) for part in (Part.HAIR, Part.BACK, Part.HIPS))
    things = []
    if rng.random() < 0.2:  # a rucksack
        things.append((Part.BAG, ball(back - (0.08, 0, 0.03), rng.uniform((0.08, 0.13, 0.17), (0.15, 0.18, 0.26)))))
    if rng.random() < 0.2:  # a bag in the hand or on the shoulder
        spot = hips + (rng.uniform(-0.1, 0.15), rng.choice([-0.26, 0.26]), rng.uniform(-0.35, 0.1))
        things.append((Part.BAG, box(spot, rng.uniform((0.15, 0.08, 0.15), (0.4, 0.16, 0.35)), 0.8)))
    if rng.random() < 0.15:
        things.append((Part.HAT, ball(head + (0.02, 0, 0.02), (*np.full(2, rng.uniform(0.12, 0.17)), 0.09))))
    elif rng.random() < 0.6:  # fuller or longer hair
        length = rng.uniform(0.1, 0.2)
        things.append((Part.HAIR, ball(head + (-0.01, 0, 0.1 - length), (0.115, 0.11, length))))
    if is_upright and rng.random() < 0.22:  # a skirt, or a long coat
        hem = hips - (0, 0, rng.uniform(0.2, 0.65))
        things.append((Part.HIPS, rod(hips + (0, 0, 0.12), hem, 0.16, rng.uniform(1.2, 1.6), sides=8)))
    return things


def pose_of(stance: str) -> str:
    return "stand" if stance in UPRIGHT_STANCES else stance


def outfit(rng: Generator) -> np.ndarray:
    """A palette for `person`. Most clothes are dark or pale, and they hide some body heat."""
    insulation = rng.uniform(0, 0.25) if rng.random() < 0.6 else rng.uniform(0.2, 0.55)

    def cloth(dark: float, light: float, grey: float) -> Paint:
        plain = paint(pick_colour(rng, dark, light, grey), 1 - insulation * rng.uniform(0.3, 1.2))
        if rng.random() < 0.15:  # a print
            return patterned(plain, rng, any_pattern(rng), 0.3, 1.5)
        return patterned(plain, rng, Pattern.NOISE, 0.1, 3)

    def either(chance: float, this: Paint, that: Paint) -> Paint:
        return this if rng.random() < chance else that

    skin = paint(np.array([0.85, 0.66, 0.56]) * rng.triangular(0.35, 0.9, 1.05), 1.0)
    shade = rng.uniform(0.06, 0.2) if rng.random() < 0.85 else rng.uniform(0.2, 0.7)
    hair = paint(np.array([1.0, 0.9, 0.8]) * shade, rng.triangular(0.5, 1, 1), mottling=0.1)
    top = cloth(0.3, 0.27, 0.1)
    jeans = paint(np.array([0.55, 0.68, 0.9]) * rng.uniform(0.2, 0.75), 1 - insulation / 3, mottling=0.1)
    trousers = either(0.2, jeans, cloth(0.62, 0.08, 0.16))
    hips = either(0.35, top, trousers)
    paints = {
        Part.SKIN: skin,
        Part.HAIR: hair,
        Part.TORSO: top,
        Part.CHEST: either(0.25, cloth(0.3, 0.4, 0.1), top),
        Part.BACK: either(0.1, cloth(0.5, 0.1, 0.1), top),
        Part.SLEEVE: top,
        Part.FOREARM: either(0.45, skin, top),
        Part.HIPS: hips,
        Part.THIGH: either(0.3, hips, trousers),
        Part.SHIN: either(0.22, skin, trousers),
        Part.SHOE: cloth(0.5, 0.35, 0.1),
        Part.BAG: cloth(0.4, 0.2, 0.1)._replace(heat=rng.uniform(0.3, 0.7)),
        Part.HAT: cloth(0.15, 0.35, 0.1)._replace(heat=rng.uniform(0.4, 0.9)),
    }
    return palette(*(paints[part] for part in Part))
