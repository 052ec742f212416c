"""What scenarios ask for and what backends return."""

from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from uavlit.simulation.assets.shapes import Model
from uavlit.simulation.backgrounds import Background
from uavlit.simulation.geometry import Camera, Pose

_Z_UP_TO_DOWN = np.array([1.0, -1.0, -1.0])


@dataclass(frozen=True, eq=False)
class Actor:
    """A model placed in the world."""

    model: Model
    palette: np.ndarray
    pose: Pose
    scale: float | np.ndarray = 1.0  # one factor, or one for each of the model's axes
    attributes: dict[str, Any] = field(default_factory=dict)  # recorded with a target's box

    @property
    def matrix(self) -> np.ndarray:
        """Model axes to world axes."""
        return self.pose.rotation * (_Z_UP_TO_DOWN * self.scale)

    def to_world(self, points: np.ndarray) -> np.ndarray:
        return points @ self.matrix.T + self.pose.position

    def projected_box(self, camera: Camera) -> np.ndarray:
        return camera.project_box(self.to_world(self.model.vertices))


@dataclass(frozen=True)
class Stage:
    """One layout of a named scene."""

    scene: str
    seed: int
    clearing_m: float  # nothing is put this near the origin
    has_vehicles: bool = True


@dataclass(frozen=True)
class Light:
    sun_deg: float  # along the sun's arc: 0 at sunrise in the east, 90 overhead, 180 at sunset
    weather: str = "clear"

    @property
    def to_sun(self) -> np.ndarray:
        angle = np.radians(self.sun_deg)
        return np.array([0.0, np.cos(angle), -np.sin(angle)])


@dataclass(frozen=True, eq=False)
class Shot:
    camera: Camera
    setting: Stage | Background
    light: Light
    targets: list[Actor]
    distractors: list[Actor] = field(default_factory=list)
    metadata: dict[str, Any] = field(default_factory=dict)
    # A wider camera at the same spot. Shots that share it may be warped from one picture of the stage.
    plate: Camera | None = None
    camera_name: str = "camera0"


@dataclass(frozen=True, eq=False)
class Capture:
    image: np.ndarray  # (H, W, 3) RGB bytes
    mask: np.ndarray  # (H, W): n where the shot's n-th target is seen, counting from 1 and on through `others`; else 0
    camera: Camera  # where the camera really was
    obscure: np.ndarray | None = None  # whether each is too hidden or faint to learn from, if that is known
    others: list[Actor] = field(default_factory=list)  # distractors and scenery. Those that have a class are labelled


class Backend(Protocol):
    def capture(self, shot: Shot) -> Capture: ...

    def close(self) -> None: ...
