"""Archangel-Synthetic (Shen et al., section III-B): a camera circles one person in a desert."""

import math
from functools import cached_property
from typing import ClassVar

import numpy as np

from uavlit.simulation.assets.people import outfit, person
from uavlit.simulation.assets.shapes import Model
from uavlit.simulation.geometry import Camera, Pose, rotation
from uavlit.simulation.scenarios.base import Scenario
from uavlit.simulation.shots import Actor, Light, Shot

CLEARING_M = 2.5


class Archangel(Scenario):
    SCENES: ClassVar = {"desert": 1}
    WEATHER: ClassVar = {"clear": 1}
    clip_length = 8
    sequence_length = 64

    @cached_property
    def _cast(self) -> list[tuple[Model, np.ndarray, dict]]:
        orbit = self.config.archangel
        return [
            (model, colours, {"character": model.name}) for model, colours in self.own_models + self.classed_models
        ] or [
            (person(who, pose), outfit(self.rng("outfit", who)), {"character": who, "pose": pose})
            for who in orbit.characters
            for pose in orbit.poses
        ]

    @cached_property
    def _axes(self) -> tuple[int, ...]:
        orbit = self.config.archangel
        azimuths, suns = math.ceil(360 / orbit.azimuth_step_deg), len(orbit.sun_deg) if orbit.every_sun else 1
        return len(orbit.altitudes_m), len(orbit.radii_m), azimuths, suns, len(self._cast)

    def __len__(self) -> int:
        return math.prod(self._axes)

    def target_models(self) -> list[Model]:
        return [model for model, _, _ in self._cast]

    def cell(self, index: int) -> tuple[int, ...]:
        """A stride that shares no factor with the grid visits each cell once, and spreads any `limit` over it."""
        stride = next(s for s in range(int(0.618 * len(self)), 2 * len(self) + 1) if math.gcd(s, len(self)) == 1)
        return tuple(map(int, np.unravel_index(index * stride % len(self), self._axes)))

    def shot(self, index: int) -> Shot:
        config, orbit, rng = self.config, self.config.archangel, self.rng("shot", index)
        level, circle, step, sun, member = self.cell(index)
        altitude, radius, azimuth = orbit.altitudes_m[level], orbit.radii_m[circle], step * orbit.azimuth_step_deg
        light = Light(orbit.sun_deg[sun if orbit.every_sun else rng.integers(len(orbit.sun_deg))], self.weather(rng))
        model, colours, attributes = self._cast[member]

        centre_height = float(model.corners[:, 2].mean())
        distance = math.hypot(radius, altitude - centre_height)
        pitch = math.degrees(math.atan2(altitude - centre_height, radius))
        pose = Pose.facing((0, 0, -centre_height), distance, rotation(azimuth + 180, -pitch))
        # The person faces north, so at an orientation of 0 the camera sees them from the front.
        view = {"distance_m": round(distance, 2), "pitch_deg": round(pitch, 2), "orientation_deg": azimuth}
        target = Actor(model, colours, Pose(np.zeros(3), np.eye(3)), attributes=attributes | view)
        return Shot(
            Camera(pose, config.width, config.height, config.fov_deg),
            self.stage(index // self.sequence_length, CLEARING_M),
            light,
            [target],
            metadata={
                "altitude_m": altitude,
                "radius_m": radius,
                "azimuth_deg": azimuth,
                "pitch_deg": view["pitch_deg"],
            },
        )
