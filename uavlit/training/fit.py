"""A whole run: its folder, its earlier stages, its data and its processes."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from uavlit.config.recipes import changed, load
from uavlit.config.schema import FitConfig
from uavlit.data.ahead import Reader
from uavlit.data.mixture import read_mixture
from uavlit.data.sampling import augmentation
from uavlit.errors import UserError
from uavlit.io.folders import check_free, check_same_settings, claimed, record_settings
from uavlit.training import tracking
from uavlit.training.launch import train_in_processes
from uavlit.training.run import Run
from uavlit.training.stages import STAGES, has_earlier_stages, pretraining, with_rendered_data
from uavlit.training.trainer import new_trainer

# None of these changes what is learned, except a budget, which may be extended.
_MAY_CHANGE_ON_RESUME = ("trainer.", "wandb.", "eval.", "data.workers", "data.cache_mb", "data.test")
_RESULTS = ("last.ckpt", "best.ckpt", "metrics.json", STAGES)


def fit(
    config: FitConfig,
    folder: Path,
    resume: bool = False,
    plugins: Sequence[Any] = (),
    read: Reader = read_mixture,
    **trainer_options: Any,
) -> None:
    """`plugins` and `trainer_options` are for a launcher that has started the processes itself."""
    trainer = new_trainer(config.trainer, plugins, **trainer_options)
    # Both import a library, which is best done while `read` is still at work.
    augmentation.pipeline(config.data.augment.photometric)
    tracking.prepare(config.wandb)
    cluster = getattr(trainer.strategy, "cluster_environment", None)
    launched = cluster is not None and (cluster.creates_processes_externally or trainer.num_nodes > 1)
    if launched and has_earlier_stages(config):
        raise UserError("Under torchrun or SLURM, run `uavlit sim` and the pre-training as commands of their own.")
    if launched and not trainer.is_global_zero:
        Run(config, read(config.data), folder, trainer).execute()
        return

    with claimed(folder):
        check_free(folder, resume, marker="config.yaml", results=_RESULTS)
        if resume and any((folder / name).exists() for name in _RESULTS):
            check_same_settings(load(FitConfig, folder / "config.yaml"), config, folder, _MAY_CHANGE_ON_RESUME)
        staged = _after_earlier_stages(config, folder) if has_earlier_stages(config) else config
        mixture = read(staged.data)
        run = None if trainer.num_devices > 1 and not launched else Run(staged, mixture, folder, trainer)
        record_settings(folder / "config.yaml", config)
        if run:
            run.execute()
        else:
            train_in_processes(staged, mixture, folder, trainer.num_devices)


def _after_earlier_stages(config: FitConfig, folder: Path) -> FitConfig:
    record_settings(folder / "config.yaml", config)
    config = with_rendered_data(config, lambda name, _: folder / STAGES / name)
    if config.pretrain is None:
        return config
    if not config.data.synthetic.path:
        raise UserError("pretrain needs synthetic data. Set data.synthetic.path.")
    stage = folder / STAGES / "pretrain"
    if not (stage / "metrics.json").exists():
        fit(pretraining(config, config.pretrain), stage, resume=True)
    return changed(config, {"model.init_from": stage / "last.ckpt"})
