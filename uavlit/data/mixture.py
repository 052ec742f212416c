"""Everything that one run trains on and scores, put together from its sources."""

import logging
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from uavlit.config.card import ModelCard, ScoredSet
from uavlit.config.schema import READING_KEYS, DataConfig, SourceConfig
from uavlit.data import splits
from uavlit.data.leaks import check_apart, check_not_seen, warn_of_kinship
from uavlit.data.records import Records, class_positions, concatenated
from uavlit.data.seen import Seen, packed
from uavlit.data.sources import chosen_frames, data_sets_of, read_scored, read_training
from uavlit.data.split_file import Split, found_again
from uavlit.data.subsets import sized, without_poses
from uavlit.errors import UserError, some_of

log = logging.getLogger(__name__)

_CHOOSING_KEYS = {"split", "fraction", "subset_seed", "exclude_poses", "count"}  # of a source: which of its frames
_FRAMES_THAT_HALVE_REPLAY = 150

HoldOut = Callable[[Records, Seen], tuple[Records, Records]]


@dataclass(frozen=True)
class Mixture:
    train: Records  # the real frames, then the synthetic ones
    real_count: int
    synthetic_ratio: float | None  # None draws every frame equally often
    val: Records  # empty under `val: none`
    tests: dict[str, Records]

    @property
    def synthetic_count(self) -> int:
        return len(self.train) - self.real_count

    @property
    def split(self) -> Split:
        real, synthetic = np.split(self.train.digests, [self.real_count])
        return Split(real, synthetic, self.val.digests, self.val.names.tolist())


def read_mixture(
    config: DataConfig, seen: Seen | None = None, split: Split | None = None, hold_out: HoldOut = splits.hold_out
) -> Mixture:
    """`seen` is what the starting weights were trained on. With the `split` of a run, its frames are found again."""
    seen = seen or Seen()
    real, synthetic, val = _read_sources(config)
    if split:
        real, synthetic, val = _as_split_before(config, real, synthetic, val, split)
    else:
        real, synthetic, val = _newly_split(config, real, synthetic, val, lambda records: hold_out(records, seen))

    train = concatenated([part for part in (real, synthetic) if part is not None])
    if train.ignored.all():
        raise UserError("The training frames hold no object. Check the labels, fraction, class_map and exclude_poses.")
    val = train.take(np.arange(0)) if val is None else val
    tests = {name: _read_test(config, name, val) for name in config.test}
    for key, records in ({"data.val": val} | {f"data.test.{name}": test for name, test in tests.items()}).items():
        _check_classes_meet(train, records, key)
        check_apart(train, records, key)
        check_not_seen(seen, records, key)
        if own := real or synthetic:
            warn_of_kinship(own, records, key)
    return Mixture(train, len(real or ()), _synthetic_ratio(config, real) if real and synthetic else None, val, tests)


def _synthetic_ratio(config: DataConfig, real: Records) -> float | None:
    """With `auto`, a half beside a few real frames, and ever less as they become enough by themselves."""
    if config.synthetic_ratio != "auto":
        return config.synthetic_ratio
    return round(0.5 / (1 + real.has_objects.sum() / _FRAMES_THAT_HALVE_REPLAY), 2) or 0.01


def read_scored_sets(config: DataConfig) -> Mixture:
    """For a detector that is trained already: `val` and `test` alone."""
    val = chosen_frames(read_scored(config.val).records, config.val) if config.val.path else None
    tests = {name: chosen_frames(read_scored(source, "test").records, source) for name, source in config.test.items()}
    nothing = (val or next(iter(tests.values()))).take(np.arange(0))
    return Mixture(nothing, 0, None, val or nothing, tests)


def read_own_test_split(config: DataConfig, mixture: Mixture) -> Records | None:
    """That of the training source, if it has one."""
    source = SourceConfig.model_validate(config.training_source.model_dump(exclude=_CHOOSING_KEYS))
    if not source.path or not all("test" in data_set.contents.splits for data_set in data_sets_of(source)):
        return None
    records = read_scored(source, "test").records
    check_apart(mixture.train, records, "the test split")
    return records


def with_frames_recorded(card: ModelCard, mixture: Mixture, config: DataConfig, seen: Seen) -> ModelCard:
    """The card of weights that had seen `seen`, and are now trained on this mixture."""
    scored = {"val": (mixture.val, _validation_source(config))}
    scored |= {f"test.{name}": (records, config.test[name]) for name, records in mixture.tests.items()}
    sets = {}
    for name, (records, source) in scored.items():
        reading = source.model_dump(mode="json", include=READING_KEYS)
        reading["class_map"] = config.training_source.class_map | source.class_map
        sets[name] = ScoredSet(frames=packed(records.digests), reading=reading)
    return card.model_copy(update={"seen_frames": packed(seen.and_also(mixture.train).signatures), "scored_sets": sets})


Parts = tuple[Records | None, Records | None, Records | None]  # real, synthetic and validation frames


def _read_sources(config: DataConfig) -> Parts:
    """Whole. The validation frames are None if they have yet to be held out, or if there are to be none."""
    if not config.real.path and not config.synthetic.path:
        raise UserError("There is no training data. Set data.real.path, for example with --data.real.path FOLDER.")
    val = None
    if _names_its_frames(config):
        val = read_scored(_validation_source(config), inherited=config.training_source.class_map).records
    training, own_val = read_training(config.training_source, with_val=val is None)
    if config.val.enabled:
        val = own_val if val is None else val
    elif own_val and not config.training_source.split:
        log.info("data.val is none, so the val split's %d frames are trained on too.", len(own_val))
        training = concatenated([training, own_val])
    if not config.real.path:
        return None, training, val
    if not config.synthetic.path or config.synthetic_ratio == 0:
        return training, None, val
    synthetic = read_training(config.synthetic, with_val=False)[0]
    _check_classes_meet(training, synthetic, "data.synthetic")
    return training, synthetic, val


def _newly_split(
    config: DataConfig,
    real: Records | None,
    synthetic: Records | None,
    val: Records | None,
    hold_out: Callable[[Records], tuple[Records, Records]],
) -> Parts:
    if val is None and config.val.enabled:
        if real is not None:
            real, val = hold_out(real)
        elif synthetic is not None:
            synthetic, val = hold_out(synthetic)
    real = real and chosen_frames(real, config.real)
    if synthetic is not None:
        synthetic = chosen_frames(synthetic, config.synthetic)
        synthetic = _counted(synthetic if real is None else _over_own_backgrounds(synthetic, real), real, config)
    if real and synthetic and config.synthetic_ratio == 1:
        real = real.take(np.arange(0))
    return real, synthetic, val and chosen_frames(val, config.val)


def _as_split_before(
    config: DataConfig, real: Records | None, synthetic: Records | None, val: Records | None, split: Split
) -> Parts:
    def again(records: Records | None, digests: np.ndarray, source: SourceConfig, role: str) -> Records | None:
        return records and without_poses(found_again(digests, records, role), source.exclude_poses)

    # Those that were held out are among the training source's frames, even if the data has a val split by now.
    candidates = concatenated([part for part in (val, real or synthetic) if part is not None])
    if val is not None and np.isin(split.validation, val.digests).any():
        candidates = val
    return (
        again(real, split.real, config.real, "real"),
        again(synthetic, split.synthetic, config.synthetic, "synthetic"),
        again(candidates, split.validation, config.val, "validation"),
    )


def _names_its_frames(config: DataConfig) -> bool:
    """Whether `data.val` says where they are. If not, they are the training source's val split, or a hold-out."""
    own_keys = config.val.model_dump(exclude_defaults=True).keys()
    return config.val.enabled and not own_keys <= {"fraction", "subset_seed", "exclude_poses"}


def _validation_source(config: DataConfig) -> SourceConfig:
    if config.val.path:
        return config.val
    own = config.val.model_dump(exclude_defaults=True, exclude={"enabled"})
    inherited = config.training_source.model_dump(exclude=_CHOOSING_KEYS | {"class_map"})
    return SourceConfig.model_validate(inherited | {"split": "val"} | own)


def _read_test(config: DataConfig, name: str, val: Records) -> Records:
    source = config.test[name]
    scored = read_scored(source, "test", inherited=config.training_source.class_map)
    if source.split is None and np.isin(scored.records.digests, val.digests).any():
        raise UserError(
            f"data.test.{name} has frames of the validation set, so it would be no independent test. Give it frames "
            f"of its own, or set data.test.{name}.split to {scored.splits[0]} to score these all the same."
        )
    if source.split is None and "val" in scored.splits:
        log.info("data.test.%s has no test split, so its val split is scored.", name)
    return chosen_frames(scored.records, source)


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


def _over_own_backgrounds(synthetic: Records, real: Records) -> Records:
    """A frame rendered over a real one carries its pixels and labels, so that one must be in the real subset.

    Footage without labels gives none away. `check_apart` sees to it that it is not scored.
    """
    backgrounds = synthetic.background_digests
    allowed = (backgrounds == 0) | np.isin(backgrounds, real.digests)
    allowed |= synthetic.metadata.get("background_labels", np.array("")) == "model"
    if not allowed.all():
        log.warning(
            "%d synthetic frames are left out: their backgrounds are not real training frames.", (~allowed).sum()
        )
    return synthetic.take(allowed)
