"""A whole run: its folder, its data and its processes."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from uavlit.config import FitConfig
from uavlit.data.mixing import read_mixture
from uavlit.folders import check_free, check_same_settings, claimed
from uavlit.recipes import load
from uavlit.training.launch import train_in_processes
from uavlit.training.run import Run
from uavlit.training.stages import after_earlier_stages
from uavlit.training.trainer import new_trainer

# None of these changes what is learned, except a budget, which may be extended.
_MAY_CHANGE_ON_RESUME = ("trainer.", "wandb.", "eval.", "data.workers", "data.cache_mb", "data.test")


def fit(
    config: FitConfig, folder: Path, resume: bool = False, plugins: Sequence[Any] = (), **trainer_options: Any
) -> None:
    """`plugins` and `trainer_options` are for a launcher that has started the processes itself."""
    trainer = new_trainer(config.trainer, plugins, **trainer_options)
    cluster = getattr(trainer.strategy, "cluster_environment", None)
    launched = cluster is not None and (cluster.creates_processes_externally or trainer.num_nodes > 1)
    if launched and not trainer.is_global_zero:
        Run(config, read_mixture(config.data), folder, trainer).execute()
        return

    with claimed(folder):
        check_free(folder, resume, marker="config.yaml", results=("last.ckpt", "best.ckpt", "metrics.json", "stages"))
        if resume and (folder / "config.yaml").exists() and (folder / "last.ckpt").exists():
            check_same_settings(load(FitConfig, folder / "config.yaml"), config, folder, _MAY_CHANGE_ON_RESUME)
        staged = after_earlier_stages(config, folder, fit)
        if trainer.num_devices > 1 and not launched:
            train_in_processes(staged, folder, trainer.num_devices)
        else:
            Run(staged, read_mixture(staged.data), folder, trainer).execute()
