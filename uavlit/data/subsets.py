"""Which frames and boxes of a source are used."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from uavlit.data.classes import pose_name
from uavlit.data.records import Records
from uavlit.errors import UserError, suggestion


def lottery(names: Sequence[str] | np.ndarray, seed: int) -> np.ndarray:
    """A seeded order in which no name's rank among the others depends on what else is present."""
    tickets = [hashlib.blake2b(f"{seed}/{name}".encode(errors="replace"), digest_size=8).digest() for name in names]
    return np.argsort(np.frombuffer(b"".join(tickets), ">u8"), kind="stable")


def subset(records: Records, fraction: float, seed: int = 0) -> Records:
    """A share of the frames. A smaller share lies inside a larger one."""
    if fraction == 1:
        return records
    return sized(records, max(1, round(fraction * len(records))) if fraction else 0, seed)


def sized(records: Records, count: int, seed: int = 0) -> Records:
    """Exactly `count` frames, nested as in `subset`. Frames repeat if there are too few."""
    stems = [name.rpartition("/")[2] for name in records.names.tolist()]
    return records.take(np.sort(np.resize(lottery(stems, seed), count)))


def check_poses(records: Records, poses: Sequence[str]) -> None:
    for pose in poses:
        present = set(np.unique(records.poses).tolist()) - {""}
        if pose_name(pose) not in present:
            advice = suggestion(pose, present) if present else "Poses come from a COCO attribute or from class_map."
            raise UserError(f"exclude_poses: no box has the pose '{pose}'. {advice}")


def without_poses(records: Records, poses: Sequence[str]) -> Records:
    """Boxes in these poses become ignore regions, and frames left with nothing else are dropped."""
    if not poses:
        return records
    excluded = np.isin(records.poses, [pose_name(pose) for pose in poses]) & ~records.ignored
    ignored = records.ignored | excluded
    emptied = (records.count_per_frame(excluded) > 0) & (records.count_per_frame(~ignored) == 0)
    return replace(records, ignored=ignored).take(~emptied)
