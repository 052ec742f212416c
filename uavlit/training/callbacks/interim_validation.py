"""Decides when Lightning validates, by the share of the budget that is used, and how much time that may take."""

import math
import time
from typing import Any

from lightning import Callback, Trainer

_POINTS = 4  # in a run
# Shares of a time budget: what one validation is sized for, and what all together may never pass.
_EACH_MAY_TAKE, _ALL_MAY_TAKE = 0.01, 0.1


def points_passed(progress: float) -> int:
    return int(progress * (_POINTS + 1) + 1e-9)


class InterimValidation(Callback):
    """For a Trainer with `val_check_interval=1` and `check_val_every_n_epoch=None`, which offers after every step.

    By default it validates four times in a run, and not at the end. Under a time budget, each validation has as many
    frames as the first had time for.
    """

    def __init__(
        self, every_steps: int | None = None, every_epochs: int | None = None, frames: int | None = None
    ) -> None:
        self._every_steps, self._every_epochs = every_steps, every_epochs
        self._most_frames = math.inf if frames is None else frames
        self._frames_in_time: int | None = None
        self._points_passed = 0
        self._seconds_spent = self._last_took = self._started = 0.0

    def on_fit_start(self, trainer: Trainer, pl_module: Any) -> None:
        trainer.limit_val_batches = 0

    def on_train_batch_end(self, trainer: Trainer, pl_module: Any, *batch: Any) -> None:
        interval = self._every_steps or (self._every_epochs or 0) * pl_module.budget.steps_per_epoch
        passed = trainer.global_step // interval if interval else points_passed(pl_module.progress)
        is_due = passed > self._points_passed and pl_module.progress < 1 and self._most_frames > 0
        self._points_passed = max(passed, self._points_passed)
        trainer.limit_val_batches = 1.0 if is_due and self._is_affordable(trainer, pl_module) else 0

    def _is_affordable(self, trainer: Trainer, module: Any) -> bool:
        data = trainer.datamodule  # type: ignore[attr-defined]
        sizes = data.mixture.val.sizes
        if not len(sizes):
            return False
        # Before the first validation: a frame takes no longer to search than its pixels take to train on.
        trained_pixels = module.tally.batches * data.config.batch_size * data.config.image_size**2
        largest = sizes[sizes.prod(1).argmax()]
        one_frame = module.tally.seconds * largest.prod() * module.card.scale(largest) ** 2 / trained_pixels
        expected = 1.5 * self._last_took if self._last_took else one_frame
        return self._seconds_spent + expected <= _ALL_MAY_TAKE * module.budget.seconds

    def on_validation_start(self, trainer: Trainer, pl_module: Any) -> None:
        loader: Any = trainer.val_dataloaders
        loader.most_frames = self._frames_in_time or self._most_frames
        loader.most_seconds = math.inf if self._frames_in_time else _EACH_MAY_TAKE * pl_module.budget.seconds
        self._started = time.monotonic()

    def on_validation_end(self, trainer: Trainer, pl_module: Any) -> None:
        self._frames_in_time = self._frames_in_time or len(pl_module.latest_scores["frames"])
        self._last_took = trainer.strategy.broadcast(time.monotonic() - self._started)
        self._seconds_spent += self._last_took

    def state_dict(self) -> dict[str, Any]:
        return {"passed": self._points_passed, "spent": self._seconds_spent, "frames": self._frames_in_time}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._points_passed, self._seconds_spent = state_dict["passed"], state_dict["spent"]
        self._frames_in_time = state_dict["frames"]
