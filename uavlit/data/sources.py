"""From a source's settings to its frames."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from uavlit.config.schema import SourceConfig
from uavlit.data.classes import check_class_map, mapped_classes
from uavlit.data.data_set import DataSet
from uavlit.data.reading.split_names import UNSPLIT, split_in
from uavlit.data.records import BAD_LABELS, BAD_PIXELS, Problem, Records, concatenated
from uavlit.data.subsets import check_poses, subset, without_poses
from uavlit.errors import UserError, some_of, suggestion

log = logging.getLogger(__name__)

ClassMap = Mapping[str, str | None]
_USUAL_SPLITS = ("train", "val", "test", "trainval")  # each has its use, so it is no surprise that one is not read
_CAUSES, _NAMED = 12, 5  # the most warnings about one data path, and the most files in each


@dataclass(frozen=True)
class Scored:
    records: Records
    splits: list[str]  # that was read from each path


def data_sets_of(source: SourceConfig) -> list[DataSet]:
    return [DataSet(path, source) for path in source.path]


def read_training(
    source: SourceConfig, *, with_val: bool, data_sets: list[DataSet] | None = None
) -> tuple[Records, Records | None]:
    """The usable frames of the training split and, if it is asked for and there is one, the val split.

    Neither `fraction` nor `exclude_poses` is applied: see `chosen_frames`. Give `data_sets` if they are open already.
    """
    train: list[Records] = []
    val: list[Records] = []
    for data_set in data_sets or data_sets_of(source):
        split = chosen_split(data_set, source.split, "train")
        has_val = with_val and "val" in data_set.contents.splits and split != "val"
        parts = _read(data_set, [split, "val"] if has_val else [split])
        train.append(_without_unusable(parts[0]))
        val += map(_all_usable, parts[1:])
    check_class_map(source.class_map, train + val)
    return _joined(train, source.class_map), _joined(val, source.class_map) if val else None


def read_scored(
    source: SourceConfig, split: str = "val", *, needs_pixels: bool = True, inherited: ClassMap | None = None
) -> Scored:
    """Frames to score, before `chosen_frames`. None is left out for being unusable, as that would change the score.

    `inherited` is the training data's class map. It holds for the classes that these frames have too.
    """
    parts, names = [], []
    for data_set in data_sets_of(source):
        names.append(chosen_split(data_set, source.split, split))
        parts.append(_all_usable(_read(data_set, names[-1:])[0], needs_pixels))
    check_class_map(source.class_map, parts)
    return Scored(_joined(parts, {**(inherited or {}), **source.class_map}), names)


def _read(data_set: DataSet, splits: list[str]) -> list[Records]:
    """These splits. Says what else lies under the path, and why it is not used."""
    parts, contents = list(map(data_set.records, splits)), data_set.contents
    _warn_of(contents.problems)
    for split in contents.splits:
        if split in contents.failures:
            log.warning("The split '%s' is not used, and could not be: %s", split, contents.failures[split])
        elif split not in (*splits, *_USUAL_SPLITS):
            log.warning("The split '%s' of %s is not used. Choose it with the key `split`.", split, data_set.path)
    if backgrounds := [image for split in splits for image in contents.backgrounds[split]]:
        log.info("%d images have no label file and count as background: %s.", len(backgrounds), some_of(backgrounds))
    if minor := [problem for records in parts for problem in records.problems if not problem.fault]:
        log.info("%s. `uavlit inspect` lists such problems.", some_of(minor, 1))
    return parts


def _warn_of(problems: Iterable[Problem]) -> None:
    """One line for each cause."""
    files_by_cause = defaultdict(list)
    for problem in problems:
        files_by_cause[problem.message].append(problem.file)
    if len(files_by_cause) > _CAUSES:
        log.warning("The data has %d kinds of problem. `uavlit inspect` lists all.", len(files_by_cause))
    for message, files in islice(files_by_cause.items(), _CAUSES):
        more = " `uavlit inspect` lists all." if len(files) > _NAMED else ""
        log.warning("%s: %s.%s", some_of(files, _NAMED), message.rstrip("."), more)


def chosen_frames(records: Records, source: SourceConfig) -> Records:
    check_poses(records, source.exclude_poses)  # in the whole source: a small subset may well lack a pose
    return without_poses(subset(records, source.fraction, source.subset_seed), source.exclude_poses)


def _joined(parts: list[Records], class_map: ClassMap) -> Records:
    return concatenated([mapped_classes(part, class_map) for part in parts])


def chosen_split(data_set: DataSet, asked: str | None, usual: str) -> str:
    splits = data_set.contents.splits
    if asked is not None:
        wanted = [asked, split_in(asked), UNSPLIT if asked == usual else None]
    elif len(splits) == 1 or is_one_splits_file(data_set.path):
        wanted = [splits[0]]
    else:
        wanted = [usual, {"test": "val", "val": "test", "train": "trainval"}.get(usual)]
    for name in wanted:
        if name is not None and name in splits:
            return name
    raise UserError(f"{data_set.path} has no split '{asked or usual}'. {suggestion(asked or usual, splits)}")


def is_one_splits_file(path: Path) -> bool:
    """Such a file is read itself, unless another split is asked for by name."""
    return path.suffix.lower() == ".json" or (path.suffix.lower() == ".xml" and split_in(path.stem) is not None)


def _without_unusable(records: Records) -> Records:
    unusable = int((records.faults > 0).sum())
    if not unusable:
        return records
    causes = some_of(dict.fromkeys(problem for problem in records.problems if problem.fault))
    if unusable > max(3, len(records) // 10) or unusable == len(records):
        raise UserError(
            f"{unusable} of {len(records)} training images are unusable: {causes}. `uavlit inspect` lists all."
        )
    log.warning("%d of %d training images are unusable and left out: %s.", unusable, len(records), causes)
    return records.take(records.faults == 0)


def _all_usable(records: Records, needs_pixels: bool = True) -> Records:
    fatal = BAD_LABELS | (BAD_PIXELS if needs_pixels or not records.sizes.all() else 0)
    if causes := dict.fromkeys(problem for problem in records.problems if problem.fault & fatal):
        raise UserError(f"Frames to be scored are unusable: {some_of(causes)}. Repair or remove them.")
    return records
