"""From a source's settings to its frames."""

import logging
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from uavlit.config.schema import SourceConfig
from uavlit.data import formats
from uavlit.data.classes import check_class_map, mapped_classes
from uavlit.data.formats import layout
from uavlit.data.label_cache import records_of
from uavlit.data.records import BAD_LABELS, BAD_PIXELS, Records, concatenated
from uavlit.data.splits import TooFewToSplitError, hold_out
from uavlit.data.subsets import check_poses, subset, without_poses
from uavlit.errors import UserError, some_of, suggestion

log = logging.getLogger(__name__)


def read_source(source: SourceConfig, split: str = "train") -> Records:
    """The chosen frames of a source: of its own `split` if it names one, or else of this one."""
    if split != "train":
        return read_scored(source, split)
    if not any("val" in formats.recognise(path, source)[1] for path in source.path):
        with suppress(TooFewToSplitError):  # what `fit` will hold out is not training data
            return read_training(source)[0]
    return read_training(source, hold_out_validation=False)[0]


def read_training(source: SourceConfig, *, hold_out_validation: bool = True) -> tuple[Records, Records | None]:
    """The frames to train on and, if asked for, those to validate on: the val split, or else a part held out."""
    found = [formats.recognise(path, source)[1] for path in source.path]
    names = [chosen_split(path, splits, source.split, "train") for path, splits in zip(source.path, found, strict=True)]
    train = [_without_unusable(records_of(splits[name], source)) for splits, name in zip(found, names, strict=True)]
    val = []
    if hold_out_validation:
        others = [splits["val"] for splits, name in zip(found, names, strict=True) if "val" in splits and name != "val"]
        val = [_all_usable(records_of(read, source)) for read in others]
    check_class_map(source.class_map, train + val)
    training, validation = _joined(train, source), _joined(val, source) if val else None
    if hold_out_validation and validation is None:
        training, validation, basis = hold_out(training)
        log.info("There is no validation split, so %d frames are held out, split by %s.", len(validation), basis)
    return chosen_frames(training, source), validation


def read_scored(
    source: SourceConfig, split: str = "val", *, needs_pixels: bool = True, held_out: bool = False
) -> Records:
    """Frames to score. None is left out for being unusable, as that would change the score.

    With `held_out`, a source that has no val split gives the part that training keeps back.
    """
    found = {path: formats.recognise(path, source)[1] for path in source.path}
    if held_out and not any("val" in splits for splits in found.values()):
        records = read_training(source.model_copy(update={"split": None, "fraction": 1, "exclude_poses": ()}))[1]
        assert records is not None
    else:
        readers = [splits[chosen_split(path, splits, source.split, split)] for path, splits in found.items()]
        parts = [_all_usable(records_of(read, source), needs_pixels) for read in readers]
        check_class_map(source.class_map, parts)
        records = _joined(parts, source)
    return chosen_frames(records, source)


def chosen_frames(records: Records, source: SourceConfig) -> Records:
    check_poses(records, source.exclude_poses)  # in the whole source: a small subset may well lack a pose
    return without_poses(subset(records, source.fraction, source.subset_seed), source.exclude_poses)


def _joined(parts: list[Records], source: SourceConfig) -> Records:
    return concatenated([mapped_classes(part, source.class_map) for part in parts])


def chosen_split(path: Path, splits: Mapping[str, object], asked: str | None, usual: str) -> str:
    if asked is not None:
        wanted = [asked, layout.split_in(asked), layout.UNSPLIT if asked == usual else None]
    elif len(splits) == 1 or path.suffix.lower() == ".json":
        wanted = [next(iter(splits))]
    else:
        wanted = [usual, {"test": "val", "val": "test", "train": "trainval"}.get(usual)]
    for name in wanted:
        if name is not None and name in splits:
            return name
    raise UserError(f"{path} has no split '{asked or usual}'. {suggestion(asked or usual, splits)}")


def _without_unusable(records: Records) -> Records:
    unusable = int((records.faults > 0).sum())
    if not unusable:
        return records
    causes = some_of(problem for problem in records.problems if problem.fault)
    if unusable > max(3, len(records) // 10) or unusable == len(records):
        raise UserError(
            f"{unusable} of {len(records)} training images are unusable: {causes}. `uavlit inspect` lists all."
        )
    log.warning("%d of %d training images are unusable and left out: %s.", unusable, len(records), causes)
    return records.take(records.faults == 0)


def _all_usable(records: Records, needs_pixels: bool = True) -> Records:
    fatal = BAD_LABELS | (BAD_PIXELS if needs_pixels or not records.sizes.all() else 0)
    if causes := [problem for problem in records.problems if problem.fault & fatal]:
        raise UserError(f"Frames to be scored are unusable: {some_of(causes)}. Repair or remove them.")
    return records
