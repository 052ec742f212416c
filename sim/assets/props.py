"""Everything that stands on the ground, people apart, by name. `prop` gives one with a palette."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from uavlit.simulation.assets import buildings, furniture, plants, vehicles
from uavlit.simulation.assets.paints import Paint, painted, palette
from uavlit.simulation.assets.shapes import Model, Parts, assemble


class _Prop(NamedTuple):
    shape: Callable[[Generator], Parts]
    paints: Callable[[Generator], list[Paint]]
    variants: int  # of its shape. Small things cost little, and a detector would learn a few by heart


_PROPS = {
    "tree": _Prop(plants.tree, plants.green, 12),
    "conifer": _Prop(plants.conifer, plants.green, 6),
    "bush": _Prop(plants.bush, plants.green, 20),
    "hedge": _Prop(plants.hedge, plants.green, 6),
    "bare_tree": _Prop(plants.bare_tree, plants.bark, 10),
    "rock": _Prop(plants.rock, plants.stone, 20),
    "hill": _Prop(plants.hill, plants.wooded, 6),
    "building": _Prop(buildings.building, buildings.masonry, 30),
    "house": _Prop(buildings.house, buildings.masonry, 10),
    "temple": _Prop(buildings.temple, buildings.masonry, 6),
    "lamp_post": _Prop(furniture.lamp_post, furniture.lamp, 60),
    "lantern": _Prop(furniture.lantern, furniture.lamp, 60),
    "hoarding": _Prop(furniture.hoarding, furniture.signboard, 30),
    "mast": _Prop(furniture.mast, furniture.metal, 100),
    "sign": _Prop(furniture.sign, furniture.signboard, 60),
    "bollard": _Prop(furniture.bollard, painted, 100),
    "junk": _Prop(furniture.junk, painted, 400),
    "bench": _Prop(furniture.bench, painted, 30),
    "fence": _Prop(furniture.fence, furniture.metal, 20),
    "parasol": _Prop(furniture.parasol, painted, 6),
    "stall": _Prop(furniture.stall, painted, 60),
    "hoop": _Prop(furniture.hoop, painted, 6),
    "car": _Prop(vehicles.car, vehicles.coachwork, 40),
    "van": _Prop(vehicles.van, vehicles.coachwork, 10),
    "truck": _Prop(vehicles.truck, vehicles.coachwork, 30),
    "bus": _Prop(vehicles.bus, vehicles.coachwork, 8),
    "bicycle": _Prop(vehicles.bicycle, vehicles.coachwork, 4),
    "motorbike": _Prop(vehicles.motorbike, vehicles.coachwork, 40),
}
# These lists repeat what is common.
_SHOWY = ("junk", "lantern", "hoarding")
CLUTTER = ("bollard", "bollard", "junk", "junk", "junk", "sign", "bush", "lamp_post", "rock", "bench", *_SHOWY)
TRAFFIC = ("car",) * 11 + ("van", "van", "truck", "truck", "bus")
TWO_WHEELERS = ("bicycle", "motorbike", "motorbike")
VEHICLES = frozenset(TRAFFIC + TWO_WHEELERS)


@cache
def _model(name: str, variant: int) -> Model:
    return assemble(name, *_PROPS[name].shape(np.random.default_rng(variant)), kind=name if name in VEHICLES else None)


def prop(name: str, rng: Generator) -> tuple[Model, np.ndarray]:
    return _model(name, int(rng.integers(_PROPS[name].variants))), palette(*_PROPS[name].paints(rng))


def one_of(names: tuple[str, ...], rng: Generator) -> str:
    return names[rng.integers(len(names))]
