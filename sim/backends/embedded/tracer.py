"""Hands NumPy data to the kernels, and chooses which pixels deserve how many rays."""

import atexit
import shutil
from functools import cache
from tempfile import mkdtemp
from typing import Any

import cv2
import numpy as np
import warp as wp

from uavlit.simulation.assets.shapes import Model
from uavlit.simulation.backends.embedded import kernels
from uavlit.simulation.backends.embedded.site import TEXELS_PER_M, Site
from uavlit.simulation.geometry import Camera
from uavlit.simulation.shots import Actor

EDGE_CONTRAST = 20  # grey levels between neighbouring pixels at which scenery is anti-aliased
STRIP_ROWS = 128  # a plate is traced in strips, so its list of pixels stays small


def start_warp() -> None:
    """It keeps compiled kernels in the user's cache folder. If that cannot be written, they are compiled each time."""
    try:
        wp.init()
    except OSError:
        wp.config.kernel_cache_dir = mkdtemp(prefix="uavlit-kernels-")
        atexit.register(shutil.rmtree, wp.config.kernel_cache_dir, ignore_errors=True)
        wp.init()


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


@cache
def _mesh(model: Model) -> Any:
    return wp.Mesh(_array(model.vertices, wp.vec3), _array(model.faces.ravel(), wp.int32))


@cache
def _grain() -> Any:
    """Noise whose amplitude falls with frequency, as that of natural surfaces does."""
    side = kernels.GRAIN_SIDE
    frequency = np.hypot(np.fft.fftfreq(side)[:, None], np.fft.rfftfreq(side))
    spectrum = np.fft.rfft2(np.random.default_rng(0).normal(size=(side, side)))
    noise = np.fft.irfft2(spectrum / (frequency + 0.004) ** 1.25)
    return _array((noise - noise.mean()) / noise.std(), wp.float32)


class Group:
    """Actors made ready for tracing. It owns the hierarchy that its struct only points at."""

    def __init__(self, actors: list[Actor], thermal: bool) -> None:
        self.struct = _struct(kernels.Group, count=0)
        if not actors:
            return
        corners = np.stack([actor.to_world(actor.model.corners) for actor in actors])
        self._bvh = wp.Bvh(_array(corners.min(1), wp.vec3), _array(corners.max(1), wp.vec3))
        models = list(dict.fromkeys(actor.model for actor in actors))
        starts = dict(zip(models, np.cumsum([0] + [len(m.parts) for m in models]), strict=False))
        palettes = np.stack([actor.palette for actor in actors])
        self.struct = _struct(
            kernels.Group,
            count=len(actors),
            bvh=self._bvh.id,
            meshes=_array([_mesh(actor.model).id for actor in actors], wp.uint64),
            origins=_array(np.stack([actor.pose.position for actor in actors]), wp.vec3),
            to_model=_array(np.linalg.inv(np.stack([actor.matrix for actor in actors])), wp.mat33),
            first_face=_array([starts[actor.model] for actor in actors], wp.int32),
            parts=_array(np.concatenate([model.parts for model in models]), wp.uint8),
            colours=_array(
                palettes[..., [3, 3, 3, 4]] * (1, 1, 1, 0.4) if thermal else palettes[..., [0, 1, 2, 4]],
                wp.vec4,
            ),
        )


class Scenery(Group):
    def __init__(self, site: Site) -> None:
        super().__init__(site.things, site.thermal)
        self.ground = _struct(
            kernels.Ground,
            texels=_shared(site.ground, wp.vec3ub),
            texels_per_m=TEXELS_PER_M,
            roughness=site.roughness,
            mean=site.ground[::16, ::16].mean((0, 1)) / 255,
        )


def _launch(kernel: Any, grids: np.ndarray, camera: Camera, air: dict, *arguments: Any) -> None:
    """Run `kernel` with n x n rays on each pixel where `grids` (H, W) holds n > 0."""
    to_ray = wp.mat33(np.linalg.inv(camera.matrix))
    view = _struct(kernels.View, eye=camera.pose.position, to_ray=to_ray, focal=camera.focal_px)
    constants = [view, _struct(kernels.Atmosphere, **air), *arguments]
    for top in range(0, camera.height, STRIP_ROWS):
        strip = grids[top : top + STRIP_ROWS]
        rows, columns = np.divmod(np.flatnonzero(strip > 0), camera.width)
        if len(rows):
            pixels = np.stack([rows + top, columns, strip[rows, columns]], 1, dtype=np.int32)
            wp.launch(kernel, len(rows), [_shared(pixels, wp.vec3i), *constants], device="cpu")


def trace_scenery(camera: Camera, air: dict, scenery: Scenery) -> np.ndarray:
    """(H, W, 3) bytes: one ray a pixel, then four on edges, so they are as smooth as a target's."""
    image = np.zeros((camera.height, camera.width, 3), np.uint8)
    arguments = scenery.struct, scenery.ground, _grain(), _shared(image, wp.vec3ub)
    _launch(kernels.draw_scenery, np.ones(image.shape[:2], np.uint8), camera, air, *arguments)
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    contrast = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, np.ones((2, 2), np.uint8))
    _launch(kernels.draw_scenery, (contrast > EDGE_CONTRAST) * np.uint8(2), camera, air, *arguments)
    return image


def trace_actors(
    camera: Camera, air: dict, scenery: Group, actors: Group, targets: int, grids: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The layer (H, W, 4) and mask (H, W) of `kernels.draw_actors`, and the share of each target that scenery hides."""
    samples = np.zeros((actors.struct.count + 1, 2), np.int32)
    layer, mask = np.zeros((*grids.shape, 4), np.float32), np.zeros(grids.shape, np.int32)
    outputs = _shared(layer, wp.vec4), _shared(mask, wp.int32), _shared(samples, wp.int32)
    inputs = scenery.struct, actors.struct, targets, _grain()
    _launch(kernels.draw_actors, grids, camera, air, *inputs, *outputs)
    return layer, mask, 1 - samples[:targets, 1] / np.maximum(samples[:targets, 0], 1)
