"""Scores the averaged weights during training, and keeps the best."""

import math
import time
from typing import Any

import numpy as np
from lightning import Callback, Trainer

from uavlit.boxes import Detections
from uavlit.data.records import Records
from uavlit.evaluation.diagnosis import headline_scores, quick_scores
from uavlit.evaluation.metric import DetectionMetric
from uavlit.inference.labelled import detect_in
from uavlit.training.history import History
from uavlit.training.module import DetectorModule
from uavlit.training.saving import Saving

_INTERIM_POINTS = 4
# Shares of a time budget: what one interim validation is sized for, and what all together may never pass.
_EACH_MAY_TAKE, _ALL_MAY_TAKE = 0.01, 0.1


def detect_together(module: DetectorModule, records: Records, seconds: float = math.inf) -> dict[int, Detections]:
    """Every process works on its share until the time is up, and gets the detections of all, by frame."""
    trainer, deadline = module.trainer, time.monotonic() + seconds
    metric = DetectionMetric(records).to(trainer.strategy.root_device)
    metric.update([], [])  # a process may have no frame at all
    for frames, detections in detect_in(module.detector(), records, trainer.global_rank, trainer.world_size):
        metric.update(frames, detections)
        if time.monotonic() > deadline:
            break
    with metric.sync_context():
        return metric.detections()


class Validation(Callback):
    """Under a time budget, interim scores come from the frames that the first validation had time for."""

    def __init__(self, module: DetectorModule, records: Records, history: History, saving: Saving) -> None:
        self._module, self._records, self._history, self._saving = module, records, history, saving
        self.frames: list[int] | None = None
        self.best: dict[str, Any] | None = None
        self._points_passed = 0
        self._seconds_spent, self._last_took = 0.0, 0.0

    def on_train_batch_end(self, trainer: Trainer, pl_module: Any, outputs: Any, batch: Any, batch_idx: int) -> None:
        module, config = self._module, self._module.config.trainer
        interval = config.val_check_interval or (config.check_val_every_n_epoch or 0) * module.budget.steps_per_epoch
        passed = trainer.global_step // interval if interval else int(module.progress * (_INTERIM_POINTS + 1) + 1e-9)
        if passed > self._points_passed and module.progress < 1:
            self._points_passed = passed
            module.checked_losses()
            if config.limit_val_batches != 0 and self._affordable():
                self._validate()
            self._saving.save_last()

    def _affordable(self) -> bool:
        module, data = self._module, self._module.config.data
        if module.budget.seconds is None:
            return True
        # Before the first validation: a frame takes no longer to search than its pixels take to train on.
        seconds_per_pixel = module.seconds / (module.global_step * data.batch_size * data.image_size**2)
        largest = self._records.sizes[self._records.sizes.prod(1).argmax()]
        pixels = largest.prod() * module.card.scale(largest) ** 2
        expected = 1.5 * self._last_took or seconds_per_pixel * pixels
        return self._seconds_spent + expected <= _ALL_MAY_TAKE * module.budget.seconds

    def _validate(self) -> None:
        module, started = self._module, time.monotonic()
        frames, seconds = self.frames, math.inf
        if frames is None:
            batches = module.config.trainer.limit_val_batches
            frames = np.random.default_rng(0).permutation(len(self._records)).tolist()
            frames = frames[: batches * module.config.data.batch_size if batches else None]
            seconds = _EACH_MAY_TAKE * (module.budget.seconds or math.inf)
        found = detect_together(module, self._records.take(np.array(frames)), seconds)
        self.frames = [frames[place] for place in found]
        self._history.add(headline_scores(self.consider(list(found.values())), "val"))
        self._last_took = module.trainer.strategy.broadcast(time.monotonic() - started)
        self._seconds_spent += self._last_took

    def consider(self, detections: list[Detections]) -> dict[str, Any]:
        """Scores detections on `frames`, and saves the present weights as best.ckpt if none were better."""
        module = self._module
        records = self._records if self.frames is None else self._records.take(np.array(self.frames))
        scores = quick_scores(records, detections, module.config.eval)
        if self.best is None or _fitness(scores) >= _fitness(self.best):
            self.best = {"step": module.global_step} | {
                key: scores[key] for key in ("images", "ap50", "ap", "ap50_11pt")
            }
            module.card = module.card.with_threshold(scores["threshold"])
            self._saving.save_best()
        return scores

    def state_dict(self) -> dict[str, Any]:
        return {"frames": self.frames, "best": self.best, "passed": self._points_passed, "spent": self._seconds_spent}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.frames, self.best = state_dict["frames"], state_dict["best"]
        self._points_passed, self._seconds_spent = state_dict["passed"], state_dict["spent"]


def _fitness(scores: dict[str, Any]) -> float:
    return 0.1 * (scores["ap50"] or 0) + 0.9 * (scores["ap"] or 0)
