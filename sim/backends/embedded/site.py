"""A patch of land to lay a scene out on: the ground, decals that lie flat on it, and solids that stand on it."""

from collections import defaultdict
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from uavlit.simulation.assets.paints import Paint, any_heat, paint, palette, patterned, pick_colour
from uavlit.simulation.assets.props import VEHICLES, one_of, prop
from uavlit.simulation.assets.shapes import Model, Solid, assemble, band, circle, quads
from uavlit.simulation.assets.textures import Pattern
from uavlit.simulation.geometry import Pose, rotation
from uavlit.simulation.shots import Actor, Stage

HALF_M = 90.0
LOOKS = 40  # of each prop on one site. More would take longer to lay out than to draw
_SQUARE = np.array([(-0.5, -0.5), (0.5, -0.5), (0.5, 0.5), (-0.5, 0.5)])


class Surface(NamedTuple):
    colour: tuple[float, float, float]
    heat: float  # at night
    warming: float  # what a day's sun adds to that
    patterns: tuple[Pattern, ...]
    mottling: float
    repeat_m: float


_WORN = (Pattern.NOISE, Pattern.STAINS, Pattern.STREAKS)
_GROWN = (Pattern.NOISE, Pattern.PEBBLES, Pattern.STREAKS, Pattern.STAINS)
SURFACES = {
    "grass": Surface((0.35, 0.44, 0.23), 0.25, 0.12, _GROWN, 0.13, 14),
    "hay": Surface((0.56, 0.52, 0.33), 0.27, 0.25, _GROWN, 0.13, 14),
    "crop": Surface((0.4, 0.45, 0.26), 0.28, 0.15, (Pattern.STRIPES,), 0.2, 14),
    "soil": Surface((0.45, 0.38, 0.3), 0.35, 0.25, _GROWN, 0.12, 14),
    "rubble": Surface((0.5, 0.47, 0.43), 0.38, 0.25, (Pattern.PEBBLES,), 0.25, 14),
    "sand": Surface((0.76, 0.67, 0.51), 0.3, 0.3, _WORN, 0.06, 16),
    "snow": Surface((0.88, 0.9, 0.94), 0.2, 0.02, _WORN, 0.035, 20),
    "water": Surface((0.22, 0.37, 0.45), 0.4, -0.15, (Pattern.STREAKS,), 0.1, 14),
    "pool": Surface((0.25, 0.68, 0.82), 0.4, -0.1, (Pattern.NOISE,), 0.05, 10),
    "asphalt": Surface((0.47, 0.47, 0.48), 0.45, 0.27, _WORN, 0.05, 25),
    "concrete": Surface((0.63, 0.62, 0.6), 0.42, 0.22, _WORN, 0.06, 22),
    "paving": Surface((0.6, 0.58, 0.56), 0.42, 0.22, (Pattern.TILES,), 0.07, 12),
    "brick": Surface((0.58, 0.45, 0.4), 0.42, 0.22, (Pattern.TILES,), 0.1, 8),
    "court": Surface((0.3, 0.48, 0.4), 0.3, 0.35, _WORN, 0.05, 25),
    "track": Surface((0.6, 0.33, 0.29), 0.3, 0.35, _WORN, 0.05, 25),
    "marking": Surface((0.85, 0.85, 0.82), 0.4, 0.15, (Pattern.STAINS, Pattern.NOISE), 0.08, 6),
    "yellow": Surface((0.82, 0.68, 0.3), 0.4, 0.18, (Pattern.STAINS, Pattern.NOISE), 0.08, 6),
}


class Site:
    """Positions are (north, east) in metres."""

    def __init__(self, stage: Stage) -> None:
        self.rng = np.random.default_rng(stage.seed)
        self.stage = stage
        self._sunned = self.rng.triangular(0, 0, 1.1)
        self.ground = self.surface("grass")
        self.decals: list[Actor] = []
        self.solids: list[Actor] = []
        self._looks: dict[str, dict[int, tuple[Model, np.ndarray]]] = defaultdict(dict)

    def surface(self, *names: str) -> Paint:
        """A new shade of one of these surfaces."""
        rng = self.rng
        surface = SURFACES[one_of(names, rng)]
        colour = np.array(surface.colour) * rng.uniform(0.68, 1.18) * rng.uniform(0.96, 1.04, 3)
        plain = paint(colour, surface.heat + self._sunned * surface.warming + rng.uniform(-0.09, 0.09))
        pattern = surface.patterns[rng.integers(len(surface.patterns))]
        return patterned(plain, rng, pattern, surface.mottling, surface.repeat_m)

    def cover(self, surface: str, *patches: str) -> None:
        """The whole ground, with ragged patches of the other surfaces."""
        self.ground = self.surface(surface)
        for patch in patches * 25:
            self.blot(self.surface(patch), self.anywhere(), self.rng.uniform(0.5, 10))

    def blot(self, look: Paint, centre: ArrayLike, radius: ArrayLike) -> None:
        self._decal(_blot(int(self.rng.integers(16))), look, centre, self.rng.uniform(0, 360), radius)

    def disc(self, look: Paint, centre: ArrayLike, radius: float) -> None:
        self._decal(_disc(), look, centre, 0, radius)

    def rectangles(self, look: Paint, centres: ArrayLike, size: ArrayLike) -> None:
        """One, or many of one size."""
        corners = np.reshape(centres, (-1, 1, 2)) + _SQUARE * size
        self._decal(_flat(quads(np.insert(corners * (1, -1), 2, 0, 2))), look)

    def line(self, look: Paint, points: np.ndarray, width: float) -> None:
        along = np.gradient(points, axis=0)
        aside = along[:, ::-1] * (1, -1) * width / 2 / np.linalg.norm(along, axis=1, keepdims=True)
        left, right = (np.insert((points + side * aside) * (1, -1), 2, 0, 1) for side in (-1, 1))
        self._decal(_flat(band(left, right)), look)

    def litter(self, count: int) -> None:
        """Stains, covers, patches and scraps. From above, some are a person's shape and size."""
        rng = self.rng
        for _ in range(count):
            look = patterned(paint(pick_colour(rng, 0.2, 0.12, 0.58), any_heat(rng)), rng, Pattern.STAINS, 0.15, 3)
            size = rng.uniform(0.08, 0.55) * np.array([1, rng.uniform(1, 2.5)])
            if rng.random() < 0.2:  # writing, or a heap of rubbish
                look = patterned(look, rng, (Pattern.LETTERS, Pattern.PEBBLES)[rng.integers(2)], 0.4, 7)
                size *= 3.5
            shape = (_disc(), _square(), _blot(int(rng.integers(16))))[rng.integers(3)]
            self._decal(shape, look, self.anywhere(), rng.uniform(0, 360), size[0] if shape is _disc() else size)

    def _decal(
        self, model: Model, look: Paint, centre: ArrayLike = (0, 0), yaw: float = 0, size: ArrayLike = 1
    ) -> None:
        scale = np.append(np.broadcast_to(size, 2), 1.0)
        self.decals.append(Actor(model, palette(look), Pose(np.append(centre, 0.0), rotation(yaw)), scale))

    def anywhere(self) -> np.ndarray:
        return self.rng.uniform(-HALF_M, HALF_M, 2)

    def put(
        self,
        name: str,
        spot: ArrayLike,
        yaw: float | None = None,
        scale: float | np.ndarray = 1.0,
        paints: tuple[Paint, ...] = (),
        look: int | None = None,
    ) -> None:
        """Things with the same `look` are alike."""
        look = int(self.rng.integers(LOOKS)) if look is None else look
        if look not in self._looks[name]:
            self._looks[name][look] = prop(name, self.rng)
        model, colours = self._looks[name][look]
        if name in VEHICLES and not self.stage.has_vehicles:
            return
        if (
            self.stage.clearing_m
            and np.linalg.norm(spot) - abs(model.corners * scale)[:, :2].max() < self.stage.clearing_m
        ):
            return
        pose = Pose(np.append(spot, 0.0), rotation(self.rng.uniform(0, 360) if yaw is None else yaw))
        self.solids.append(Actor(model, palette(*paints) if paints else colours, pose, scale))

    def row(self, name: str, start: np.ndarray, end: np.ndarray, spacing: float) -> None:
        """Of things that are alike, each turned along it."""
        way, look = np.subtract(end, start), int(self.rng.integers(LOOKS))
        for spot in np.linspace(start, end, max(2, round(np.hypot(*way) / spacing) + 1)):
            self.put(name, spot, np.degrees(np.arctan2(way[1], way[0])), look=look)

    def strew(self, names: tuple[str, ...], count: int, scale: tuple[float, float] = (0.7, 1.4)) -> None:
        for _ in range(count):
            self.put(one_of(names, self.rng), self.anywhere(), scale=self.rng.uniform(*scale))

    def heap(self, names: tuple[str, ...], centre: np.ndarray, spread: float, count: int) -> None:
        for spot in self.rng.normal(centre, spread, (count, 2)):
            self.put(one_of(names, self.rng), spot, scale=self.rng.uniform(0.7, 1.3))

    def ring(
        self,
        name: str,
        count: int,
        distance: tuple[float, float],
        scale: tuple[float, float] = (0.8, 1.5),
        paints: tuple[Paint, ...] = (),
    ) -> None:
        """Surround the origin: a tree line, a skyline, a range of hills."""
        for angle in self.rng.uniform(0, 2 * np.pi, count):
            spot = self.rng.uniform(*distance) * np.array([np.cos(angle), np.sin(angle)])
            self.put(name, spot, scale=self.rng.uniform(*scale), paints=paints)


def _flat(solid: Solid) -> Model:
    return assemble("decal", [solid])


def _fan(outline: np.ndarray) -> Model:
    closed = np.insert(np.vstack([outline, outline[:1]]), 2, 0, 1)
    faces = np.stack([np.arange(len(outline)), np.arange(len(outline)) + 1, np.full(len(outline), len(closed))], 1)
    return _flat((np.vstack([closed, np.zeros(3)]), faces))


@cache
def _disc() -> Model:
    return _fan(circle(20))


@cache
def _square() -> Model:
    return _fan(2 * _SQUARE)


@cache
def _blot(variant: int) -> Model:
    rng, angles = np.random.default_rng(variant), np.linspace(0, 2 * np.pi, 64, endpoint=False)
    ripples = sum(np.sin(k * angles + rng.uniform(0, 7)) / k for k in range(2, 24))
    return _fan(circle(64) * (1 + 0.28 * np.asarray(ripples))[:, None])
