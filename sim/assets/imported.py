"""The user's own meshes, in any format that trimesh reads."""

from functools import cache
from pathlib import Path

import numpy as np
import trimesh
from scipy.cluster.vq import vq

from uavlit.errors import UserError
from uavlit.simulation.assets.paints import MAX_PARTS, paint, palette
from uavlit.simulation.assets.shapes import Model


@cache
def load_model(path: Path, size_m: float, up: str, kind: str | None = None) -> tuple[Model, np.ndarray]:
    """The mesh, resting on z = 0 with its longest side `size_m`, and a palette of its colours."""
    advice = "Point meshes[].path at an OBJ, GLB, PLY or STL file of triangles."
    try:
        mesh = trimesh.load_mesh(path)
    except Exception as error:  # every format's parser has errors of its own
        raise UserError(f"Cannot read the mesh {path}: {error}. {advice}") from error
    if not len(mesh.faces) or not mesh.area > 0:
        raise UserError(f"The mesh {path} has no surface. {advice}")

    vertices = np.array(mesh.vertices)[:, [2, 0, 1] if up == "y" else [0, 1, 2]]
    low, high = vertices.min(0), vertices.max(0)
    vertices = (vertices - [*(low + high)[:2] / 2, low[2]]) * size_m / (high - low).max()

    if isinstance(mesh.visual, trimesh.visual.TextureVisuals):
        mesh.visual = trimesh.visual.ColorVisuals(mesh, vertex_colors=mesh.visual.to_color().vertex_colors)
    colours = mesh.visual.face_colors[:, :3] / 255  # type: ignore[union-attr]
    tones, counts = np.unique(np.round(colours * 8) / 8, axis=0, return_counts=True)
    commonest = tones[np.argsort(-counts, kind="stable")[:MAX_PARTS]]
    model = Model(path.stem, vertices, np.array(mesh.faces), vq(colours, commonest)[0], kind)
    return model, palette(*(paint(colour, 0.9, mottling=0.02) for colour in commonest))
