"""Class and pose names."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from uavlit.data.records import ANY_CLASS, Records, class_positions
from uavlit.errors import UserError, suggestion
from uavlit.io.names import folded

IGNORE_NAMES = {"ignore", "ignored", "ignored region", "ignored regions", "dontcare", "dont care"}
_POSES = {
    **dict.fromkeys(["stand", "standing"], "stand"),
    **dict.fromkeys(["squat", "squatting", "kneel", "kneeling"], "squat"),
    "prone": "prone",
}
_DROPPED = -2


def pose_name(text: str) -> str:
    """One spelling for each pose. Kneeling and squatting are one pose, as in Archangel."""
    name = text.strip().casefold()
    return _POSES.get(name, name)


def known_pose(text: str) -> str:
    """The pose that a word names, or an empty string."""
    return _POSES.get(text.strip().casefold(), "")


def check_class_map(class_map: Mapping[str, str | None], parts: Sequence[Records]) -> None:
    known = [name for part in parts for name in part.classes]
    for name in class_map:
        if class_positions([name], known)[0] < 0:
            raise UserError(f"class_map: the data has no class '{name}'. {suggestion(name, set(known))}")


def mapped_classes(records: Records, class_map: Mapping[str, str | None]) -> Records:
    """Renames, folds, ignores or drops (None) classes. The names folded into one class become its poses."""
    renames = {folded(old): new for old, new in class_map.items()}
    new_names = [renames.get(folded(old), old) for old in records.classes]
    uses = Counter(new_names)
    classes: list[str] = []
    ids, relabel, poses = [], [], []
    for old, new, category_id in zip(records.classes, new_names, records.category_ids, strict=True):
        if new is None or new.casefold().replace("_", " ").replace("-", " ") in IGNORE_NAMES:
            relabel.append(_DROPPED if new is None else ANY_CLASS)
            poses.append("")
            continue
        if class_positions([new], classes)[0] < 0:
            classes.append(new)
            ids.append(category_id)
        relabel.append(class_positions([new], classes)[0])
        poses.append(pose_name(old) if old != new and (uses[new] > 1 or known_pose(old)) else "")
    became = [classes[label] if label >= 0 else "" for label in relabel]
    aliases: list[Any] = [*records.category_ids, *map(folded, records.classes)]
    labels = np.array([*relabel, ANY_CLASS])[records.labels]
    folding = np.array(relabel)[:, None] == np.arange(len(classes))  # (old classes, new ones)
    mapped = replace(
        records,
        labelled=None if records.labelled is None else records.labelled @ folding,
        labels=labels,
        ignored=records.ignored | (labels == ANY_CLASS),
        poses=np.where(records.poses == "", np.array([*poses, ""])[records.labels], records.poses),
        classes=tuple(classes),
        category_ids=tuple(ids),
        class_aliases=dict(zip(aliases, 2 * became, strict=True)),
    )
    return mapped.keeping_boxes(labels != _DROPPED)
