"""Draws a shot: a backdrop (traced, warped from a plate, or a photograph), and the actors over it."""

from dataclasses import replace
from functools import lru_cache

import cv2
import numpy as np
from scipy.ndimage import find_objects

from uavlit.simulation.backends.embedded.scenes import SCENES
from uavlit.simulation.backends.embedded.site import Site
from uavlit.simulation.backends.embedded.tracer import Group, Scenery, start_warp, trace_actors, trace_scenery
from uavlit.simulation.backends.embedded.weather import add_precipitation, atmosphere
from uavlit.simulation.geometry import Camera, box_size
from uavlit.simulation.shots import Actor, Capture, Light, Shot, Stage

PLATE_SOFTNESS_PX = 0.45  # the blur that bilinear warping gives a plate, which actors must share
PHOTO_SOFTNESS_PX = (0.4, 0.85)  # a photograph has already been through a lens
THERMAL_SOFTNESS_PX = (0.6, 1.1)  # and a thermal lens is softer
MAX_HIDDEN = 0.65  # the share of a target that scenery may cover
MIN_CONTRAST = 8  # grey levels
MARGIN_PX = 4  # room round an actor for that blur


class EmbeddedBackend:
    def __init__(self, thermal: bool = False) -> None:
        start_warp()
        self.thermal = thermal
        # Frames come clip by clip, so the last of each is all that is worth keeping.
        self._scenery = lru_cache(1)(self._lay_out)
        self._plate = lru_cache(1)(self._trace_stage)

    def capture(self, shot: Shot) -> Capture:
        camera, setting = shot.camera, shot.setting
        rng = np.random.default_rng(camera.matrix.view(np.uint32).ravel())  # differs shot by shot
        if not isinstance(setting, Stage):
            air = atmosphere(shot.light, self.thermal, rng) | {"visibility": 1e9}
            softness = rng.uniform(*THERMAL_SOFTNESS_PX if self.thermal else PHOTO_SOFTNESS_PX)
            return self._add_actors(shot, setting.read(), air, Group([], self.thermal), softness)

        if shot.plate is None:
            backdrop, softness = self._trace_stage(setting, shot.light, camera), 0.0
        else:
            plate = self._plate(setting, shot.light, shot.plate)
            backdrop, softness = _warp(plate, shot.plate, camera), PLATE_SOFTNESS_PX
        air = self._air(setting, shot.light)
        drawn = self._add_actors(shot, backdrop, air, self._scenery(setting), softness)
        image = add_precipitation(drawn.image, shot.light.weather, rng)
        if self.thermal:
            image = cv2.GaussianBlur(image, (0, 0), rng.uniform(*THERMAL_SOFTNESS_PX))
        return replace(drawn, image=image)

    def close(self) -> None:
        self._scenery.cache_clear()
        self._plate.cache_clear()

    def _lay_out(self, stage: Stage) -> Scenery:
        site = Site(stage, self.thermal)
        SCENES[stage.scene](site)
        return Scenery(site)

    def _air(self, stage: Stage, light: Light) -> dict:
        return atmosphere(light, self.thermal, np.random.default_rng(stage.seed))

    def _trace_stage(self, stage: Stage, light: Light, camera: Camera) -> np.ndarray:
        return trace_scenery(camera, self._air(stage, light), self._scenery(stage))

    def _add_actors(self, shot: Shot, image: np.ndarray, air: dict, scenery: Group, softness: float) -> Capture:
        actors = shot.targets + shot.distractors
        grids = np.zeros(image.shape[:2], np.uint8)
        for actor in actors:
            # A plate holds no shadows of actors: theirs would fall far from the drones that cast them.
            _ask_for_rays(grids, actor, shot.camera, None if shot.plate else shot.light.to_sun)
        group = Group(actors, self.thermal)
        layer, mask, hidden = trace_actors(shot.camera, air, scenery, group, len(shot.targets), grids)
        backdrop = image.copy()
        outlines, _ = cv2.findContours(grids, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        for x, y, width, height in map(cv2.boundingRect, outlines):
            window = np.s_[y : y + height, x : x + width]
            patch = cv2.GaussianBlur(layer[window], (0, 0), softness) if softness else layer[window]
            blended = image[window] * (1 - patch[..., 3:]) + 255 * patch[..., :3]
            image[window] = np.clip(blended + 0.5, 0, 255)
            layer[window] = 0  # windows may overlap, and nothing is to be drawn twice
        return Capture(
            image, mask, shot.camera, (hidden > MAX_HIDDEN) | _camouflaged(image, backdrop, mask, len(hidden))
        )


def _ask_for_rays(grids: np.ndarray, actor: Actor, camera: Camera, to_sun: np.ndarray | None) -> None:
    """Raise `grids` over the actor and its shadow. The smaller it is, the more rays a pixel gets."""
    corners = actor.to_world(actor.model.corners)
    size = box_size(camera.project_box(corners))
    regions = [(corners, 4 if size < 14 else 3 if size < 48 else 2)]
    if to_sun is not None and to_sun[2] < 0:
        regions.append((corners - corners[:, 2:] / to_sun[2] * to_sun, 2 if size < 48 else 1))
    for points, grid in regions:
        box = camera.project_box(points) + np.array([-1, -1, 1, 1]) * MARGIN_PX
        if np.isfinite(box).all():
            left, top, right, bottom = np.clip(box, 0, max(grids.shape)).astype(int)
            window = grids[top:bottom, left:right]
            np.maximum(window, grid, out=window)


def _camouflaged(image: np.ndarray, backdrop: np.ndarray, mask: np.ndarray, targets: int) -> np.ndarray:
    """Whether each target changes the picture by too little to be told from the texture behind it."""
    faint = np.zeros(targets, bool)
    for index, window in enumerate(find_objects(mask, targets)):
        if window is not None:
            change = cv2.absdiff(image[window], backdrop[window]).max(2)[mask[window] == index + 1]
            faint[index] = np.percentile(change, 90) < MIN_CONTRAST + backdrop[window].std((0, 1)).mean()
    return faint


def _warp(plate: np.ndarray, source: Camera, camera: Camera) -> np.ndarray:
    """Two cameras at one spot see the same picture, up to a homography."""
    centred = np.array([[1, 0, 0.5], [0, 1, 0.5], [0, 0, 1]])  # OpenCV counts from pixel centres
    homography = np.linalg.inv(centred) @ source.matrix @ np.linalg.inv(camera.matrix) @ centred
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    size = camera.width, camera.height
    return cv2.warpPerspective(plate, homography, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
