"""The ground seen from a drone: people alone, in groups and riding, among vehicles and street clutter."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.random import Generator

from uavlit.boxes import centres
from uavlit.config.kinds import kind_of
from uavlit.simulation.assets.props import CLUTTER, TRAFFIC, TWO_WHEELERS, one_of, prop
from uavlit.simulation.config import PeopleConfig
from uavlit.simulation.geometry import Camera, Pose, focal_length, rotation
from uavlit.simulation.scenarios.canvas import Canvas
from uavlit.simulation.scenarios.crowds import Crowd
from uavlit.simulation.scenarios.flyers import any_flyer, flying
from uavlit.simulation.scenarios.scatter import Scatter
from uavlit.simulation.shots import Actor, Shot
from uavlit.simulation.style import GROUND_KINDS

ROOMY_SIZE_PX = 22
WIDTH_M, DEPTH_M, HEIGHT_M = 0.6, 0.45, 1.7  # the box round a typical person
FLYERS = (0, 0.6)  # for each 640x512 of frame
# How many times larger than a person's the box round each is.
_SIZES_IN_PEOPLE = {"car": 3.6, "vehicle": 3.8, "van": 4, "truck": 6, "bus": 7.5, "bicycle": 1.45, "motorbike": 1.55}


def _apparent_height_m(pitch_deg: np.ndarray | float) -> np.ndarray:
    return HEIGHT_M * np.cos(np.radians(pitch_deg)) + DEPTH_M * np.sin(np.radians(pitch_deg))


@dataclass(frozen=True)
class _Ground:
    """Where a pixel meets the ground, and the scale at which things there match the photograph's real objects."""

    camera: Camera
    person_m: float  # the size of a person's box
    rows: np.ndarray  # of the real objects
    person_px: np.ndarray  # the size that a person would have beside each
    jitter: float

    def at(self, pixel: np.ndarray, rng: Generator) -> tuple[np.ndarray, float]:
        ray, eye = self.camera.ray(*pixel), self.camera.pose.position
        depth = -eye[2] / max(ray[2], 0.02)
        spot = (eye + depth * ray) * (1, 1, 0)
        if not len(self.rows):
            return spot, rng.uniform(0.9, 1.1)
        # An object in about the same row is at about the same distance.
        nearest = abs(self.rows + rng.normal(0, 0.1 * self.camera.height, len(self.rows)) - pixel[1]).argmin()
        wanted = max(self.person_px[nearest] * np.exp(rng.normal(0, self.jitter)), 3)
        return spot, wanted * depth / self.camera.focal_px / self.person_m


class People(Scatter):
    SCENES: ClassVar = {
        "street": 10,
        "campus": 4,
        "farmland": 2,
        "grass": 1,
        "trees": 1,
        "winter_town": 1,
        **dict.fromkeys(("pool", "palace", "mountain_lake", "seaside_temple"), 0.35),
    }
    WEATHER: ClassVar = {"clear": 5, "cloudy": 4, "overcast": 8, "night": 2.5, "fog": 0.5}

    @property
    def settings(self) -> PeopleConfig:
        return self.config.people

    def compose(self, canvas: Canvas, sequence: int, rng: Generator) -> Shot:
        pitch = self._pitch(canvas, rng)
        size = self.size(self.style.label, canvas, rng)  # of a person
        if self.style.label in self.style.sizes_px:
            size = max(size / self._size_in_people(self.style.label), 3)
        ground = self._ground(canvas, pitch, size, rng)
        if len(ground.rows):
            size = float(np.median(ground.person_px))
        room = min(1, (ROOMY_SIZE_PX / size) ** 1.5)  # a close view holds fewer things

        vehicles = self._vehicles(canvas, ground, room, rng)
        actors = self._people(canvas, ground, 1 if canvas.photo else room, rng) + vehicles
        for pixel in canvas.spots(rng, self.count(self.settings.distractors, canvas, rng, room), anywhere=0.5):
            spot, scale = ground.at(pixel, rng)
            pose = Pose(spot, rotation(rng.uniform(0, 360)))
            actors.append(Actor(*prop(one_of(CLUTTER, rng), rng), pose, scale * rng.uniform(0.8, 1.15, 3)))
        altitude = -float(ground.camera.pose.position[2])
        for pixel in canvas.spots(rng, self.count(FLYERS, canvas, rng), anywhere=1):
            model, colours, tilt = any_flyer(rng, drones=0.5)
            size_px = size * rng.uniform(1, 2.5)
            actors.append(flying(model, colours, ground.camera, pixel, altitude / 4, size_px, tilt, rng))
        metadata = {"pitch_deg": round(pitch, 1), "altitude_m": round(altitude, 1)}
        return Shot(ground.camera, self.stage(sequence, 0), self.light(rng), actors, metadata=metadata)

    def _size_in_people(self, label: int) -> float:
        for model, _ in self.classed_models:
            if self.style.labels.get(model.kind or "") == label:
                return 0.8 * float(np.ptp(model.corners, axis=0).max())
        return _SIZES_IN_PEOPLE.get(kind_of(self.style.classes[label]) or "", 1)

    def _pitch(self, canvas: Canvas, rng: Generator) -> float:
        """The steeper the view, the squarer a person's box."""
        low, high = self.settings.pitch_deg
        label = self.style.labels.get("person", self.style.label)
        people = canvas.objects(label) if self._size_in_people(label) == 1 else np.zeros((0, 4))
        if not len(people) or rng.random() < 0.3:
            is_shallow = rng.random() < 0.6 and low < high  # as most footage is
            return rng.triangular(low, low + 0.15 * (high - low), high) if is_shallow else rng.uniform(low, high)
        width, height = self.style.looseness_of(label).tight_sides(people).T
        pitches = np.arange(90, 14, -1)
        seen = np.interp(np.median(height / width), _apparent_height_m(pitches) / WIDTH_M, pitches)
        return float(np.clip(seen + rng.normal(-5, 10), low, high))

    def _ground(self, canvas: Canvas, pitch: float, size_px: float, rng: Generator) -> _Ground:
        person_m = float(np.sqrt(WIDTH_M * _apparent_height_m(pitch)))
        # Narrow enough that the top of the frame still shows ground.
        fov = min(self.config.fov_deg, 1.1 * pitch * canvas.width / canvas.height)
        # Towards the edges of a wide lens that looks steeply down, people lean in every direction.
        roll = rng.normal(0, 4 + 60 * (max(pitch - 45, 0) / 45) ** 2)
        distance = max(focal_length(canvas.width, fov) * person_m / size_px, 5)
        pose = Pose.facing((*rng.uniform(-65, 65, 2), 0), distance, rotation(rng.uniform(0, 360), -pitch, roll))
        camera = Camera(pose, canvas.width, canvas.height, fov)
        return _Ground(camera, person_m, *self._real_scales(canvas), self.settings.size_jitter)

    def _real_scales(self, canvas: Canvas) -> tuple[np.ndarray, np.ndarray]:
        """The row of each real object on the ground, and the size that a person would have beside it."""
        on_ground = {self.style.label, *map(self.style.labels.get, GROUND_KINDS)}
        rows, sizes = [np.zeros(0)], [np.zeros(0)]
        for label in (label for label in self.style.sizes_px if label in on_ground):
            boxes = canvas.objects(label)
            rows.append(centres(boxes)[:, 1])
            sizes.append(self.style.looseness_of(label).tight_sizes(boxes) / self._size_in_people(label))
        return np.concatenate(rows), np.concatenate(sizes)

    def _people(self, canvas: Canvas, ground: _Ground, room: float, rng: Generator) -> list[Actor]:
        crowd = Crowd(self.own_models, self.settings.riders, rng)
        count = math.ceil(room * self.count(self.settings.targets, canvas, rng))
        for pixel in canvas.spots(rng, count, anywhere=0.15):
            if len(crowd.people) < count:
                crowd.add_party(*ground.at(pixel, rng), canvas.level(pixel))
        return crowd.people + crowd.mounts

    def _vehicles(self, canvas: Canvas, ground: _Ground, room: float, rng: Generator) -> list[Actor]:
        """And the user's meshes that have a class of their own. A built-in scene has further vehicles."""
        names = TRAFFIC + 4 * TWO_WHEELERS
        looks = [prop(one_of(names, rng), rng) for _ in range(self.count(self.settings.vehicles, canvas, rng, room))]
        for look in self.classed_models:
            looks += [look] * max(1, self.count(self.settings.vehicles, canvas, rng, room))
        placed: list[Actor] = []
        for (model, colours), pixel in zip(looks, canvas.spots(rng, len(looks), anywhere=0.1), strict=True):
            spot, scale = ground.at(pixel, rng)
            actor = Actor(model, colours, Pose(spot, rotation(rng.uniform(0, 360))), scale)
            if not any(_collide(actor, other) for other in placed):
                placed.append(actor)
        return placed


def _collide(*pair: Actor) -> bool:
    reach = sum(abs(actor.model.corners[:, :2]).max() * np.max(actor.scale) for actor in pair)
    return bool(np.linalg.norm(pair[0].pose.position - pair[1].pose.position) <= 0.7 * reach)
