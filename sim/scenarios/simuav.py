"""SimUAV (AF-YOLO, section 3.1.2): a hand-held observer with several cameras films multirotors in flight."""

from dataclasses import replace
from functools import cached_property, lru_cache
from itertools import product
from typing import ClassVar

import numpy as np

from uavlit.simulation.assets.aircraft import MULTIROTORS, VARIANTS, bird, livery, multirotor
from uavlit.simulation.assets.paints import palette
from uavlit.simulation.assets.shapes import Model
from uavlit.simulation.config import SimConfig
from uavlit.simulation.geometry import Camera, Pose, box_size, field_of_view, rotation
from uavlit.simulation.scenarios.base import Scenario, in_proportion
from uavlit.simulation.shots import Actor, Shot
from uavlit.simulation.style import Style

REFERENCE_WIDTH = 640  # at which the paper measures sizes
CLEARING_M = 26.0
EYE = np.array([0.0, 0.0, -1.7])
FRAMES_PER_SECOND = 5
CAMERA_OVERLAP = 0.15  # the share of its view that a camera has in common with the next


def sway(rng: np.random.Generator, seconds: float, hertz: tuple[float, float], count: int) -> np.ndarray:
    """`count` smooth signals between -1 and 1."""
    phases = rng.uniform(*hertz, (2, count)) * seconds + rng.random((2, count))
    return np.array([0.75, 0.25]) @ np.sin(2 * np.pi * phases)


class SimUav(Scenario):
    # The paper gives no figures, only that these four large scenes have the greater shares.
    SCENES: ClassVar = dict.fromkeys(("street", "trees", "mountain_lake", "winter_town"), 2) | dict.fromkeys(
        ("pool", "grass", "palace", "seaside_temple"), 1
    )
    WEATHER: ClassVar = {"clear": 5, "cloudy": 5, "overcast": 2, "rain": 1, "snow": 1, "fog": 1, "dust": 1}

    def __init__(self, config: SimConfig, style: Style) -> None:
        super().__init__(config, style)
        self.clip_length = config.simuav.frames_per_flight
        self.sequence_length = self.clip_length * config.simuav.cameras
        self._lens = Camera(Pose(EYE, np.eye(3)), config.width, config.height, config.fov_deg)
        self._vertical_fov = field_of_view(config.height, self._lens.focal_px)
        self._plate = lru_cache(1)(self._widened)  # shots share a plate by holding the same object

    def cameras(self) -> dict[str, tuple[float, float]]:
        spacing = self.config.fov_deg * (1 - CAMERA_OVERLAP)
        return {f"camera{n}": (n * spacing, 0.2 * self._vertical_fov) for n in range(self.config.simuav.cameras)}

    def target_models(self) -> list[Model]:
        return [model for model, _ in self.own_models] or [multirotor(name) for name in MULTIROTORS]

    def shot(self, index: int) -> Shot:
        settings = self.config.simuav
        flight, within = divmod(index, self.sequence_length)
        number, step = divmod(within, self.clip_length)
        rng, seconds = self.rng("flight", flight), step / FRAMES_PER_SECOND
        heading, light = rng.uniform(0, 360), self.light(rng)
        shake = rotation(*settings.shake_deg * sway(rng, seconds, (0.3, 2.0), 3))
        steady = [self._steady(heading, name) for name in self.cameras()]
        camera = replace(self._lens, pose=Pose(EYE, shake @ steady[number].pose.rotation))
        return Shot(
            camera,
            replace(self.stage(flight, CLEARING_M), has_vehicles=False),  # on a plate they could not be labelled
            light,
            [self._target(flight, n, step, steady[n % len(steady)]) for n in range(settings.targets)],
            [self._bird(flight, n, step, steady[n % len(steady)]) for n in range(settings.birds)],
            metadata={"sequence": f"flight{flight}", "camera": f"camera{number}", "step": step},
            plate=self._plate(heading, f"camera{number}"),
            camera_name=f"camera{number}",
        )

    def _steady(self, heading: float, name: str) -> Camera:
        yaw, pitch = self.cameras()[name]
        return replace(self._lens, pose=Pose(EYE, rotation(heading + yaw, pitch)))

    def _widened(self, heading: float, name: str) -> Camera:
        """The steady view, widened to hold every shaken one."""
        steady = self._steady(heading, name)
        corners = np.array([steady.ray(u, v) for u, v in product((0, steady.width), (0, steady.height))])
        shakes = [rotation(*angles) for angles in product(*[np.array([-1, 1]) * self.config.simuav.shake_deg] * 3)]
        seen = steady.project(EYE + np.vstack([corners @ shake.T for shake in shakes]))
        width, height = 2 * np.ceil(abs(seen - (steady.width / 2, steady.height / 2)).max(0) + 1).astype(int)
        return Camera(steady.pose, int(width), int(height), field_of_view(width, steady.focal_px))

    @cached_property
    def _size_bins(self) -> list[tuple[float, float]]:
        settings = self.config.simuav
        weights = {size_bin.size: size_bin.weight for size_bin in settings.size_bins}
        return in_proportion(weights, len(self.scenes) * settings.targets)

    def _target(self, flight: int, number: int, step: int, camera: Camera) -> Actor:
        """One that flies about in front of `camera`, and at times into the view of the next."""
        settings, rng = self.config.simuav, self.rng("target", flight, number)
        turn = self.scenes[:flight].count(self.scenes[flight]) * settings.targets + number
        if meshes := self.own_models + self.classed_models:
            model, colours = meshes[turn % len(meshes)]
        else:
            model, colours = multirotor(MULTIROTORS[turn % len(MULTIROTORS)], step % VARIANTS), livery(rng)
        across, up, growth, yaw, pitch, roll = sway(rng, step / FRAMES_PER_SECOND, (0.03, 0.15), 6)
        ray = camera.ray(camera.width * (0.5 + 0.46 * across), camera.height * (0.39 - 0.32 * up))
        direction = ray / np.linalg.norm(ray)
        attitude = rotation(rng.uniform(0, 360) + 120 * yaw, 18 * pitch, 18 * roll)

        def at(distance: float) -> Actor:
            attributes = {"model": model.name, "distance_m": round(float(distance), 2)}
            return Actor(model, colours, Pose(EYE + distance * direction, attitude), attributes=attributes)

        serial = flight * settings.targets + number
        if settings.distances_m:
            return at(settings.distances_m[serial % len(settings.distances_m)])
        low, high = self._size_bins[serial]
        wanted = low * (high / low) ** (0.48 + 0.42 * growth) * camera.width / REFERENCE_WIDTH
        far = 30 * np.ptp(model.vertices)  # where size is inversely proportional to distance
        return at(far * box_size(at(far).projected_box(camera)) / wanted)

    def _bird(self, flight: int, number: int, step: int, camera: Camera) -> Actor:
        rng = self.rng("bird", flight, number)
        across, up, yaw = sway(rng, step / FRAMES_PER_SECOND, (0.02, 0.1), 3)
        ray = camera.ray(camera.width * (0.5 + across), camera.height * (0.3 - 0.3 * up))
        pose = Pose(EYE + rng.uniform(15, 60) * ray, rotation(180 * yaw, 0, 25 * yaw))
        return Actor(bird(step * 5 % VARIANTS), palette(livery(rng)[0]), pose)
