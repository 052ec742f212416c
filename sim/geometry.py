"""Poses and the pinhole camera, in AirSim's axes.

The world is north-east-down, in metres, with the ground at z = 0. A body or camera has x forward,
y right and z down. Pixel (0, 0) covers the square from (0, 0) to (1, 1).
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike


def rotation(yaw: float = 0, pitch: float = 0, roll: float = 0) -> np.ndarray:
    """Body axes to world axes, from degrees. Positive pitch raises the nose."""
    # Written out, as a scene needs thousands and SciPy's takes ten times as long.
    (cy, sy), (cp, sp), (cr, sr) = ((math.cos(a), math.sin(a)) for a in map(math.radians, (yaw, pitch, roll)))
    return np.array(
        [
            [cy * cp, cy * sp * sr - sy * cr, cy * sp * cr + sy * sr],
            [sy * cp, sy * sp * sr + cy * cr, sy * sp * cr - cy * sr],
            [-sp, cp * sr, cp * cr],
        ]
    )


@dataclass(frozen=True, eq=False)
class Pose:
    position: np.ndarray  # (3,)
    rotation: np.ndarray  # (3, 3), body to world

    @classmethod
    def facing(cls, point: ArrayLike, distance: float, attitude: np.ndarray) -> "Pose":
        """The pose with this attitude that has `point` straight ahead at `distance`."""
        return cls(np.asarray(point) - distance * attitude[:, 0], attitude)


@dataclass(frozen=True, eq=False)
class Camera:
    pose: Pose
    width: int
    height: int
    fov_deg: float  # horizontal

    @property
    def focal_px(self) -> float:
        return focal_length(self.width, self.fov_deg)

    @cached_property
    def matrix(self) -> np.ndarray:
        """Takes an offset from the camera, in world axes, to depth * (u, v, 1)."""
        f = self.focal_px
        intrinsics = np.array([[self.width / 2, f, 0], [self.height / 2, 0, f], [1, 0, 0]])
        return intrinsics @ self.pose.rotation.T

    def depth(self, points: np.ndarray) -> np.ndarray:
        return (points - self.pose.position) @ self.pose.rotation[:, 0]

    def project(self, points: np.ndarray) -> np.ndarray:
        """World points (N, 3) to pixels (N, 2); NaN behind the camera.

        With (x, y, z) = R^T (P - C): u = width / 2 + f y / x and v = height / 2 + f z / x.
        """
        scaled = (points - self.pose.position) @ self.matrix.T
        return scaled[:, :2] / np.where(scaled[:, 2:] > 0, scaled[:, 2:], np.nan)

    def project_box(self, points: np.ndarray) -> np.ndarray:
        """The xyxy box round the points, not clipped to the image; NaN if one is behind."""
        pixels = self.project(points)
        return np.concatenate([pixels.min(0), pixels.max(0)])

    def ray(self, u: float, v: float) -> np.ndarray:
        """The world offset to what is seen at (u, v) at a depth of one metre."""
        return np.linalg.solve(self.matrix, [u, v, 1.0])


def focal_length(width: int, fov_deg: float) -> float:
    return float(width / 2 / np.tan(np.radians(fov_deg) / 2))


def field_of_view(width: int, focal_px: float) -> float:
    return float(np.degrees(2 * np.arctan(width / 2 / focal_px)))


def box_size(xyxy: np.ndarray) -> np.ndarray:
    """The side of a square of the same area, for boxes (..., 4)."""
    return np.sqrt(np.prod(xyxy[..., 2:] - xyxy[..., :2], axis=-1))
