"""Hands NumPy data to the kernels: what is in view, its shadows, and the picture."""

import atexit
import shutil
from dataclasses import dataclass
from functools import cache
from itertools import product
from tempfile import mkdtemp
from typing import Any

import cv2
import numpy as np
import warp as wp

from uavlit.simulation.assets import textures
from uavlit.simulation.backends.embedded import raster, shading
from uavlit.simulation.backends.embedded.world import World
from uavlit.simulation.geometry import Camera, Pose, field_of_view, rotation

TILE_PX = 48  # its samples stay in a core's own cache
SHADOW_TEXELS_PER_PX, MOST_SHADOW_TEXELS = 1.4, 2048
SHADOW_REACH_M, SHADOW_HEIGHT_M = 120, 8  # of a view to the horizon; and of the roofs that shadows are sure to fall on
OCCLUSION_BLUR_M = 0.35
_DOWN = np.array([0, 0, 1.0])


@dataclass(frozen=True, eq=False)
class Picture:
    rgba: np.ndarray  # (H, W, 4) bytes. The colours are multiplied by the opacity
    mask: np.ndarray  # (H, W): n where the world's n-th solid is seen, counting from 1; else 0
    hidden: np.ndarray  # the share of each solid that others hide


def start_warp() -> None:
    """It keeps compiled kernels in the user's cache folder. If that cannot be written, they are compiled each time."""
    try:
        wp.init()
    except OSError:
        wp.config.kernel_cache_dir = mkdtemp(prefix="uavlit-kernels-")
        atexit.register(shutil.rmtree, wp.config.kernel_cache_dir, ignore_errors=True)
        wp.init()


def render(world: World, camera: Camera, air: dict, tiles: np.ndarray | None = None, shadows: bool = True) -> Picture:
    """With `tiles`, a (rows, columns) mask, only the actors and their shadows are drawn, and only there."""
    actors_only = tiles is not None
    per_pixel = 4 if actors_only else 3
    corners = TILE_PX * np.argwhere(~no_tiles(camera) if tiles is None else tiles)[:, ::-1]
    things = _things(world)
    rgba, mask = np.zeros((camera.height, camera.width, 4), np.uint8), np.zeros((camera.height, camera.width), np.int32)
    covered, seen = np.zeros((2, len(world)), np.int32)
    inputs = things, _view(world, camera), _lighting(world, things, camera, air, shadows), _array(corners, wp.vec2i)
    sampling = per_pixel, 1 / camera.focal_px, actors_only, _samples(TILE_PX * per_pixel)
    outputs = _shared(rgba, wp.vec4ub), _shared(mask, wp.int32), _shared(covered, wp.int32), _shared(seen, wp.int32)
    wp.launch(shading.draw_picture, 1, [*inputs, *sampling, *outputs], device="cpu")
    return Picture(rgba, mask, (1 - seen / np.maximum(covered, 1))[: world.solid_count])


def no_tiles(camera: Camera) -> np.ndarray:
    return np.zeros((-(-camera.height // TILE_PX), -(-camera.width // TILE_PX)), bool)


def _array(values: Any, dtype: Any) -> Any:
    return wp.array(values, dtype=dtype, device="cpu")


def _shared(values: np.ndarray, dtype: Any) -> Any:
    """A Warp view of the same memory."""
    return wp.array(values, dtype=dtype, device="cpu", copy=False)


def _struct(kind: Any, **fields: Any) -> Any:
    struct = kind()
    for name, value in fields.items():
        setattr(struct, name, value)
    return struct


def _things(world: World) -> Any:
    return _struct(
        raster.Things,
        vertices=_shared(world.vertices, wp.vec3),
        faces=_shared(world.faces, wp.vec3i),
        parts=_shared(world.parts, wp.uint8),
        spans=_array(world.spans, wp.vec3i),
        to_world=_array(world.matrices, wp.mat33),
        rotations=_array(world.rotations, wp.mat33),
        origins=_array(world.origins, wp.vec3),
        palettes=_array(world.palettes, wp.float32),
        actors=world.actor_count,
        solids=world.solid_count,
    )


def _view(world: World, camera: Camera, decals: bool = True) -> Any:
    scaled = (world.corners - camera.pose.position) @ camera.matrix.T  # (things, 8, 3): depth * (u, v, 1)
    depths, size = scaled[..., 2:], (camera.width, camera.height)
    is_outside = (scaled < 0).all(1).any(1) | (scaled[..., :2] > depths * size).all(1).any(1)
    pixels = scaled[..., :2] / np.maximum(depths, 1e-6)
    boxes = np.hstack([pixels.min(1), pixels.max(1)])
    boxes[(depths <= 0).any((1, 2))] = 0, 0, *size
    shown = np.flatnonzero(~is_outside)
    solids = shown[shown < world.solid_count]
    order = np.concatenate([shown[len(solids) :], solids]) if decals else solids
    return _struct(
        raster.View,
        eye=camera.pose.position,
        to_view=wp.mat33(camera.matrix),
        order=_array(order, wp.int32),
        boxes=_array(boxes[order], wp.vec4),
    )


def _samples(side: int) -> Any:
    kinds = {"nearness": wp.float32, "thing": wp.int32, "face": wp.int32, "last_drawn": wp.int32}
    buffers = {name: wp.empty(side * side, dtype=kind, device="cpu") for name, kind in kinds.items()}
    return _struct(raster.Samples, side=side, **buffers)


def _lighting(world: World, things: Any, camera: Camera, air: dict, shadows: bool) -> Any:
    side = int(min(SHADOW_TEXELS_PER_PX * max(camera.width, camera.height), MOST_SHADOW_TEXELS)) if shadows else 1
    in_view = _ground_in_view(camera)
    return _struct(
        shading.Lighting,
        air=_struct(shading.Atmosphere, **air),
        sun=_depth_map(world, things, in_view, -air["to_sun"], side, 0),
        overhead=_depth_map(world, things, in_view, _DOWN, max(side // 3, 1), OCCLUSION_BLUR_M),
        grain=_grain(),
        textures=_shared(textures.bank(), wp.vec3ub),
    )


def _ground_in_view(camera: Camera) -> np.ndarray:
    """Points round the part of the world whose shadows matter."""
    eye, points = camera.pose.position, []
    reach = max(SHADOW_REACH_M, -5 * eye[2])
    for u, v, height in product((0, camera.width), (0, camera.height), (0, SHADOW_HEIGHT_M)):
        ray = camera.ray(u, v)
        point = eye + ray * np.clip((-height - eye[2]) / max(ray[2], 1e-6), 0, reach)
        points.append([point[0], point[1], np.clip(point[2], -SHADOW_HEIGHT_M, 0)])
    return np.array(points)


def _depth_map(world: World, things: Any, points: np.ndarray, direction: np.ndarray, side: int, blur_m: float) -> Any:
    """Of a view in this direction, from so far away that its rays are as good as parallel. One texel shades nothing."""
    yaw, pitch = np.degrees([np.arctan2(direction[1], direction[0]), -np.arcsin(direction[2])])
    attitude = rotation(yaw, pitch)
    offsets = points @ attitude
    extent = np.ptp(offsets[:, 1:], axis=0).max() + 2
    distance, centre = 20 * extent + 200, attitude @ (offsets.min(0) + offsets.max(0)) / 2
    texel_m = extent / side
    camera = Camera(Pose.facing(centre, distance, attitude), side, side, field_of_view(side, distance / texel_m))
    samples, covered = _samples(side), wp.zeros(len(world), dtype=wp.int32, device="cpu")
    if side > 1:
        wp.launch(raster.draw_nearness, 1, [things, _view(world, camera, False), samples, covered], device="cpu")
    depths = 1 / np.maximum(np.nan_to_num(samples.nearness.numpy()), 1e-9).reshape(side, side)
    if blur_m and side > 1:
        depths = cv2.GaussianBlur(depths, (0, 0), min(blur_m / texel_m, 12))
    seen = {"eye": camera.pose.position, "to_view": wp.mat33(camera.matrix), "texel_m": texel_m}
    return _struct(shading.DepthMap, depths=_array(depths, wp.float32), **seen)


@cache
def _grain() -> Any:
    return _array(textures.fractal_noise(np.random.default_rng(0), shading.GRAIN_SIDE, 1.35), wp.float32)
