"""Many targets to a frame, among look-alikes, over built-in scenes or the user's photographs."""

from abc import abstractmethod
from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from uavlit.boxes import centres, pairwise_iou
from uavlit.simulation.backgrounds import Background
from uavlit.simulation.config import ScatterConfig
from uavlit.simulation.geometry import Camera
from uavlit.simulation.scenarios.base import Scenario, on_beat
from uavlit.simulation.shots import Actor, Shot

CELL_PX = 8
UNIT_AREA = 640 * 512  # that the configured counts are for
MAX_SIZE_SHARE = 0.25  # of the frame's shorter side


class Canvas:
    """The frame that a shot is composed in. A photograph also says where things fit and how they are lit."""

    def __init__(self, width: int, height: int, photo: Background | None = None, label: int = 0) -> None:
        self.photo = photo
        self.objects = photo.objects(label) if photo else np.zeros((0, 4))
        if photo:
            image = photo.read()
            height, width = image.shape[:2]
            grid = max(width // CELL_PX, 1), max(height // CELL_PX, 1)
            self._cells = cv2.resize(image, grid, interpolation=cv2.INTER_AREA).astype(np.float32) / 255
            self._light = cv2.GaussianBlur(self._cells, (0, 0), 6)
        self.width, self.height = width, height

    def _cell(self, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rows, columns = self._cells.shape[:2]
        index = np.clip(pixels / (self.width, self.height), 0, 0.9999) * (columns, rows)
        return index[..., 1].astype(int), index[..., 0].astype(int)

    def spots(self, rng: Generator, count: int, anywhere: float) -> np.ndarray:
        """(count, 2) pixels. In a photograph, all but the share `anywhere` look like where its real objects are."""
        pixels = rng.uniform(0, (self.width, self.height), (40 * count + 1, 2))
        chances = np.ones(len(pixels))
        if self.photo:
            surroundings = cv2.medianBlur(self._cells, 5)
            busy = cv2.blur(abs(self._cells - surroundings).sum(2), (3, 3))
            chances = np.exp(-busy[self._cell(pixels)] / 0.12)
            if len(self.objects):
                known = surroundings[self._cell(centres(self.objects[:50]))]
                unlike = np.linalg.norm(surroundings[self._cell(pixels)][:, None] - known, axis=2).min(1)
                chances *= np.exp(-unlike / 0.05)
        chances = (1 - anywhere) * chances / chances.sum() + anywhere / len(pixels)
        return rng.choice(pixels, count, replace=False, p=chances)

    def blend_in(self, actors: list[Actor], camera: Camera, rng: Generator) -> list[Actor]:
        """Lit like the photograph round them, and without those that would cover one of its labels."""
        if not self.photo:
            return actors
        blended = []
        for actor in actors:
            box = camera.project_box(actor.to_world(actor.model.corners))
            if not np.isfinite(box).all() or pairwise_iou(box[None], self.photo.boxes).any():
                continue
            around = self._light[self._cell(centres(box))] + 0.01
            exposure = np.clip(around.mean() / 0.42, 0.15, 1.1) ** 0.7 * (around / around.mean()) ** 0.3
            palette = actor.palette.copy()
            palette[:, :3] += rng.uniform(0, 0.25) * (around - palette[:, :3] * exposure) / exposure  # haze
            palette[:, :3] *= exposure
            blended.append(replace(actor, palette=palette))
        return blended

    def level(self, pixel: np.ndarray) -> float:
        """How bright the backdrop is there, from 0 to 1. Built-in ground is taken as typical."""
        return float(self._cells[self._cell(pixel)].mean()) if self.photo else 0.47


class Scatter(Scenario):
    clip_length = sequence_length = 8

    @property
    @abstractmethod
    def settings(self) -> ScatterConfig: ...

    @abstractmethod
    def compose(self, canvas: Canvas, sequence: int, rng: Generator) -> Shot:
        """The shot as it would be on a built-in stage."""

    def shot(self, index: int) -> Shot:
        config, backgrounds, rng = self.config, self.style.backgrounds, self.rng("shot", index)
        photo = None
        if backgrounds and not on_beat(index, 1 - config.background_share):
            turn = index - int(index * (1 - config.background_share) + 1e-9)
            photo = backgrounds[self.rng("order").permutation(len(backgrounds))[turn % len(backgrounds)]]
        canvas = Canvas(config.width, config.height, photo, self.style.label)
        sequence = index // self.sequence_length
        shot = self.compose(canvas, sequence, rng)
        if not photo:
            return replace(shot, metadata=shot.metadata | {"sequence": f"site{sequence}"})
        targets, distractors = (canvas.blend_in(group, shot.camera, rng) for group in (shot.targets, shot.distractors))
        return Shot(shot.camera, photo, shot.light, targets, distractors)

    def count(self, span: tuple[float, float], canvas: Canvas, rng: Generator) -> int:
        """Rounded at random, so that small frames have the same density."""
        return int(rng.uniform(*span) * canvas.width * canvas.height / UNIT_AREA + rng.random())

    def size(self, canvas: Canvas, rng: Generator) -> float:
        """A target's size in pixels."""
        if len(self.style.sizes_px):
            size = rng.choice(self.style.sizes_px) * np.exp(rng.normal(0, self.settings.size_jitter))
        else:
            size = np.exp(rng.uniform(*np.log(self.settings.size_px)))
        return float(np.clip(size, 3, MAX_SIZE_SHARE * min(canvas.width, canvas.height)))
