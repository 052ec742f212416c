"""People as they are found outdoors: alone, in groups, and riding."""

import numpy as np
from numpy.random import Generator

from uavlit.simulation.assets.paints import HEAT
from uavlit.simulation.assets.people import CHARACTERS, outfit, passer_by, pose_of
from uavlit.simulation.assets.props import TWO_WHEELERS, one_of, prop
from uavlit.simulation.assets.shapes import Model
from uavlit.simulation.assets.vehicles import SADDLE_M
from uavlit.simulation.geometry import Pose, rotation
from uavlit.simulation.scenarios.base import draw
from uavlit.simulation.shots import Actor

STANCES = {
    "stand": 0.19,
    "chat": 0.12,
    "step": 0.18,
    "walk": 0.19,
    "stride": 0.16,
    "run": 0.06,
    "sit": 0.04,
    "squat": 0.04,
    "prone": 0.02,
}
GROUP_SIZES = {1: 0.58, 2: 0.24, 3: 0.1, 4: 0.045, 7: 0.025, 14: 0.01}


class Crowd:
    def __init__(self, stand_ins: list[tuple[Model, np.ndarray]], riders: float, rng: Generator) -> None:
        """`stand_ins` are models to use instead of our people, and `riders` is the share of parties on two wheels."""
        self._stand_ins, self._riders, self._rng = stand_ins, riders, rng
        self._warmth = rng.triangular(0.15, 0.6, 0.8)  # of skin over the ground, in this weather
        self.people: list[Actor] = []
        self.mounts: list[Actor] = []

    def add_party(self, spot: np.ndarray, scale: float, ground_level: float) -> None:
        """People who are together. `ground_level` is how bright the ground is there, from 0 to 1."""
        rng = self._rng
        heading = rng.uniform(0, 360)
        attitude = rotation(heading)
        if not self._stand_ins and rng.random() < self._riders:
            self.mounts.append(Actor(*prop(one_of(TWO_WHEELERS, rng), rng), Pose(spot, attitude), scale))
            for saddle in [(-0.05, 0, -SADDLE_M), (-0.45, 0, -SADDLE_M - 0.05)][: 1 + (rng.random() < 0.2)]:
                self._add("sit", spot + attitude @ saddle * scale, heading, scale, ground_level)
            return
        abreast, spacing = int(rng.integers(2, 6)), rng.uniform(0.55, 1.1)
        for member in range(draw(GROUP_SIZES, rng)):
            row, column = divmod(member, abreast)
            offset = np.array([row * 1.0 + rng.normal(0, 0.3), column * spacing + rng.normal(0, 0.08), 0])
            self._add(
                draw(STANCES, rng), spot + attitude @ offset * scale, heading + rng.normal(0, 35), scale, ground_level
            )

    def _add(self, stance: str, spot: np.ndarray, yaw: float, scale: float, ground_level: float) -> None:
        rng = self._rng
        if self._stand_ins:
            model, colours = self._stand_ins[rng.integers(len(self._stand_ins))]
            colours, girth, attributes = colours.copy(), 1.0, {}
        else:
            character, girth = int(rng.integers(CHARACTERS)), rng.uniform(0.95, 1.3)
            model, colours = passer_by(character, stance, rng), outfit(rng)
            attributes = {"pose": pose_of(stance), "character": character}
        # To a thermal camera skin is warmer than the ground; clothes can be cooler than sunlit ground.
        colours[:, HEAT] *= min(ground_level + self._warmth * rng.uniform(0.8, 1.2), rng.uniform(0.92, 1.12))
        pose = Pose(spot, rotation(yaw, *rng.normal(0, 3, 2)))
        self.people.append(Actor(model, colours, pose, scale * np.array([girth, girth, 1]), attributes))
