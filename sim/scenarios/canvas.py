"""The frame that a shot is composed in."""

from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from uavlit.boxes import centres, pairwise_iou
from uavlit.simulation.backgrounds import Background
from uavlit.simulation.geometry import Camera
from uavlit.simulation.shots import Actor

CELL_PX = 8


class Canvas:
    """A photograph also says where things fit and how they are lit."""

    def __init__(self, width: int, height: int, photo: Background | None = None) -> None:
        self.photo = photo
        if photo:
            image = photo.read()
            height, width = image.shape[:2]
            grid = max(width // CELL_PX, 1), max(height // CELL_PX, 1)
            self._cells = cv2.resize(image, grid, interpolation=cv2.INTER_AREA).astype(np.float32) / 255
            self._light = cv2.GaussianBlur(self._cells, (0, 0), 6)
            self._surroundings = cv2.medianBlur(self._cells, 5)
        self.width, self.height = width, height

    def objects(self, label: int) -> np.ndarray:
        """The real ones."""
        return self.photo.objects(label) if self.photo else np.zeros((0, 4))

    def _cell(self, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rows, columns = self._cells.shape[:2]
        index = np.clip(pixels / (self.width, self.height), 0, 0.9999) * (columns, rows)
        return index[..., 1].astype(int), index[..., 0].astype(int)

    def spots(self, rng: Generator, count: int, anywhere: float) -> np.ndarray:
        """(count, 2) pixels. In a photograph, all but the share `anywhere` look like where its real objects are."""
        pixels = rng.uniform(0, (self.width, self.height), (20 * count + 1, 2))
        chances = np.ones(len(pixels))
        if self.photo:
            surroundings, objects = self._surroundings, self.photo.boxes[~self.photo.ignored]
            busy = cv2.blur(abs(self._cells - surroundings).sum(2), (3, 3))
            chances = np.exp(-busy[self._cell(pixels)] / 0.12)
            if len(objects):
                known = surroundings[self._cell(centres(objects[:50]))]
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
