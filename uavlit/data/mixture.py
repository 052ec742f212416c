"""Everything that one run trains on and scores, put together from its sources."""

import logging
from dataclasses import dataclass

import numpy as np

from uavlit.config.schema import READING_KEYS, DataConfig, SourceConfig
from uavlit.data.records import STILL, Records, class_positions, concatenated
from uavlit.data.sources import chosen_frames, read_scored, read_training
from uavlit.data.splits import check_apart, warn_of_shared_sequences
from uavlit.data.subsets import sized
from uavlit.errors import UserError, some_of
from uavlit.io.files import digest

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Mixture:
    train: Records  # the real frames, then the synthetic ones
    real_count: int
    synthetic_ratio: float | None  # None draws every frame equally often
    val: Records
    tests: dict[str, Records]

    @property
    def synthetic_count(self) -> int:
        return len(self.train) - self.real_count


def read_mixture(config: DataConfig) -> Mixture:
    if not config.real.path and not config.synthetic.path:
        raise UserError("There is no training data. Set data.real.path, for example with --data.real.path FOLDER.")
    val = _named_validation(config)
    named = val is not None
    real = synthetic = None
    if config.real.path:
        real, own_val = read_training(config.real, hold_out_validation=val is None)
        val = val or own_val
    if config.synthetic.path and (config.synthetic_ratio != 0 or real is None):
        synthetic, own_val = read_training(config.synthetic, hold_out_validation=val is None)
        val = val or own_val
        if real is not None:
            _check_classes_meet(real, synthetic, "data.synthetic")
            synthetic = _over_own_backgrounds(synthetic, real)
        synthetic = _counted(synthetic, real, config)
    assert val is not None
    val = val if named else chosen_frames(val, config.val)

    if real and synthetic and config.synthetic_ratio == 1:
        real = real.take(np.arange(0))
    train = concatenated([part for part in (real, synthetic) if part is not None])
    if train.ignored.all():
        raise UserError("The training frames hold no object. Check the labels, fraction, class_map and exclude_poses.")
    scored = {"data.val": val} | {
        f"data.test.{name}": read_scored(source, "test") for name, source in config.test.items()
    }
    for key, records in scored.items():
        _check_classes_meet(train, records, key)
        _check_no_background_is_scored(train, records, key)
        check_apart(train, records, key)
        if own := real or synthetic:
            warn_of_shared_sequences(own, records, key)
    ratio = config.synthetic_ratio if real and synthetic else None
    return Mixture(train, len(real or ()), ratio, val, {name: scored[f"data.test.{name}"] for name in config.test})


def _named_validation(config: DataConfig) -> Records | None:
    """None if it is left to the training source to give its val split, or to hold one out."""
    if config.val.path:
        return read_scored(config.val)
    own = config.val.model_dump(exclude_defaults=True)
    if own.keys() <= {"fraction", "subset_seed", "exclude_poses"}:
        return None
    training = config.real if config.real.path else config.synthetic
    return read_scored(
        SourceConfig.model_validate(training.model_dump(include=READING_KEYS | {"path"}) | {"split": "val"} | own)
    )


def _counted(synthetic: Records, real: Records | None, config: DataConfig) -> Records:
    count = config.synthetic.count
    if count is None or not synthetic:
        return synthetic
    if count != "match_real":
        return sized(synthetic, count, config.synthetic.subset_seed)
    if real is None:
        raise UserError("data.synthetic.count is match_real, but there is no real data. Set data.real.path.")
    return sized(synthetic, len(real), config.synthetic.subset_seed)


def _check_classes_meet(first: Records, second: Records, key: str) -> None:
    if second.classes and (class_positions(second.classes, first.classes) < 0).all():
        raise UserError(
            f"{key} has the classes {some_of(second.classes)}, and none of them is among {some_of(first.classes)}. "
            f"Classes are matched by name: set {key}.class_map, as in {{{second.classes[0]}: {first.classes[0]}}}."
            if first.classes
            else "The training labels name no class."
        )


def _digests(records: Records) -> list[str]:
    return [digest(path) for path in records.paths[records.positions == STILL].tolist()]


def _over_own_backgrounds(synthetic: Records, real: Records) -> Records:
    """A frame rendered over a real one carries its pixels and labels, so that one must be in the real subset."""
    if "background_digest" not in synthetic.metadata:
        return synthetic
    allowed = np.isin(synthetic.metadata["background_digest"], ["", *_digests(real)])
    if not allowed.all():
        log.warning(
            "%d synthetic frames are left out: their backgrounds are not real training frames.", (~allowed).sum()
        )
    return synthetic.take(allowed)


def _check_no_background_is_scored(train: Records, scored: Records, key: str) -> None:
    if "background_digest" in train.metadata:
        leaking = np.isin(train.metadata["background_digest"], _digests(scored))
        if leaking.any():
            raise UserError(
                f"{train.paths[leaking][0]} was rendered over a picture of {key}. Render over training frames."
            )
