"""Eight baked bodies (see tools/bake_people.py), and clothes for them."""

from enum import IntEnum
from functools import cache
from importlib.resources import files

import numpy as np

from uavlit.simulation.assets.shapes import Model, palette, pick_colour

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


@cache
def _baked() -> dict[str, np.ndarray]:
    with files("uavlit.simulation.assets").joinpath("people.npz").open("rb") as file:
        return dict(np.load(file))


@cache
def person(character: int, stance: str) -> Model:
    baked = _baked()
    vertices = baked["vertices"][character, list(baked["stances"]).index(stance)]
    name = f"person{character}_{stance}"
    return Model(name, vertices.astype(float), baked["faces"].astype(int), baked["parts"])


def pose_of(stance: str) -> str:
    return "stand" if stance in UPRIGHT_STANCES else stance


def outfit(rng: np.random.Generator) -> np.ndarray:
    """A palette for `person`. Most clothes are dark or pale, and they hide some body heat."""
    insulation = rng.uniform(0, 0.3) if rng.random() < 0.6 else rng.uniform(0.25, 0.55)

    def cloth(dark: float, light: float, grey: float) -> list[float]:
        heat = 1 - insulation * rng.uniform(0.3, 1.2)
        return [*pick_colour(rng, dark, light, grey), heat, rng.uniform(0.05, 0.5)]

    def either(chance: float, this: list[float], that: list[float]) -> list[float]:
        return this if rng.random() < chance else that

    skin = [*np.array([0.82, 0.63, 0.53]) * rng.triangular(0.35, 0.9, 1.05), 1.0, 0.05]
    hair = [*np.array([1.0, 0.9, 0.85]) * rng.uniform(0.04, 0.2), rng.uniform(0.8, 1), 0.1]
    top = cloth(0.32, 0.27, 0.1)
    jeans = [*np.array([0.55, 0.68, 0.9]) * rng.uniform(0.2, 0.7), 1 - insulation / 3, 0.2]
    trousers = either(0.2, jeans, cloth(0.66, 0.08, 0.14))
    hips = either(0.35, top, trousers)
    paints = {
        Part.SKIN: skin,
        Part.HAIR: either(0.15, cloth(0.1, 0.4, 0.1), hair),
        Part.TORSO: top,
        Part.CHEST: either(0.25, cloth(0.3, 0.4, 0.1), top),
        Part.BACK: either(0.2, cloth(0.5, 0.1, 0.1), top),
        Part.SLEEVE: top,
        Part.FOREARM: either(0.45, skin, top),
        Part.HIPS: hips,
        Part.THIGH: either(0.3, hips, trousers),
        Part.SHIN: either(0.2, skin, trousers),
        Part.SHOE: cloth(0.5, 0.35, 0.1),
    }
    return palette(*(paints[part] for part in Part))
