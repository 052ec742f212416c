"""A patch of land to lay a scene out on: a painted ground, and things standing on it."""

import cv2
import numpy as np
from numpy.typing import ArrayLike

from uavlit.simulation.assets.props import prop
from uavlit.simulation.assets.shapes import Paint, palette
from uavlit.simulation.geometry import Pose, rotation
from uavlit.simulation.shots import Actor, Stage

MAP_SIDE = 2048  # texels; a power of two, so the map tiles by bit masks
HALF_M = 90.0
TEXELS_PER_M = MAP_SIDE / (2 * HALF_M)

# Red, green, blue, brightness to a thermal camera
SURFACES = {
    "grass": (0.33, 0.43, 0.22, 0.3),
    "hay": (0.58, 0.54, 0.33, 0.35),
    "soil": (0.42, 0.34, 0.26, 0.4),
    "sand": (0.78, 0.68, 0.5, 0.45),
    "snow": (0.9, 0.92, 0.96, 0.2),
    "water": (0.2, 0.4, 0.52, 0.2),
    "pool": (0.25, 0.68, 0.82, 0.3),
    "asphalt": (0.42, 0.42, 0.43, 0.5),
    "paving": (0.63, 0.61, 0.58, 0.48),
    "brick": (0.6, 0.42, 0.36, 0.45),
    "marking": (0.88, 0.88, 0.84, 0.45),
}


class Site:
    """Positions are (north, east) in metres."""

    def __init__(self, stage: Stage, thermal: bool) -> None:
        self.rng = np.random.default_rng(stage.seed)
        self.clearing_m = stage.clearing_m
        self.thermal = thermal
        self.ground = np.zeros((MAP_SIDE, MAP_SIDE, 3), np.uint8)  # [east, north]
        self.roughness = self.rng.uniform(0.025, 0.09)
        self.things: list[Actor] = []

    def tone(self, surface: str) -> list[float]:
        """A new shade of the surface, to paint with."""
        *colour, heat = SURFACES[surface]
        visible = np.array(colour) * self.rng.uniform(0.8, 1.15) * self.rng.uniform(0.97, 1.03, 3)
        radiant = np.full(3, heat + self.rng.uniform(-0.13, 0.13))
        return (255 * (radiant if self.thermal else visible)).tolist()

    def cover(self, surface: str, *patches: str) -> None:
        """Paint the whole ground, with ragged patches of the other surfaces."""
        self.rectangle(self.tone(surface), (0, 0), (2 * HALF_M, 2 * HALF_M))
        for patch in patches * 25:
            self.blot(self.tone(patch), self.anywhere(), self.rng.uniform(0.5, 8))

    def blot(self, tone: list[float], centre: ArrayLike, radius: float) -> None:
        angles = np.linspace(0, 2 * np.pi, 48, endpoint=False)
        ripples = sum(np.sin(k * angles + self.rng.uniform(0, 7)) / k for k in range(2, 12))
        outline = radius * (1 + 0.25 * ripples) * np.stack([np.cos(angles), np.sin(angles)])
        cv2.fillPoly(self.ground, [_texels(outline.T + centre)], tone, cv2.LINE_AA)

    def rectangle(self, tone: list[float], centre: ArrayLike, size: ArrayLike) -> None:
        low, high = _texels(np.asarray(centre) + np.array([[-0.5], [0.5]]) * np.asarray(size))
        cv2.rectangle(self.ground, low, high, tone, cv2.FILLED)

    def line(self, tone: list[float], points: ArrayLike, width: float) -> None:
        thickness = max(1, round(width * TEXELS_PER_M))
        cv2.polylines(self.ground, [_texels(points)], False, tone, thickness, cv2.LINE_AA)

    def anywhere(self) -> np.ndarray:
        return self.rng.uniform(-HALF_M, HALF_M, 2)

    def put(
        self,
        kind: str,
        spot: ArrayLike,
        yaw: float | None = None,
        scale: float | np.ndarray = 1.0,
        paints: tuple[Paint, ...] = (),
    ) -> None:
        model, colours = prop(kind, self.rng)
        reach = np.abs(model.corners * scale)[:, :2].max()
        if self.clearing_m and np.linalg.norm(spot) - reach < self.clearing_m:
            return
        attitude = rotation(self.rng.uniform(0, 360) if yaw is None else yaw)
        pose = Pose(np.append(spot, 0.0), attitude)
        self.things.append(Actor(model, palette(*paints) if paints else colours, pose, scale))

    def strew(self, kinds: tuple[str, ...], count: int, scale: tuple[float, float] = (0.7, 1.4)) -> None:
        for kind in self.rng.choice(kinds, count):
            self.put(str(kind), self.anywhere(), scale=self.rng.uniform(*scale))

    def ring(
        self,
        kind: str,
        count: int,
        distance: tuple[float, float],
        scale: tuple[float, float] = (0.8, 1.5),
        paints: tuple[Paint, ...] = (),
    ) -> None:
        """Surround the origin: a tree line, a skyline, a range of hills."""
        for angle in self.rng.uniform(0, 2 * np.pi, count):
            spot = self.rng.uniform(*distance) * np.array([np.cos(angle), np.sin(angle)])
            self.put(kind, spot, scale=self.rng.uniform(*scale), paints=paints)


def _texels(points: ArrayLike) -> np.ndarray:
    return np.round(np.asarray(points) * TEXELS_PER_M + MAP_SIDE / 2).astype(np.int32)
