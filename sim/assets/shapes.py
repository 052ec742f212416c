"""Triangle models, and the solids they are assembled from.

A model is in metres, with x forward, y left and z up. Each triangle belongs to a numbered part, and a
palette gives every part its look, so one model serves in any colours.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import trimesh
from numpy.typing import ArrayLike

MAX_PARTS = 12

Solid = tuple[np.ndarray, np.ndarray]  # vertices (V, 3), faces (F, 3)
# Red, green, blue, brightness to a thermal camera, strength of mottling: all from 0 to 1.
Paint = Sequence[float]


@dataclass(frozen=True, eq=False)
class Model:
    name: str
    vertices: np.ndarray  # (V, 3)
    faces: np.ndarray  # (F, 3)
    parts: np.ndarray  # (F,)

    @cached_property
    def corners(self) -> np.ndarray:
        """Of the bounding box, (8, 3)."""
        return trimesh.bounds.corners([self.vertices.min(0), self.vertices.max(0)])


def assemble(name: str, *parts: Iterable[Solid]) -> Model:
    """Join solids into a model. Those of the n-th argument make up part n."""
    solids = [(part, *solid) for part, group in enumerate(parts) for solid in group]
    numbers, vertices, faces = zip(*solids, strict=True)
    all_vertices, all_faces = trimesh.util.append_faces(vertices, faces)
    return Model(name, all_vertices, all_faces, np.repeat(numbers, [len(f) for f in faces]))


def palette(*paints: Paint) -> np.ndarray:
    """(MAX_PARTS, 5). Parts past the last paint start again from the first."""
    return np.resize(np.array(paints, np.float32), (MAX_PARTS, 5))


def pick_colour(rng: np.random.Generator, dark: float, light: float, grey: float) -> np.ndarray:
    """Near black, near white or grey with the given chances, and otherwise any hue."""
    kind = rng.choice(4, p=[dark, light, grey, 1 - dark - light - grey])
    if kind == 3:
        hue = rng.random(3) ** 1.5
        return (hue / hue.max() * 0.8 + 0.2) * rng.uniform(0.25, 0.95)
    low, high = [(0.04, 0.2), (0.78, 1.0), (0.25, 0.7)][kind]
    return rng.uniform(low, high) * rng.uniform(0.93, 1.05, 3)


_CUBE = trimesh.creation.box()
_SPHERE = trimesh.creation.icosphere(subdivisions=1)


def box(centre: ArrayLike, size: ArrayLike, taper: float = 1.0) -> Solid:
    """`taper` scales the top face: 0 makes a pyramid."""
    vertices = np.array(_CUBE.vertices)
    vertices[vertices[:, 2] > 0, :2] *= taper
    return vertices * size + centre, np.array(_CUBE.faces)


def ball(centre: ArrayLike, radii: ArrayLike) -> Solid:
    return np.array(_SPHERE.vertices) * radii + centre, np.array(_SPHERE.faces)


def rod(start: ArrayLike, end: ArrayLike, radius: float, taper: float = 1.0, sides: int = 6) -> Solid:
    """A closed prism. `taper` scales the far end: 0 makes a cone."""
    ends = np.array([start, end], float)
    across = np.linalg.svd(ends[1:] - ends[:1])[2][1:]  # two unit vectors normal to the axis
    angles = np.arange(sides) * 2 * np.pi / sides
    rim = radius * np.stack([np.cos(angles), np.sin(angles)], 1) @ across
    vertices = np.vstack([ends[0] + rim, ends[1] + rim * taper, ends])
    faces = []
    for a in range(sides):
        b = (a + 1) % sides
        faces += [(a, b, sides + b), (a, sides + b, sides + a)]
        faces += [(a, b, 2 * sides), (sides + a, sides + b, 2 * sides + 1)]
    return vertices, np.array(faces)


def sheets(triangles: ArrayLike) -> Solid:
    """Loose triangles, (F, 3, 3): leaves and wings."""
    vertices = np.asarray(triangles, float).reshape(-1, 3)
    return vertices, np.arange(len(vertices)).reshape(-1, 3)
