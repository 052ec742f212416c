"""Draws a shot: whole, or only its actors, over a photograph or over a plate that many shots share."""

from functools import lru_cache

import cv2
import numpy as np
from scipy.ndimage import find_objects

from uavlit.simulation.assets.paints import Paint
from uavlit.simulation.backends.embedded.renderer import TILE_PX, Picture, no_tiles, render, start_warp
from uavlit.simulation.backends.embedded.scenes import SCENES
from uavlit.simulation.backends.embedded.site import Site
from uavlit.simulation.backends.embedded.weather import add_precipitation, atmosphere
from uavlit.simulation.backends.embedded.world import World, scenery
from uavlit.simulation.geometry import Camera
from uavlit.simulation.shots import Actor, Capture, Light, Shot, Stage

PLATE_SOFTNESS_PX = 0.45  # the blur that bilinear warping gives a plate, which actors must share
PHOTO_SOFTNESS_PX = (0.4, 0.85)  # a photograph has already been through a lens
THERMAL_SOFTNESS_PX = (0.5, 1.1)  # and a thermal lens is softer
MAX_HIDDEN = 0.7  # the share of a target that other things may cover
MIN_CONTRAST, BUSY_FACTOR = 7, 1.5  # grey levels on a plain backdrop; and what a busy one adds, by its own contrast
MARGIN_PX = 8  # room round an actor for that blur, and for the dimness under it


class EmbeddedBackend:
    def __init__(self, thermal: bool = False) -> None:
        start_warp()
        self.thermal = thermal
        # Frames come clip by clip, so the last of each is all that is worth keeping.
        self._scenery = lru_cache(1)(self._lay_out)
        self._plate = lru_cache(1)(self._draw_plate)

    def capture(self, shot: Shot) -> Capture:
        rng = np.random.default_rng(shot.camera.matrix.view(np.uint32).ravel())  # differs shot by shot
        actors = shot.targets + shot.distractors
        if isinstance(shot.setting, Stage):
            solids, world = self._scenery(shot.setting)
            image, picture = self._on_stage(shot, shot.setting, world.with_actors(actors, self.thermal), rng)
        else:
            solids, world = [], scenery([], [], Paint(0, 0, 0, 0), self.thermal)
            image, picture = self._on_photo(shot, shot.setting.read(), world.with_actors(actors, self.thermal), rng)
        everything = actors + ([] if shot.plate else solids)
        obscure = picture.hidden[: len(everything)] > MAX_HIDDEN
        for index, window in enumerate(find_objects(picture.mask, len(everything)) if everything else []):
            if window and (index < len(shot.targets) or everything[index].model.kind):
                obscure[index] |= _is_faint(image, picture.mask, index + 1, window)
        return Capture(image, picture.mask, shot.camera, obscure, everything[len(shot.targets) :])

    def close(self) -> None:
        self._scenery.cache_clear()
        self._plate.cache_clear()

    def _on_stage(self, shot: Shot, stage: Stage, world: World, rng: np.random.Generator) -> tuple[np.ndarray, Picture]:
        if shot.plate is None:
            picture = render(world, shot.camera, self._air(stage, shot.light))
            image = cv2.cvtColor(picture.rgba, cv2.COLOR_RGBA2RGB)
        else:  # a plate holds no shadows of actors: theirs would fall far from the drones that cast them
            tiles = _tiles_of_actors(world, shot.camera, None)
            picture = render(world, shot.camera, self._air(stage, shot.light), tiles, shadows=False)
            backdrop = _warp(self._plate(stage, shot.light, shot.plate), shot.plate, shot.camera)
            image = _laid_over(backdrop, picture.rgba, tiles, PLATE_SOFTNESS_PX)
        if self.thermal:
            return cv2.GaussianBlur(image, (0, 0), rng.uniform(*THERMAL_SOFTNESS_PX)), picture
        return add_precipitation(image, shot.light.weather, rng), picture

    def _on_photo(
        self, shot: Shot, photo: np.ndarray, world: World, rng: np.random.Generator
    ) -> tuple[np.ndarray, Picture]:
        air = atmosphere(shot.light, self.thermal, rng) | {"visibility": 1e9, "patchiness": 0}
        tiles = _tiles_of_actors(world, shot.camera, shot.light.to_sun)
        picture = render(world, shot.camera, air, tiles)
        softness = rng.uniform(*THERMAL_SOFTNESS_PX if self.thermal else PHOTO_SOFTNESS_PX)
        return _laid_over(photo, picture.rgba, tiles, softness), picture

    def _lay_out(self, stage: Stage) -> tuple[list[Actor], World]:
        site = Site(stage)
        SCENES[stage.scene](site)
        solids = sorted(site.solids, key=lambda solid: solid.model.kind is None)  # the first have the edges of a mask
        return solids, scenery(solids, site.decals, site.ground, self.thermal)

    def _air(self, stage: Stage, light: Light) -> dict:
        return atmosphere(light, self.thermal, np.random.default_rng([stage.seed, int(10 * abs(light.sun_deg))]))

    def _draw_plate(self, stage: Stage, light: Light, camera: Camera) -> np.ndarray:
        return cv2.cvtColor(render(self._scenery(stage)[1], camera, self._air(stage, light)).rgba, cv2.COLOR_RGBA2RGB)


def _tiles_of_actors(world: World, camera: Camera, to_sun: np.ndarray | None) -> np.ndarray:
    """Those that an actor or its shadow may touch."""
    tiles, regions = no_tiles(camera), world.corners[: world.actor_count]
    if to_sun is not None and to_sun[2] < 0:
        regions = np.concatenate([regions, regions - regions[..., 2:] / to_sun[2] * to_sun])
    for corners in regions:
        box = camera.project_box(corners) + np.array([-1, -1, 1, 1]) * MARGIN_PX
        if np.isfinite(box).all():
            left, top, right, bottom = np.clip(box // TILE_PX + (0, 0, 1, 1), 0, max(tiles.shape)).astype(int)
            tiles[top:bottom, left:right] = True
    return tiles


def _laid_over(backdrop: np.ndarray, rgba: np.ndarray, tiles: np.ndarray, softness: float) -> np.ndarray:
    outlines, _ = cv2.findContours(tiles.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    for x, y, width, height in TILE_PX * np.array([cv2.boundingRect(outline) for outline in outlines], int):
        window = np.s_[y : y + height, x : x + width]
        layer = cv2.GaussianBlur(rgba[window], (0, 0), softness)
        kept = cv2.multiply(backdrop[window], cv2.merge([255 - layer[..., 3]] * 3), scale=1 / 255)
        backdrop[window] = cv2.add(kept, cv2.cvtColor(layer, cv2.COLOR_RGBA2RGB))
        rgba[window] = 0  # windows may overlap, and nothing is to be drawn twice
    return backdrop


def _is_faint(image: np.ndarray, mask: np.ndarray, number: int, window: tuple[slice, ...]) -> bool:
    """Whether even the clearest tenth of a target cannot be told from what lies round it."""
    wider = tuple(slice(max(span.start - 2, 0), span.stop + 2) for span in window)
    pixels, is_target = image[wider], mask[wider] == number
    if is_target.all():
        return False
    contrast = abs(pixels - np.median(pixels[~is_target], axis=0)).max(2)
    enough = MIN_CONTRAST + BUSY_FACTOR * np.median(contrast[~is_target])
    return bool((contrast[is_target] >= enough).mean() < 0.1)


def _warp(plate: np.ndarray, source: Camera, camera: Camera) -> np.ndarray:
    """Two cameras at one spot see the same picture, up to a homography."""
    centred = np.array([[1, 0, 0.5], [0, 1, 0.5], [0, 0, 1]])  # OpenCV counts from pixel centres
    homography = np.linalg.inv(centred) @ source.matrix @ np.linalg.inv(camera.matrix) @ centred
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    size = camera.width, camera.height
    return cv2.warpPerspective(plate, homography, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
