"""From a source's settings to its frames."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from uavlit.config.schema import SourceConfig
from uavlit.data import formats
from uavlit.data.classes import check_class_map, mapped_classes
from uavlit.data.formats import layout
from uavlit.data.label_cache import records_of
from uavlit.data.records import BAD_LABELS, BAD_PIXELS, Records, concatenated
from uavlit.data.subsets import check_poses, subset, without_poses
from uavlit.errors import UserError, some_of, suggestion

log = logging.getLogger(__name__)

ClassMap = Mapping[str, str | None]


@dataclass(frozen=True)
class Scored:
    records: Records
    splits: list[str]  # that was read from each path


def read_training(source: SourceConfig, *, with_val: bool) -> tuple[Records, Records | None]:
    """The usable frames of the training split and, if it is asked for and there is one, the val split.

    Neither `fraction` nor `exclude_poses` is applied: see `chosen_frames`.
    """
    found = [formats.recognise(path, source)[1] for path in source.path]
    names = [chosen_split(path, splits, source.split, "train") for path, splits in zip(source.path, found, strict=True)]
    train = [_without_unusable(records_of(splits[name], source)) for splits, name in zip(found, names, strict=True)]
    val = []
    if with_val:
        others = [splits["val"] for splits, name in zip(found, names, strict=True) if "val" in splits and name != "val"]
        val = [_all_usable(records_of(read, source)) for read in others]
    check_class_map(source.class_map, train + val)
    return _joined(train, source.class_map), _joined(val, source.class_map) if val else None


def read_scored(
    source: SourceConfig, split: str = "val", *, needs_pixels: bool = True, inherited: ClassMap | None = None
) -> Scored:
    """Frames to score, before `chosen_frames`. None is left out for being unusable, as that would change the score.

    `inherited` is the training data's class map. It holds for the classes that these frames have too.
    """
    found = [formats.recognise(path, source)[1] for path in source.path]
    names = [chosen_split(path, splits, source.split, split) for path, splits in zip(source.path, found, strict=True)]
    parts = [
        _all_usable(records_of(splits[name], source), needs_pixels) for splits, name in zip(found, names, strict=True)
    ]
    check_class_map(source.class_map, parts)
    return Scored(_joined(parts, {**(inherited or {}), **source.class_map}), names)


def chosen_frames(records: Records, source: SourceConfig) -> Records:
    check_poses(records, source.exclude_poses)  # in the whole source: a small subset may well lack a pose
    return without_poses(subset(records, source.fraction, source.subset_seed), source.exclude_poses)


def _joined(parts: list[Records], class_map: ClassMap) -> Records:
    return concatenated([mapped_classes(part, class_map) for part in parts])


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
