"""From a sweep file to its trials, each with checked settings. Needs neither Ray nor the data."""

import logging
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import product
from typing import Any

import numpy as np
from pydantic import TypeAdapter, ValidationError

from uavlit.config.model import ModelConfig
from uavlit.config.recipes import changed, flattened, load
from uavlit.config.schema import FitConfig, SyntheticConfig
from uavlit.errors import UserError
from uavlit.training.stages import pretraining
from uavlit.tuning.spec import Distribution, Grid, SweepConfig

log = logging.getLogger(__name__)

MOST_TRIALS = 10_000
_STAGE_KEY = "pretrain."
_SHAPING = ("model.", "data.synthetic.", "data.real.", "data.sampling", "data.zoom", "data.image_size")
_QUICK_SCORING = {"eval.resamples": 0, "eval.gallery": 0}

Choices = dict[str, Any]  # the swept keys of one trial, dotted


@dataclass(eq=False)
class Trial:
    name: str
    choices: Choices
    config: FitConfig
    stage: "Trial | None" = None  # the pre-training that it starts from
    baseline: "Trial | None" = field(default=None, repr=False)


class Plan:
    def __init__(self, spec: SweepConfig) -> None:
        self.spec = spec
        self._trials: dict[tuple[str, str | None], Trial] = {}
        self._stages: dict[str, Trial] = {}
        # After a pre-training, the synthetic source has done its work, unless the sweep says otherwise.
        defaults = _QUICK_SCORING | ({"data.synthetic_ratio": 0} if spec.pretrain else {})
        self._base = load(FitConfig, [*spec.base, defaults, spec.set, spec.pinned])
        if self._base.pretrain is not None:
            raise UserError(
                "The base recipe pre-trains. Set its pretrain to null, and give the sweep a pretrain stage."
            )
        points = list(self._points())
        self._start_alike(points)
        for seed, choices in product(dict.fromkeys(spec.seeds), points):
            trial = self._trial(choices, seed)
            if (
                spec.baseline is not None
                and (baseline := self._trial(choices | self._free(spec.baseline), seed)) is not trial
            ):
                trial.baseline = baseline
        self._check_every_key_matters(points)

    @property
    def trials(self) -> list[Trial]:
        return list(self._trials.values())

    @property
    def stages(self) -> list[Trial]:
        return list(self._stages.values())

    def outline(self) -> list[dict[str, Any]]:
        return [
            {"trial": trial.name, "seed": trial.config.seed}
            | trial.choices
            | ({"from": trial.stage.name} if trial.stage else {})
            for trial in self.stages + self.trials
        ]

    def _points(self) -> Iterator[Choices]:
        """The grid, the list and the random samples, all crossed."""
        spec = self.spec
        grid = {
            _STAGE_KEY + key: values for key, values in (spec.pretrain.grid if spec.pretrain else {}).items()
        } | spec.grid
        listed = [point for entry in spec.trials for point in _listed(entry)] or [{}]
        count = (
            math.prod(map(len, grid.values()))
            * len(listed)
            * (spec.random.samples if spec.random else 1)
            * len(spec.seeds)
        )
        _check_count(count)
        drawn: list[Choices] = [{}]
        if spec.random:
            random = np.random.default_rng(spec.random.seed)
            drawn = [
                {key: _drawn(kind, random) for key, kind in spec.random.space.items()}
                for _ in range(spec.random.samples)
            ]
        for parts in product(listed, _crossed(grid), drawn):
            choices = {key: value for part in parts for key, value in flattened(part)}
            if "seed" in choices:
                raise UserError("Give seeds in 'seeds', not as a swept key, so that they are averaged over.")
            yield self._free(choices)

    def _start_alike(self, points: list[Choices]) -> None:
        """The shipped weights fit one network. Were only its trials to start from them, it would win for that alone."""
        baselines = [point | self._free(self.spec.baseline or {}) for point in points]
        keys = ({key: value for key, value in one.items() if key.startswith("model.")} for one in points + baselines)
        models = [changed(self._base, distinct).model for distinct in {repr(one): one for one in keys}.values()]
        if len({model.starting_weights for model in models if model.init_from == "auto"}) > 1:
            log.info("The shipped weights fit only some of these networks, so all start from random ones.")
            self._base = changed(self._base, {"model.init_from": None})

    def _free(self, keys: Mapping[str, Any]) -> Choices:
        """Without those that the command line has pinned."""
        return {key: value for key, value in keys.items() if key.removeprefix(_STAGE_KEY) not in self.spec.pinned}

    def _trial(self, choices: Choices, seed: int) -> Trial:
        """Trials whose settings come to the same are one."""
        config, stage_config = self._configs(choices, seed)
        stage = None
        if stage_config:
            stage_choices = {key: value for key, value in choices.items() if key.startswith(_STAGE_KEY)}
            stage = self._stages.setdefault(
                stage_config.model_dump_json(), Trial(f"pretrain-{len(self._stages):03}", stage_choices, stage_config)
            )
        if config.data.synthetic_ratio == 0:
            choices = {key: value for key, value in choices.items() if not key.startswith("data.synthetic.") or stage}
        if self.spec.pretrain:
            idle: tuple[str, ...] = (_STAGE_KEY,) if stage is None else ()
            idle += ("model.transfer",) if stage is None and config.model.transfer == "full" else ()
            choices = {"pretrain": stage is not None} | {
                key: value for key, value in choices.items() if key != "pretrain" and not key.startswith(idle)
            }
        identity = (config.model_dump_json(), stage.name if stage else None)
        return self._trials.setdefault(identity, Trial(f"trial-{len(self._trials):03}", choices, config, stage))

    def _configs(self, choices: Choices, seed: int) -> tuple[FitConfig, FitConfig | None]:
        own = {key: value for key, value in choices.items() if key.partition(".")[0] != "pretrain"}
        config = changed(self._base, own, {"seed": seed})
        if not (choices.get("pretrain", True) and self.spec.pretrain):
            scratch = self.spec.pretrain and not (config.model.starting_weights or config.model.pretrained)
            return _without_idle_keys(changed(config, {"model.transfer": "full"}) if scratch else config), None
        # The stage takes the base's way of training, and from the trial only what shapes the network and its data.
        shared = {
            key: value for key, value in own.items() if key.startswith(_SHAPING) and not key.startswith("model.fusion")
        }
        swept = {key.removeprefix(_STAGE_KEY): value for key, value in choices.items() if key.startswith(_STAGE_KEY)}
        stage = pretraining(changed(self._base, shared, {"seed": seed}), self._free(self.spec.pretrain.set | swept))
        return _without_idle_keys(config), _without_idle_keys(stage)

    def _check_every_key_matters(self, points: list[Choices]) -> None:
        def outcome(choices: Choices) -> object:
            return self._configs(choices, 0)

        for key in dict.fromkeys(key for point in points for key in point):
            values = list({repr(point[key]): point[key] for point in points if key in point}.values())
            if len(values) > 1 and all(
                outcome(point | {key: value}) == outcome(point) for point in points if key in point for value in values
            ):
                raise UserError(f"The sweep varies {key}, but with the other settings that changes nothing. Remove it.")


def _without_idle_keys(config: FitConfig) -> FitConfig:
    """Settings that have no effect go back to their defaults."""
    idle: dict[str, Any] = {}
    if config.data.synthetic_ratio == 0:
        idle["data.synthetic"] = SyntheticConfig().model_dump(
            include={"fraction", "subset_seed", "exclude_poses", "count"}
        )
    if config.model.transfer == "full":
        idle["model"] = ModelConfig().model_dump(include={"frozen_layers", "frozen_statistics"})
    if config.model.head != "anchor":
        idle["model.fit_anchors"] = True
    if not config.model.fusion.learn:
        idle["optimizer.fusion_lr_factor"] = 0
    if config.data.sampling == "resize":
        idle["data.augment.on_object"] = 0
    return changed(config, idle)


def _check_count(count: int) -> None:
    if count > MOST_TRIALS:
        raise UserError(f"The sweep has {count:,} trials, and the limit is {MOST_TRIALS:,}.")


def _crossed(grid: Mapping[str, list[Any]]) -> list[Choices]:
    _check_count(math.prod(map(len, grid.values())))
    return [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]


def _listed(entry: dict[str, Any]) -> list[Choices]:
    """An entry of `trials` may have a grid of its own."""
    try:
        grid = TypeAdapter(Grid).validate_python(entry.get("grid", {}))
    except ValidationError:
        raise UserError("trials: an entry's grid must give a list of values for each key.") from None
    return [{key: value for key, value in entry.items() if key != "grid"} | point for point in _crossed(grid)]


def _drawn(distribution: Distribution, random: np.random.Generator) -> Any:
    if distribution.choice:
        return distribution.choice[random.integers(len(distribution.choice))]
    if distribution.uniform:
        return float(f"{random.uniform(*distribution.uniform):.4g}")
    assert distribution.log_uniform
    return float(f"{math.exp(random.uniform(*np.log(distribution.log_uniform))):.4g}")
