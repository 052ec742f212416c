"""The sky seen from the ground: drones among birds, aircraft and masts, with a few people below."""

from typing import ClassVar

import numpy as np
from numpy.random import Generator

from uavlit.simulation.assets.props import one_of, prop
from uavlit.simulation.assets.shapes import Model
from uavlit.simulation.config import DronesConfig
from uavlit.simulation.geometry import Camera, Pose, rotation
from uavlit.simulation.scenarios.canvas import Canvas
from uavlit.simulation.scenarios.crowds import Crowd
from uavlit.simulation.scenarios.flyers import any_flyer, flying
from uavlit.simulation.scenarios.scatter import Scatter
from uavlit.simulation.scenarios.simuav import CLEARING_M, EYE, SimUav
from uavlit.simulation.shots import Actor, Shot

STRUCTURES = ("mast", "mast", "mast", "mast", "lamp_post", "bare_tree")  # that stand out against the sky
PARTIES = (0, 4)  # of people, for each 640x512 of frame


class Drones(Scatter):
    SCENES: ClassVar = dict.fromkeys(SimUav.SCENES, 1) | {"grass": 2, "trees": 2, "farmland": 5}
    WEATHER: ClassVar = {"clear": 5, "cloudy": 5, "overcast": 3, "fog": 1}

    @property
    def settings(self) -> DronesConfig:
        return self.config.drones

    def compose(self, canvas: Canvas, sequence: int, rng: Generator) -> Shot:
        fov = self.config.fov_deg
        pitch = fov * canvas.height / canvas.width * rng.uniform(0.1, 0.62)
        pose = Pose(EYE, rotation(rng.uniform(0, 360), pitch, rng.normal(0, 2)))
        camera = Camera(pose, canvas.width, canvas.height, fov)

        looks = [self._target(rng) for _ in range(self.count(self.settings.targets, canvas, rng))]
        for model, colours in self.classed_models:
            looks += [(model, colours, 13.0)] * self.count(self.settings.targets, canvas, rng)
        looks += [any_flyer(rng, drones=0) for _ in range(self.count(self.settings.distractors, canvas, rng))]
        actors = []
        for (model, colours, tilt), pixel in zip(looks, canvas.spots(rng, len(looks), anywhere=0.5), strict=True):
            actors.append(
                flying(model, colours, camera, pixel, 0.8 * CLEARING_M, self._size_of(model, canvas, rng), tilt, rng)
            )
        if not canvas.photo:
            actors += self._bystanders(canvas, camera, rng)
        for pixel in canvas.spots(rng, self.count(self.settings.structures, canvas, rng), anywhere=1):
            top = EYE + 0.9 * CLEARING_M * camera.ray(pixel[0], canvas.height * 0.3 + pixel[1] * 0.6)
            if top[2] < -1:
                model, colours = prop(one_of(STRUCTURES, rng), rng)
                pose = Pose(top * (1, 1, 0), rotation(rng.uniform(0, 360)))
                actors.append(Actor(model, colours, pose, -top[2] / model.corners[:, 2].max()))
        return Shot(camera, self.stage(sequence, CLEARING_M), self.light(rng), actors)

    def _target(self, rng: Generator) -> tuple[Model, np.ndarray, float]:
        if self.own_models:
            return *self.own_models[rng.integers(len(self.own_models))], 13
        return any_flyer(rng, drones=1)

    def _size_of(self, model: Model, canvas: Canvas, rng: Generator) -> float:
        """As real ones of its class, or else about as the main class, which it must be told from."""
        label = self.style.labels.get(model.kind or "", self.style.label)
        is_known = label in self.style.sizes_px and model.kind in self.style.labels
        factor = 1 if is_known or model.kind in (None, "drone") else rng.uniform(0.7, 1.4)
        return factor * self.size(label if is_known else self.style.label, canvas, rng)

    def _bystanders(self, canvas: Canvas, camera: Camera, rng: Generator) -> list[Actor]:
        crowd = Crowd([], 0.1, rng)
        for pixel in canvas.spots(rng, self.count(PARTIES, canvas, rng), anywhere=1):
            spot = (EYE + np.exp(rng.uniform(np.log(12), np.log(90))) * camera.ray(*pixel)) * (1, 1, 0)
            crowd.add_party(spot, rng.uniform(0.9, 1.1), canvas.level(pixel))
        return crowd.people + crowd.mounts
