"""Shows how much of the budget is used, be that in steps or in time."""

import logging
import sys
from typing import Any

from lightning import Callback, Trainer
from tqdm import tqdm

log = logging.getLogger(__name__)

_SHOWN = {"loss": ("train/loss", ".3f"), "images/s": ("train/images_per_second", ".0f"), "AP50": ("val/ap50", ".3f")}


class Progress(Callback):
    """A bar on a terminal. Into a log file it writes a line for each tenth."""

    def on_train_start(self, trainer: Trainer, pl_module: Any) -> None:
        self._tenths = int(10 * pl_module.progress)
        self._figures: dict[str, str] = {}
        self._bar = tqdm(
            total=1.0,
            initial=pl_module.progress,
            bar_format="{percentage:3.0f}% {bar:20} {elapsed}<{remaining}{postfix}",
            disable=not (trainer.is_global_zero and sys.stderr.isatty()),
            mininterval=0.5,
            smoothing=0.02,
        )

    def on_train_batch_end(self, trainer: Trainer, pl_module: Any, *batch: Any) -> None:
        logged, progress = trainer.callback_metrics, pl_module.progress
        is_new_tenth = int(10 * progress) > self._tenths
        if is_new_tenth or logged.get("step") == trainer.global_step:
            self._figures = {"step": str(trainer.global_step)}
            self._figures |= {name: format(logged[key], form) for name, (key, form) in _SHOWN.items() if key in logged}
            self._bar.set_postfix(self._figures, refresh=False)
        self._bar.update(progress - self._bar.n)
        if is_new_tenth and self._bar.disable and trainer.is_global_zero:
            log.info("%3.0f%%  %s", 100 * progress, ", ".join(map("=".join, self._figures.items())))
        self._tenths = int(10 * progress)

    def on_train_end(self, trainer: Trainer, pl_module: Any) -> None:
        self._bar.close()

    def on_exception(self, trainer: Trainer, pl_module: Any, exception: BaseException) -> None:
        if hasattr(self, "_bar"):
            self._bar.close()
