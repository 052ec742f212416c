"""last.ckpt and best.ckpt.

ModelCheckpoint would save after any exception, even one in the middle of an update, and it forgets its best score
when its folder is moved.
"""

import logging
from pathlib import Path
from typing import Any

from lightning import Trainer
from lightning.pytorch.callbacks import Checkpoint
from lightning.pytorch.plugins.io import TorchCheckpointIO
from lightning.pytorch.utilities.exceptions import SIGTERMException

from uavlit.errors import TERMINATED
from uavlit.models.checkpoint import write_checkpoint
from uavlit.training.callbacks.interim_validation import points_passed
from uavlit.training.scoring import fitness

log = logging.getLogger(__name__)

LAST, BEST = "last.ckpt", "best.ckpt"


def best_entry(scores: dict[str, Any], step: int) -> dict[str, Any]:
    return {"step": step} | {key: scores[key] for key in ("images", "ap50", "ap", "ap50_11pt")}


class AtomicCheckpointIO(TorchCheckpointIO):
    """Lightning's own moves the file in from another file system, where a kill leaves half of it."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        write_checkpoint(checkpoint, Path(path))


class RunCheckpoints(Checkpoint):
    """Saves last.ckpt every so many seconds, at each fifth of the run, on SIGTERM and at the end."""

    def __init__(self, folder: Path | str, every_seconds: float = 30) -> None:
        self._folder, self._every_seconds = Path(folder), every_seconds
        self._best: dict[str, Any] | None = None
        self._frames: list[int] | None = None  # that the best was scored on

    def on_train_start(self, trainer: Trainer, pl_module: Any) -> None:
        self._saved_at, self._fifths = pl_module.tally.seconds, points_passed(pl_module.progress)

    def on_train_batch_end(self, trainer: Trainer, pl_module: Any, *batch: Any) -> None:
        is_time = pl_module.tally.seconds - self._saved_at >= self._every_seconds
        is_new_fifth = points_passed(pl_module.progress) > self._fifths
        is_within_a_step = pl_module.tally.batches_since_update > 0 and trainer.accumulate_grad_batches > 1
        # It is saved after that. Resumed from before it, the run would go on without the validation.
        is_about_to_validate = trainer.enable_validation and trainer.val_check_batch == 1
        if (is_time or is_new_fifth) and not (is_within_a_step or is_about_to_validate or pl_module.progress >= 1):
            self._save_last(trainer, pl_module)

    def on_validation_end(self, trainer: Trainer, pl_module: Any) -> None:
        if trainer.sanity_checking or trainer.state.fn != "fit":
            return
        scores = pl_module.latest_scores
        if self._best is None or fitness(scores) >= fitness(self._best):
            self._best, self._frames = best_entry(scores, trainer.global_step), scores["frames"]
            trainer.save_checkpoint(self._folder / BEST, weights_only=True)
        self._save_last(trainer, pl_module)

    def on_fit_end(self, trainer: Trainer, pl_module: Any) -> None:
        self._save_last(trainer, pl_module)

    def on_exception(self, trainer: Trainer, pl_module: Any, exception: BaseException) -> None:
        if isinstance(exception, SIGTERMException):  # which Lightning raises between two steps
            self._save_last(trainer, pl_module)
            if trainer.is_global_zero:
                log.warning("Terminated. last.ckpt is saved: continue with --resume --out %s", self._folder)
            exception.code = TERMINATED  # Lightning would exit as if all were done

    def _save_last(self, trainer: Trainer, module: Any) -> None:
        self._saved_at, self._fifths = module.tally.seconds, points_passed(module.progress)
        trainer.save_checkpoint(self._folder / LAST, weights_only=False)

    def state_dict(self) -> dict[str, Any]:
        return {"best": self._best, "frames": self._frames}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._best, self._frames = state_dict["best"], state_dict["frames"]
