"""Checks every trial against the data and the weights before any starts."""

from collections.abc import Mapping

from uavlit.config.schema import FitConfig
from uavlit.data.mixture import read_mixture
from uavlit.errors import UserError
from uavlit.evaluation.slices import check_fields
from uavlit.models.transfer import check_has_weights
from uavlit.training.trainer import check_keys
from uavlit.tuning.plan import Plan

_SELECTING = {"real", "synthetic", "synthetic_ratio", "val", "test"}


def check_trials(plan: Plan, configs: Mapping[str, FitConfig], workers: int) -> None:
    read = set()
    for trial in plan.stages + plan.trials:
        config = configs[trial.name]
        needs_synthetic = trial in plan.stages or any(key.startswith("data.synthetic") for key in trial.choices)
        try:
            check_keys(config.trainer)
            if needs_synthetic and config.data.synthetic_ratio != 0 and not config.data.synthetic.path:
                raise UserError("it needs synthetic data. Give that with --data.synthetic.path FOLDER.")
            if config.data.batch_size % workers:
                raise UserError(f"data.batch_size counts all workers, so it must be a multiple of {workers}.")
            if trial.stage is None:
                check_has_weights(config.model)
            if (selection := config.data.model_dump_json(include=_SELECTING)) not in read:
                read.add(selection)
                check_fields(read_mixture(config.data).val, config.eval)
        except UserError as error:
            raise UserError(f"No trial was started, because of {trial.name}: {error}") from None
