"""Placed models as the flat arrays that the kernels read."""

from dataclasses import dataclass, fields, replace

import numpy as np

from uavlit.simulation.assets.paints import HEAT, Paint, palette
from uavlit.simulation.shots import Actor

THERMAL_MOTTLING = 0.45  # heat spreads, so a surface is more even than it looks
_MOTTLING, _GLOSS = map(Paint._fields.index, ("mottling", "gloss"))


@dataclass(frozen=True, eq=False)
class World:
    """Its things are the actors, then the scenery's solids, then its decals. See raster.Things."""

    vertices: np.ndarray
    faces: np.ndarray
    parts: np.ndarray
    spans: np.ndarray
    matrices: np.ndarray
    rotations: np.ndarray
    origins: np.ndarray
    corners: np.ndarray  # (things, 8, 3) of the box round each
    palettes: np.ndarray
    actor_count: int = 0
    solid_count: int = 0

    def __len__(self) -> int:
        return len(self.spans)

    def with_actors(self, actors: list[Actor], thermal: bool) -> "World":
        own = _packed(actors, thermal)
        shifted = replace(self, spans=self.spans + (len(own.vertices), len(own.faces), len(own.faces)))
        names = [field.name for field in fields(self) if field.type is np.ndarray]
        joined = {name: np.concatenate([getattr(own, name), getattr(shifted, name)]) for name in names}
        return World(**joined, actor_count=len(actors), solid_count=len(actors) + self.solid_count)


def scenery(solids: list[Actor], decals: list[Actor], ground: Paint, thermal: bool) -> World:
    world = _packed(solids + decals, thermal)
    palettes = np.concatenate([world.palettes, _as_seen(palette(ground)[None], thermal)])
    return replace(world, palettes=palettes, solid_count=len(solids))


def _packed(things: list[Actor], thermal: bool) -> World:
    def stacked(arrays: list[np.ndarray], *shape: int, dtype: type = np.float32) -> np.ndarray:
        return np.concatenate([np.zeros((0, *shape)), *arrays], dtype=dtype, casting="unsafe")

    models, spans, vertices, faces = list(dict.fromkeys(thing.model for thing in things)), {}, 0, 0
    for model in models:
        spans[model] = vertices, faces, faces + len(model.faces)
        vertices, faces = vertices + len(model.vertices), faces + len(model.faces)
    matrices = stacked([thing.matrix[None] for thing in things], 3, 3)
    origins = stacked([thing.pose.position[None] for thing in things], 3)
    return World(
        vertices=stacked([model.vertices for model in models], 3),
        faces=stacked([model.faces for model in models], 3, dtype=np.int32),
        parts=stacked([model.parts for model in models], dtype=np.uint8),
        spans=np.array([spans[thing.model] for thing in things], np.int32).reshape(-1, 3),
        matrices=matrices,
        rotations=stacked([thing.pose.rotation[None] for thing in things], 3, 3),
        origins=origins,
        corners=stacked([thing.model.corners[None] for thing in things], 8, 3) @ matrices.mT + origins[:, None],
        palettes=_as_seen(stacked([thing.palette[None] for thing in things], *palette((0, 0, 0, 0)).shape), thermal),
    )


def _as_seen(palettes: np.ndarray, thermal: bool) -> np.ndarray:
    if thermal:
        palettes[..., :3] = palettes[..., HEAT, None]
        palettes[..., _MOTTLING] *= THERMAL_MOTTLING
        palettes[..., _GLOSS] = 0
    return palettes
