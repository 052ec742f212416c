"""A run's curves in history.csv. Unlike CSVLogger's file, it goes back with the run when that resumes."""

from pathlib import Path
from typing import Any

from lightning import Callback, Trainer

from uavlit.io.files import write_csv

HISTORY = "history.csv"
Row = dict[str, Any]


def add_to(rows: list[Row], place: Row, values: Row) -> None:
    """`place` has the step, the epoch and the seconds. A step has one row."""
    if not rows or rows[-1]["step"] != place["step"]:
        rows.append(dict(place))
    rows[-1].update(values)


class History(Callback):
    def __init__(self, folder: Path | str) -> None:
        self._file = Path(folder, HISTORY)
        self.rows: list[Row] = []

    def on_train_batch_end(self, trainer: Trainer, pl_module: Any, *batch: Any) -> None:
        if trainer.callback_metrics.get("step") == trainer.global_step:  # the module has logged this step
            self._add(trainer, pl_module, ("train/", "fusion/"))

    def on_validation_end(self, trainer: Trainer, pl_module: Any) -> None:
        if not trainer.sanity_checking:
            self._add(trainer, pl_module, ("val/",))

    def _add(self, trainer: Trainer, module: Any, prefixes: tuple[str, ...]) -> None:
        step = trainer.global_step
        place = {"step": step, "epoch": step / module.budget.steps_per_epoch, "seconds": module.tally.seconds}
        logged = trainer.callback_metrics.items()
        add_to(self.rows, place, {key: float(f"{value:.7g}") for key, value in logged if key.startswith(prefixes)})

    def on_save_checkpoint(self, trainer: Trainer, pl_module: Any, checkpoint: dict[str, Any]) -> None:
        if trainer.is_global_zero:
            write_csv(self._file, self.rows)

    def state_dict(self) -> dict[str, Any]:
        return {"rows": self.rows}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.rows = state_dict["rows"]
