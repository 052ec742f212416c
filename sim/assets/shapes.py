"""Triangle models, and the solids they are assembled from.

A model is in metres, with x forward, y left and z up. Each triangle belongs to a numbered part, and a
palette (see paints.py) gives every part its look, so one model serves in any colours.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import product

import numpy as np
import trimesh
from numpy.typing import ArrayLike

SIDES = (-1, 1)

Solid = tuple[np.ndarray, np.ndarray]  # vertices (V, 3), faces (F, 3)
Parts = list[list[Solid]]

_IS_HIGH = np.array(list(product((False, True), repeat=3)))  # for each corner of a box, and each axis


@dataclass(frozen=True, eq=False)
class Model:
    name: str
    vertices: np.ndarray  # (V, 3)
    faces: np.ndarray  # (F, 3)
    parts: np.ndarray  # (F,)
    kind: str | None = None  # what it is, if that can be a class: one of uavlit.config.kinds, or a user's own

    @cached_property
    def corners(self) -> np.ndarray:
        """Of the bounding box, (8, 3)."""
        return np.where(_IS_HIGH, self.vertices.max(0), self.vertices.min(0))


def assemble(name: str, *parts: Iterable[Solid], kind: str | None = None) -> Model:
    """Join solids into a model. Those of the n-th argument make up part n."""
    solids = [(part, *solid) for part, group in enumerate(parts) for solid in group]
    numbers, vertices, faces = zip(*solids, strict=True)
    all_vertices, all_faces = trimesh.util.append_faces(vertices, faces)
    return Model(name, all_vertices, all_faces, np.repeat(numbers, [len(f) for f in faces]), kind)


_CUBE = trimesh.creation.box()
_SPHERE = trimesh.creation.icosphere(subdivisions=1)


def box(centre: ArrayLike, size: ArrayLike, taper: ArrayLike = 1.0) -> Solid:
    """`taper` scales the top face, along both axes or each: 0 makes a pyramid."""
    vertices = np.array(_CUBE.vertices)
    vertices[vertices[:, 2] > 0, :2] *= taper
    return vertices * size + centre, np.array(_CUBE.faces)


def ball(centre: ArrayLike, radii: ArrayLike) -> Solid:
    return np.array(_SPHERE.vertices) * radii + centre, np.array(_SPHERE.faces)


def lump(centre: ArrayLike, radii: ArrayLike, rng: np.random.Generator) -> Solid:
    """A dented ball."""
    return ball(centre, rng.uniform(0.7, 1.2, (len(_SPHERE.vertices), 1)) * np.asarray(radii))


def rod(start: ArrayLike, end: ArrayLike, radius: float, taper: float = 1.0, sides: int = 6) -> Solid:
    """A closed prism. `taper` scales the far end: 0 makes a cone."""
    ends = np.array([start, end], float)
    across = np.linalg.svd(ends[1:] - ends[:1])[2][1:]  # two unit vectors normal to the axis
    rim = radius * circle(sides) @ across
    return np.vstack([ends[0] + rim, ends[1] + rim * taper, ends]), _prism_faces(sides)


@cache
def _prism_faces(sides: int) -> np.ndarray:
    faces = []
    for a in range(sides):
        b = (a + 1) % sides
        faces += [(a, b, sides + b), (a, sides + b, sides + a)]
        faces += [(a, b, 2 * sides), (sides + a, sides + b, 2 * sides + 1)]
    return np.array(faces)


def circle(count: int) -> np.ndarray:
    """(count, 2) evenly spaced points at a distance of 1."""
    angles = np.arange(count) * 2 * np.pi / count
    return np.stack([np.cos(angles), np.sin(angles)], 1)


def sheets(triangles: ArrayLike) -> Solid:
    """Loose triangles, (F, 3, 3): leaves and wings."""
    vertices = np.asarray(triangles, float).reshape(-1, 3)
    return vertices, np.arange(len(vertices)).reshape(-1, 3)


def quads(corners: ArrayLike) -> Solid:
    """Loose quadrilaterals, (F, 4, 3), each with its corners in order."""
    return sheets(np.reshape(corners, (-1, 4, 3))[:, [0, 1, 2, 0, 2, 3]])


def band(edge: np.ndarray, other_edge: np.ndarray) -> Solid:
    """The surface between two lines of (n, 3) points."""
    return quads(np.stack([edge[:-1], edge[1:], other_edge[1:], other_edge[:-1]], 1))
