"""One training, from a recipe to metrics.json: the module, the data module and a Trainer."""

import logging
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import torch
from lightning import Callback

from uavlit.config.parts import ClassSpec
from uavlit.config.saved import record_settings
from uavlit.config.schema import FitConfig
from uavlit.data.migration import split_of_version_1
from uavlit.data.sampling.augmentation import augmentations
from uavlit.data.split_file import SPLIT_FILE, Split
from uavlit.evaluation.slices import check_fields
from uavlit.models.checkpoint import Weights, read_weights
from uavlit.reporting.scores_folder import METRICS
from uavlit.training.callbacks.history import History
from uavlit.training.callbacks.interim_validation import InterimValidation
from uavlit.training.callbacks.progress import Progress
from uavlit.training.callbacks.run_checkpoints import LAST, RunCheckpoints
from uavlit.training.datamodule import DetectionDataModule
from uavlit.training.failures import explained_failures
from uavlit.training.fine_tuning import settled_budget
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
    resumed = folder / LAST if (folder / LAST).exists() else None
    asked = config
    if resumed:
        config = _as_begun(config, read_weights(resumed))
    keys, budget = config.model_dump(mode="json"), config.trainer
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
    config = config.model_copy(update={"model": module.model_config, "optimizer": module.optimizer_config})
    fine_tunes = asked.optimizer.lr == "auto" and config.model.starting_weights is not None
    budget = settled_budget(budget, fine_tunes, config.data, data.mixture)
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
        record_settings(folder / CONFIG, recipe or asked)
        if not (resumed and (folder / SPLIT_FILE).exists()):
            data.mixture.split.write(folder / SPLIT_FILE)
        (folder / METRICS).unlink(missing_ok=True)  # it says that the run has ended
        log.info(
            "Training on %d real and %d synthetic frames (%s), validating on %d, in %s.\nRunning on %s.",
            *(data.mixture.real_count, data.mixture.synthetic_count, ", ".join(data.mixture.train.classes)),
            *(len(data.mixture.val), folder, described(trainer)),
        )
        if config.model.init_from == "auto" and not (config.model.starting_weights or config.model.pretrained):
            log.info("Starting from random weights. The shipped ones are for the network of conf/cpu.yaml.")

    with tracking(config.wandb, folder, config.model_dump(mode="json")) if is_first else nullcontext() as tracker:
        trainer.loggers = [*trainer.loggers, *filter(None, [tracker])]
        with explained_failures(config.data.batch_size):
            trainer.fit(module, data, ckpt_path=resumed, weights_only=True)
            if is_first:
                finish_run(config, data.mixture, folder, trainer)
            trainer.strategy.barrier()  # so that every process finds metrics.json


def _as_begun(config: FitConfig, weights: Weights) -> FitConfig:
    """With what was left to uavlit, or to the starting weights, as it was decided then."""
    network = {key: value for key, value in weights.model.network.items() if not isinstance(value, ClassSpec)}
    start = {"init_from": weights.model.init_from, "keep_statistics": weights.model.keep_statistics}
    model = config.model.model_copy(update=network | start)
    optimizer = config.optimizer.model_copy(update={"lr": weights.settings["optimizer"]["lr"]})
    return config.model_copy(update={"model": model, "optimizer": optimizer})


def _recorded_split(config: FitConfig, folder: Path) -> Split:
    if (folder / SPLIT_FILE).exists():
        return Split.read(folder / SPLIT_FILE)
    log.info("This run is from uavlit 0.1. Its split is made again, and is the same if its data is.")
    return split_of_version_1(config.data)
