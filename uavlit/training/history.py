"""A run's curves: to the progress bar, history.csv, W&B and any Lightning logger."""

from pathlib import Path
from typing import Any

import torch
from lightning import Callback, Trainer
from tqdm import tqdm

from uavlit.io.files import write_csv
from uavlit.training.module import LOSS_NAMES, DetectorModule
from uavlit.training.tracking import Tracker


class History(Callback):
    def __init__(self, module: DetectorModule, folder: Path, tracker: Tracker) -> None:
        self._module, self._folder, self._tracker = module, folder, tracker
        self.rows: list[dict[str, Any]] = []
        self._logged_step, self._logged_seconds = 0, 0.0
        self._synthetic_batches = 0.0  # the shares of all batches so far, summed
        self._shown: dict[str, str] = {}
        self._bar = tqdm(disable=True)

    @property
    def synthetic_share(self) -> float:
        return self._synthetic_batches / max(1, self._module.global_step)

    def on_train_start(self, trainer: Trainer, pl_module: Any) -> None:
        self._bar = tqdm(
            total=1.0,
            initial=self._module.progress,
            bar_format="{percentage:3.0f}% {bar:20} {elapsed}<{remaining}{postfix}",
            disable=not (trainer.is_global_zero and self._module.config.trainer.enable_progress_bar),
            mininterval=0.5,
            smoothing=0.02,
        )

    def on_train_batch_end(self, trainer: Trainer, pl_module: Any, outputs: Any, batch: Any, batch_idx: int) -> None:
        self._synthetic_batches += batch.synthetic_share
        if trainer.global_step % self._module.config.trainer.log_every_n_steps == 0 or self._module.progress >= 1:
            self._log_training(trainer.global_step)
        self._bar.update(self._module.progress - self._bar.n)

    def _log_training(self, step: int) -> None:
        """The one place where the host waits for the GPU."""
        module, steps = self._module, step - self._logged_step
        losses = [total / steps for total in module.checked_losses()]
        module.losses.zero_()
        speed = steps * module.config.data.batch_size / max(module.seconds - self._logged_seconds, 1e-9)
        self._logged_step, self._logged_seconds = step, module.seconds
        self._shown |= {"step": str(step), "loss": f"{sum(losses):.3f}", "images/s": f"{speed:.0f}"}
        self.add(
            {"train/loss": sum(losses)}
            | {f"train/{name}_loss": loss for name, loss in zip(LOSS_NAMES, losses, strict=True)}
            | {"train/lr": module.optimizer.param_groups[0]["lr"], "train/images_per_second": speed}
            | {"train/synthetic_share": self.synthetic_share}
            | {
                f"fusion/stride_{stride}": weight.item()
                for stride, weight in module.network.neck.fusion_weights().items()
            }
        )

    def add(self, values: dict[str, Any]) -> None:
        trainer, step = self._module.trainer, self._module.global_step
        if not self.rows or self.rows[-1]["step"] != step:
            self.rows.append(
                {"step": step, "epoch": step / self._module.budget.steps_per_epoch, "seconds": self._module.seconds}
            )
        self.rows[-1].update(values)
        known = {key: value for key, value in values.items() if value is not None}
        trainer.callback_metrics.update({key: torch.tensor(value) for key, value in known.items()})
        self._tracker.log(step, known | {"epoch": self.rows[-1]["epoch"]})
        for logger in trainer.loggers:
            logger.log_metrics(known, step)
        if "val/ap50" in known:
            self._shown["AP50"] = f"{known['val/ap50']:.3f}"
        self._bar.set_postfix(self._shown, refresh=False)

    def write(self) -> None:
        write_csv(self._folder / "history.csv", self.rows)

    def on_train_end(self, trainer: Trainer, pl_module: Any) -> None:
        self._bar.close()

    def on_exception(self, trainer: Trainer, pl_module: Any, exception: BaseException) -> None:
        self._bar.close()

    def state_dict(self) -> dict[str, Any]:
        return {
            "rows": self.rows,
            "logged": (self._logged_step, self._logged_seconds),
            "synthetic": self._synthetic_batches,
        }

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.rows, self._synthetic_batches = state_dict["rows"], state_dict["synthetic"]
        self._logged_step, self._logged_seconds = state_dict["logged"]
