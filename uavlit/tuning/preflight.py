"""Checks every trial against the data and the weights before any starts, and fixes the frames that each will use."""

import logging
from collections.abc import Mapping
from pathlib import Path

from uavlit.config.schema import FitConfig
from uavlit.data import splits, splits_v1
from uavlit.data.mixture import read_mixture
from uavlit.data.split_file import Split, frames_id
from uavlit.errors import UserError
from uavlit.evaluation.slices import check_fields
from uavlit.models.adoption import with_network_of_weights
from uavlit.training.preparing import seen_by, starting_card
from uavlit.training.trainer import check_keys
from uavlit.tuning.plan import Plan, Trial
from uavlit.tuning.results import SPLITS, TRIALS_FILE, saved_trials

log = logging.getLogger(__name__)

_SELECTING = {"real", "synthetic", "synthetic_ratio", "val", "test"}


def check_trials(plan: Plan, configs: Mapping[str, FitConfig], workers: int, folder: Path) -> dict[str, str]:
    """Returns each trial's split file, relative to the sweep's folder. A sweep that is resumed keeps its own."""
    saved = saved_trials(folder) if (folder / TRIALS_FILE).exists() else {}
    hold_out = splits_v1.hold_out if saved.get("format_version") == 1 else splits.hold_out
    files: dict[str, str] = {}
    by_selection: dict[object, str] = {}
    validation_sets = set()
    for trial in plan.stages + plan.trials:
        config, first_model = configs[trial.name], (trial.stage or trial).config.model
        selection = config.data.model_dump_json(include=_SELECTING), first_model.starting_weights, trial in plan.stages
        try:
            _check_settings(trial, config, workers, is_stage=trial in plan.stages)
            if selection not in by_selection:
                file = saved.get("splits", {}).get(trial.name)
                split = Split.read(folder / file) if file else None
                seen = seen_by(starting_card(first_model)) if first_model.starting_weights else None
                mixture = read_mixture(config.data, seen, split, hold_out)
                check_fields(mixture.val, config.eval)
                by_selection[selection] = file or f"{SPLITS}/{trial.name}.json"
                (split or mixture.split).write(folder / by_selection[selection])
                if trial not in plan.stages:
                    validation_sets.add(frames_id(mixture.val))
        except UserError as error:
            raise UserError(f"No trial was started, because of {trial.name}: {error}") from None
        files[trial.name] = by_selection[selection]
    if len(validation_sets) > 1:
        advice = "Set data.val.path to score them all on one set."
        if plan.spec.asha:
            raise UserError(f"The trials have different validation frames, so ASHA cannot compare them. {advice}")
        log.warning("The trials have different validation frames, so not all will be compared. %s", advice)
    return files


def _check_settings(trial: Trial, config: FitConfig, workers: int, is_stage: bool) -> None:
    check_keys(config.trainer)
    needs_synthetic = is_stage or any(key.startswith("data.synthetic") for key in trial.choices)
    if needs_synthetic and config.data.synthetic_ratio != 0 and not config.data.synthetic.path:
        raise UserError("it needs synthetic data. Give that with --data.synthetic.path FOLDER.")
    if config.data.batch_size % workers:
        raise UserError(f"data.batch_size counts all workers, so it must be a multiple of {workers}.")
    if trial.stage is None:
        with_network_of_weights(config.model, trial.choices)
