"""People seen from a drone: alone, in groups and riding, among street clutter."""

import math
from dataclasses import replace
from typing import ClassVar

import numpy as np
from numpy.random import Generator

from uavlit.boxes import centres
from uavlit.simulation.assets.people import CHARACTERS, outfit, person, pose_of
from uavlit.simulation.assets.props import CLUTTER, prop
from uavlit.simulation.config import PeopleConfig
from uavlit.simulation.geometry import Camera, Pose, focal_length, rotation
from uavlit.simulation.scenarios.base import draw
from uavlit.simulation.scenarios.scatter import Canvas, Scatter
from uavlit.simulation.shots import Actor, Shot

STANCES = {
    "stand": 0.2,
    "chat": 0.12,
    "step": 0.2,
    "walk": 0.2,
    "stride": 0.17,
    "run": 0.06,
    "squat": 0.04,
    "prone": 0.01,
}
GROUP_SIZES = {1: 0.58, 2: 0.24, 3: 0.1, 4: 0.05, 7: 0.03}
ROOMY_SIZE_PX = 22
SADDLE_M = 0.25  # from the ground to a rider's feet
WIDTH_M, DEPTH_M, HEIGHT_M = 0.6, 0.45, 1.7  # the box round a typical person


def _apparent_height_m(pitch_deg: np.ndarray | float) -> np.ndarray:
    return HEIGHT_M * np.cos(np.radians(pitch_deg)) + DEPTH_M * np.sin(np.radians(pitch_deg))


class People(Scatter):
    SCENES: ClassVar = {"street": 8, "grass": 2, "pool": 1, "palace": 1, "trees": 1, "winter_town": 1}
    WEATHER: ClassVar = {"clear": 2, "cloudy": 2, "overcast": 5}

    @property
    def settings(self) -> PeopleConfig:
        return self.config.people

    def compose(self, canvas: Canvas, sequence: int, rng: Generator) -> Shot:
        pitch, size = self._pitch(canvas, rng), self.size(canvas, rng)
        size_m = float(np.sqrt(WIDTH_M * _apparent_height_m(pitch)))
        # Narrow enough that the top of the frame still shows ground.
        fov = min(self.config.fov_deg, 1.1 * pitch * canvas.width / canvas.height)
        attitude = rotation(rng.uniform(0, 360), -pitch, rng.normal(0, 4))
        distance = max(focal_length(canvas.width, fov) * size_m / size, 5)
        pose = Pose.facing((*rng.uniform(-55, 55, 2), 0), distance, attitude)
        camera = Camera(pose, canvas.width, canvas.height, fov)

        def ground_spot(pixel: np.ndarray) -> tuple[np.ndarray, float]:
            """Where a pixel meets the ground, and the scale at which things there match the real people."""
            ray = camera.ray(*pixel)
            depth = -pose.position[2] / max(ray[2], 0.02)
            wanted = self._size_near(pixel, canvas, rng) if len(canvas.objects) else None
            scale = wanted * depth / camera.focal_px / size_m if wanted else rng.uniform(0.9, 1.1)
            return (pose.position + depth * ray) * (1, 1, 0), scale

        targets: list[Actor] = []
        distractors: list[Actor] = []
        room = 1.0 if canvas.photo else min(1, (ROOMY_SIZE_PX / size) ** 1.5)  # a close view holds fewer things
        count = math.ceil(room * self.count(self.settings.targets, canvas, rng))
        for pixel in canvas.spots(rng, count, anywhere=0.15):
            if len(targets) >= count:
                break
            people, mounts = self._party(*ground_spot(pixel), canvas.level(pixel), rng)
            targets += people
            distractors += mounts
        for pixel in canvas.spots(rng, round(room * self.count(self.settings.distractors, canvas, rng)), anywhere=0.5):
            spot, scale = ground_spot(pixel)
            model, colours = prop(str(rng.choice([*CLUTTER, "car"])), rng)
            placed = Pose(spot, rotation(rng.uniform(0, 360)))
            distractors.append(Actor(model, colours, placed, scale * rng.uniform(0.8, 1.15, 3)))
        metadata = {"pitch_deg": round(pitch, 1), "altitude_m": round(-float(pose.position[2]), 1)}
        return Shot(camera, self.stage(sequence, 0), self.light(rng), targets, distractors, metadata)

    def _pitch(self, canvas: Canvas, rng: Generator) -> float:
        """The steeper the view, the squarer a person's box."""
        low, high = self.settings.pitch_deg
        if not len(canvas.objects) or rng.random() < 0.3:
            return rng.triangular(low, low, high) if low < high else low
        width, height = self.style.looseness.tight_sides(canvas.objects).T
        pitches = np.arange(90, 14, -1)
        seen = np.interp(np.median(height / width), _apparent_height_m(pitches) / WIDTH_M, pitches)
        return float(np.clip(seen + rng.normal(-5, 10), low, high))

    def _size_near(self, pixel: np.ndarray, canvas: Canvas, rng: Generator) -> float:
        """That of a real person in about the same row, and so at about the same distance."""
        rows = centres(canvas.objects)[:, 1] + rng.normal(0, 0.1 * canvas.height, len(canvas.objects))
        nearest = canvas.objects[[abs(rows - pixel[1]).argmin()]]
        size = np.sqrt(self.style.looseness.tight_sides(nearest).prod())
        return float(max(size * np.exp(rng.normal(0, self.settings.size_jitter)), 3))

    def _party(self, spot: np.ndarray, scale: float, ground: float, rng: Generator) -> tuple[list[Actor], list[Actor]]:
        """People who are together, and what they ride."""
        heading = rng.uniform(0, 360)
        attitude = rotation(heading)
        if not self.own_models and rng.random() < self.settings.riders:
            saddles = [(-0.05, 0, -SADDLE_M), (-0.45, 0, -SADDLE_M - 0.05)][: 1 + (rng.random() < 0.2)]
            riders = [self._person("sit", spot + attitude @ s * scale, heading, scale, ground, rng) for s in saddles]
            return riders, [Actor(*prop("scooter", rng), Pose(spot, attitude), scale)]
        people = []
        for member in range(draw(GROUP_SIZES, rng)):
            row, column = divmod(member, 3)
            offset = np.array([row * 1.1 + rng.normal(0, 0.35), column * rng.uniform(0.65, 0.9), 0])
            stance, yaw = draw(STANCES, rng), heading + rng.normal(0, 35)
            people.append(self._person(stance, spot + attitude @ offset * scale, yaw, scale, ground, rng))
        return people, []

    def _person(self, stance: str, spot: np.ndarray, yaw: float, scale: float, ground: float, rng: Generator) -> Actor:
        pose = Pose(spot, rotation(yaw, *rng.normal(0, 3, 2)))
        if self.own_models:
            actor = Actor(*self.own_models[rng.integers(len(self.own_models))], pose, scale)
        else:
            character, girth = int(rng.integers(CHARACTERS)), rng.uniform(0.95, 1.25)
            attributes = {"pose": pose_of(stance), "character": character}
            actor = Actor(person(character, stance), outfit(rng), pose, scale * np.array([girth, girth, 1]), attributes)
        # To a thermal camera skin is warmer than the ground; clothes can be cooler than sunlit ground.
        palette = actor.palette.copy()
        palette[:, 3] *= min(ground + rng.triangular(0.2, 0.65, 0.8), rng.uniform(0.92, 1.12))
        return replace(actor, palette=palette)
