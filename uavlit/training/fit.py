"""A whole run: its folder, its earlier stages, its data and its processes."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from uavlit.config.recipes import changed, load
from uavlit.config.saved import check_same_settings, record_settings
from uavlit.config.schema import FitConfig
from uavlit.data.migration import split_of_version_1
from uavlit.data.mixture import read_mixture
from uavlit.data.sampling import augmentation
from uavlit.data.split_file import SPLIT_FILE, Split
from uavlit.errors import UserError
from uavlit.io.folders import check_free, claimed
from uavlit.io.outputs import check_outside_of_data
from uavlit.reporting.scores_folder import PREDICTIONS, SCORE_FILES
from uavlit.training import tracking
from uavlit.training.launch import train_in_processes
from uavlit.training.preparing import seen_before
from uavlit.training.run import Run
from uavlit.training.stages import STAGES, has_earlier_stages, pretraining, with_rendered_data
from uavlit.training.trainer import new_trainer

# None of these changes what is learned, except a budget, which may be extended.
_MAY_CHANGE_ON_RESUME = (
    "trainer.",
    "wandb.",
    "eval.",
    "data.workers",
    "data.cache_mb",
    "data.test",
    "pretrain.trainer.",
)
_RESULTS = ("last.ckpt", "best.ckpt", "metrics.json", STAGES)


def fit(
    config: FitConfig,
    folder: Path,
    resume: bool = False,
    plugins: Sequence[Any] = (),
    split: Split | None = None,
    overwrite: bool = False,
    **trainer_options: Any,
) -> None:
    """`plugins` and `trainer_options` are for a launcher that has started the processes itself."""

    def read(config: FitConfig) -> Any:
        if (folder / "last.ckpt").exists():
            own = Split.read(folder / SPLIT_FILE) if (folder / SPLIT_FILE).exists() else split_of_version_1(config.data)
            return read_mixture(config.data, split=split or own)
        return read_mixture(config.data, seen_before(config.model), split)

    check_outside_of_data(folder, config.data.paths)
    trainer = new_trainer(config.trainer, plugins, **trainer_options)
    # Both import a library, which is best done while `read` is still at work.
    augmentation.pipeline(config.data.augment.photometric)
    tracking.prepare(config.wandb)
    cluster = getattr(trainer.strategy, "cluster_environment", None)
    launched = cluster is not None and (cluster.creates_processes_externally or trainer.num_nodes > 1)
    if launched and has_earlier_stages(config):
        raise UserError("Under torchrun or SLURM, run `uavlit sim` and the pre-training as commands of their own.")
    if launched and not trainer.is_global_zero:
        Run(config, read(config), folder, trainer).execute()
        return

    with claimed(folder):
        check_free(
            folder,
            "config.yaml",
            _RESULTS,
            (*SCORE_FILES, PREDICTIONS, SPLIT_FILE, "history.csv"),
            resume=resume,
            overwrite=overwrite,
        )
        if resume and any((folder / name).exists() for name in _RESULTS):
            check_same_settings(load(FitConfig, folder / "config.yaml"), config, folder, _MAY_CHANGE_ON_RESUME)
        staged = _after_earlier_stages(config, folder) if has_earlier_stages(config) else config
        mixture = read(staged)
        run = None if trainer.num_devices > 1 and not launched else Run(staged, mixture, folder, trainer)
        record_settings(folder / "config.yaml", config)
        mixture.split.write(folder / SPLIT_FILE)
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
