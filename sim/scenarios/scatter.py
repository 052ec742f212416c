"""Many targets to a frame, among look-alikes, over built-in scenes or the user's photographs."""

from abc import abstractmethod
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from uavlit.simulation.config import ScatterConfig
from uavlit.simulation.scenarios.base import Scenario, on_beat
from uavlit.simulation.scenarios.canvas import Canvas
from uavlit.simulation.shots import Actor, Shot

UNIT_AREA = 640 * 512  # that the configured counts are for
MOST_UNITS = 8  # a larger frame gets no more things, which would only take longer
MAX_SIZE_SHARE = 0.25  # of the frame's shorter side


class Scatter(Scenario):
    clip_length = sequence_length = 8

    @property
    @abstractmethod
    def settings(self) -> ScatterConfig: ...

    @abstractmethod
    def compose(self, canvas: Canvas, sequence: int, rng: Generator) -> Shot:
        """The shot as it would be on a built-in stage, with all its actors as targets."""

    def shot(self, index: int) -> Shot:
        config, backgrounds, rng = self.config, self.style.backgrounds, self.rng("shot", index)
        photo = None
        if backgrounds and not on_beat(index, 1 - config.background_share):
            turn = index - int(index * (1 - config.background_share) + 1e-9)
            photo = backgrounds[self.rng("order").permutation(len(backgrounds))[turn % len(backgrounds)]]
        canvas = Canvas(config.width, config.height, photo)
        sequence = index // self.sequence_length
        shot = self.compose(canvas, sequence, rng)
        actors = canvas.blend_in(shot.targets, shot.camera, rng)
        targets = [actor for actor in actors if self._has_class(actor)]
        distractors = [actor for actor in actors if not self._has_class(actor)]
        if photo:
            return Shot(shot.camera, photo, shot.light, targets, distractors)
        metadata = shot.metadata | {"sequence": f"site{sequence}"}
        return replace(shot, targets=targets, distractors=distractors, metadata=metadata)

    def _has_class(self, actor: Actor) -> bool:
        return actor.model.kind in self.style.labels or any(actor.model is model for model, _ in self.own_models)

    def count(self, span: tuple[float, float], canvas: Canvas, rng: Generator, room: float = 1) -> int:
        """Rounded at random, so that small frames have the same density."""
        units = min(canvas.width * canvas.height / UNIT_AREA, MOST_UNITS)
        return int(room * rng.uniform(*span) * units + rng.random())

    def size(self, label: int, canvas: Canvas, rng: Generator) -> float:
        """A target's size in pixels."""
        if label in self.style.sizes_px:
            size = rng.choice(self.style.sizes_px[label]) * np.exp(rng.normal(0, self.settings.size_jitter))
        else:
            size = np.exp(rng.uniform(*np.log(self.settings.size_px)))
        return float(np.clip(size, 3, MAX_SIZE_SHARE * min(canvas.width, canvas.height)))
