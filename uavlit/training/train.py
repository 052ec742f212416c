"""One training, from a recipe to metrics.json: the module, the data module and a Trainer."""

import logging
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import torch
from lightning import Callback

from uavlit.config.saved import record_settings
from uavlit.config.schema import FitConfig
from uavlit.data.migration import split_of_version_1
from uavlit.data.sampling.augmentation import augmentations
from uavlit.data.split_file import SPLIT_FILE, Split
from uavlit.evaluation.slices import check_fields
from uavlit.models.checkpoint import read_weights
from uavlit.reporting.scores_folder import METRICS
from uavlit.training.callbacks.history import History
from uavlit.training.callbacks.interim_validation import InterimValidation
from uavlit.training.callbacks.progress import Progress
from uavlit.training.callbacks.run_checkpoints import LAST, RunCheckpoints
from uavlit.training.datamodule import DetectionDataModule
from uavlit.training.failures import explained_failures
from uavlit.training.finishing import finish_run
from uavlit.training.module import DetectionModule
from uavlit.training.parameter_groups import new_optimizer
from uavlit.training.tracking import tracking
from uavlit.training.trainer import described, new_trainer

log = logging.getLogger(__name__)

CONFIG = "config.yaml"


def train(
    config: FitConfig,
    folder: Path,
    hardware: dict[str, Any],
    split: Split | None = None,
    recipe: FitConfig | None = None,
    callbacks: Sequence[Callback] = (),
) -> None:
    """Continues from the folder's last.ckpt if there is one. Every process of a distributed run calls this.

    Args:
        config: With its earlier stages done.
        folder: The run's.
        hardware: The Trainer's accelerator, devices, strategy and precision.
        split: The frames to use, if they are fixed already.
        recipe: What config.yaml is to hold, if that is not `config`.
        callbacks: Further ones.
    """
    keys, budget = config.model_dump(mode="json"), config.trainer
    resumed = folder / LAST if (folder / LAST).exists() else None
    data = DetectionDataModule(config.seed, **keys["data"])
    module = DetectionModule(keys["model"], keys["optimizer"], keys["eval"], budget.capture, budget.fuse_norms)

    # Whatever can be wrong with the data, the network or the recipe shows here, before anything is written.
    torch.manual_seed(config.seed)
    if resumed:
        module.build_from(read_weights(resumed).card)
        data.read(split=split or _recorded_split(config, folder))
    else:
        data.read(module.seen_frames(), split)
        module.build_for(data)
    check_fields(data.mixture.val, config.eval)
    augmentations(config.data.augment)
    new_optimizer(module.network, config.optimizer)

    interim_frames = None if budget.limit_val_batches is None else budget.limit_val_batches * config.data.batch_size
    ours = [
        History(folder),
        InterimValidation(budget.val_check_interval, budget.check_val_every_n_epoch, interim_frames),
        RunCheckpoints(folder, budget.checkpoint_seconds),
        *([Progress()] if budget.enable_progress_bar else []),
    ]
    trainer = new_trainer(budget, folder, hardware, [*ours, *callbacks])
    is_first = trainer.is_global_zero
    if is_first:
        record_settings(folder / CONFIG, recipe or config)
        if not (resumed and (folder / SPLIT_FILE).exists()):
            data.mixture.split.write(folder / SPLIT_FILE)
        (folder / METRICS).unlink(missing_ok=True)  # it says that the run has ended
        log.info(
            "Training on %d real and %d synthetic frames (%s), validating on %d, in %s.\nRunning on %s.",
            *(data.mixture.real_count, data.mixture.synthetic_count, ", ".join(data.mixture.train.classes)),
            *(len(data.mixture.val), folder, described(trainer)),
        )

    with tracking(config.wandb, folder, keys) if is_first else nullcontext() as tracker:
        trainer.loggers = [*trainer.loggers, *filter(None, [tracker])]
        with explained_failures(config.data.batch_size):
            trainer.fit(module, data, ckpt_path=resumed, weights_only=True)
            if is_first:
                finish_run(config, data.mixture, folder, trainer)
            trainer.strategy.barrier()  # so that every process finds metrics.json


def _recorded_split(config: FitConfig, folder: Path) -> Split:
    if (folder / SPLIT_FILE).exists():
        return Split.read(folder / SPLIT_FILE)
    log.info("This run is from uavlit 0.1. Its split is made again, and is the same if its data is.")
    return split_of_version_1(config.data)
