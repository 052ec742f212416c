"""Drones seen from the ground, against sky and land, among birds and aircraft."""

from dataclasses import replace
from typing import ClassVar

import numpy as np
from numpy.random import Generator

from uavlit.simulation.assets.aircraft import ALL_MULTIROTORS, VARIANTS, aeroplane, bird, helicopter, livery, multirotor
from uavlit.simulation.assets.props import prop
from uavlit.simulation.assets.shapes import Model
from uavlit.simulation.config import DronesConfig
from uavlit.simulation.geometry import Camera, Pose, box_size, rotation
from uavlit.simulation.scenarios.scatter import Canvas, Scatter
from uavlit.simulation.scenarios.simuav import CLEARING_M, EYE, SimUav
from uavlit.simulation.shots import Actor, Shot

# The model, the chance that it is white, and how far it tilts in degrees
LOOK_ALIKES = ((bird, 0.2, 20), (bird, 0.2, 20), (aeroplane, 0.7, 8), (aeroplane, 0.5, 25), (helicopter, 0.2, 10))
STRUCTURES = ("mast", "mast", "mast", "mast", "lamp_post", "bare_tree")  # that stand out against the sky


class Drones(Scatter):
    SCENES: ClassVar = dict.fromkeys(SimUav.SCENES, 1) | {"grass": 3, "trees": 2}
    WEATHER: ClassVar = {"clear": 4, "cloudy": 5, "overcast": 3, "fog": 1}

    @property
    def settings(self) -> DronesConfig:
        return self.config.drones

    def compose(self, canvas: Canvas, sequence: int, rng: Generator) -> Shot:
        fov = self.config.fov_deg
        pitch = fov * canvas.height / canvas.width * rng.uniform(0.2, 0.6)
        camera = Camera(
            Pose(EYE, rotation(rng.uniform(0, 360), pitch, rng.normal(0, 2))), canvas.width, canvas.height, fov
        )

        def flying(model: Model, colours: np.ndarray, pixel: np.ndarray, tilt_deg: float) -> Actor:
            """Near enough to be in front of the scenery and above the ground, and scaled to the size wanted."""
            ray = camera.ray(*pixel)
            depth = min(0.8 * CLEARING_M, -0.6 * EYE[2] / max(ray[2], 1e-6))
            attitude = rotation(rng.uniform(0, 360), *rng.normal(0, tilt_deg, 2))
            colours = colours * np.repeat([rng.uniform(0.9, 1.7), 1], [3, 2])  # a low sun makes white paint glare
            small = 0.01 * rng.uniform(0.85, 1.2, 3) / np.ptp(model.vertices)
            actor = Actor(model, colours, Pose(EYE + depth * ray, attitude), small, {"model": model.name})
            return replace(actor, scale=small * self.size(canvas, rng) / box_size(actor.projected_box(camera)))

        targets = []
        for pixel in canvas.spots(rng, self.count(self.settings.targets, canvas, rng), anywhere=0.5):
            if self.own_models:
                model, colours = self.own_models[rng.integers(len(self.own_models))]
            else:
                model, colours = multirotor(str(rng.choice(ALL_MULTIROTORS)), int(rng.integers(VARIANTS))), livery(rng)
            targets.append(flying(model, colours, pixel, 13))
        distractors = []
        for pixel in canvas.spots(rng, self.count(self.settings.distractors, canvas, rng), anywhere=0.5):
            kind, white, tilt = LOOK_ALIKES[rng.integers(len(LOOK_ALIKES))]
            actor = flying(kind(int(rng.integers(VARIANTS))), livery(rng, white), pixel, tilt)
            distractors.append(replace(actor, scale=actor.scale * rng.uniform(0.7, 1.6)))
        for pixel in canvas.spots(rng, self.count(self.settings.structures, canvas, rng), anywhere=1):
            top = EYE + 0.9 * CLEARING_M * camera.ray(pixel[0], canvas.height * 0.3 + pixel[1] * 0.6)
            if top[2] < -1:
                model, colours = prop(str(rng.choice(STRUCTURES)), rng)
                pose = Pose(top * (1, 1, 0), rotation(rng.uniform(0, 360)))
                distractors.append(Actor(model, colours, pose, -top[2] / model.corners[:, 2].max()))
        return Shot(camera, self.stage(sequence, CLEARING_M), self.light(rng), targets, distractors)
