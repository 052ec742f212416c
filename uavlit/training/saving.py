"""Checkpoints that are whole and finite, or not there at all."""

import os
from pathlib import Path
from typing import Any

import torch
from lightning import Callback, Trainer
from lightning.pytorch.plugins.io import TorchCheckpointIO
from lightning.pytorch.utilities.exceptions import SIGTERMException

from uavlit.io.files import replacing
from uavlit.training.history import History
from uavlit.training.module import DetectorModule


class AtomicCheckpointIO(TorchCheckpointIO):
    """Lightning's own moves the file in from another file system, where a kill leaves half of it."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        with replacing(Path(path)) as partial, partial.open("wb") as file:
            try:
                torch.save(checkpoint, file)
            except RuntimeError as error:  # how torch reports that closing failed after a failed write
                raise error.__context__ or error from None
            file.flush()
            os.fsync(file.fileno())


class Saving(Callback):
    def __init__(self, module: DetectorModule, history: History, folder: Path) -> None:
        self._module, self._history, self._folder = module, history, folder
        self._saved_at = 0.0

    def save_last(self) -> None:
        self._module.checked_losses()
        self._saved_at = self._module.seconds
        self._module.trainer.save_checkpoint(self._folder / "last.ckpt", weights_only=False)
        if self._module.trainer.is_global_zero:
            self._history.write()

    def save_best(self) -> None:
        self._module.checked_losses()
        self._module.trainer.save_checkpoint(self._folder / "best.ckpt", weights_only=True)

    def on_train_start(self, trainer: Trainer, pl_module: Any) -> None:
        self._saved_at = self._module.seconds

    def on_train_batch_end(self, trainer: Trainer, pl_module: Any, outputs: Any, batch: Any, batch_idx: int) -> None:
        if self._module.seconds - self._saved_at >= self._module.config.trainer.checkpoint_seconds:
            self.save_last()

    def on_exception(self, trainer: Trainer, pl_module: Any, exception: BaseException) -> None:
        # Lightning raises this one between two steps. Any other may have come in the middle of an update.
        if isinstance(exception, SIGTERMException):
            self.save_last()
