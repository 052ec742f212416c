"""The hold-out of format version 1, whose runs did not record theirs. It is made again once, to open such a run."""

from collections.abc import Iterator

import numpy as np

from uavlit.data.groups import flights, runs
from uavlit.data.leaks import same_pictures
from uavlit.data.records import Records
from uavlit.data.seen import Seen
from uavlit.data.splits import TooFewToSplitError
from uavlit.data.subsets import lottery


def hold_out(records: Records, seen: Seen) -> tuple[Records, Records]:
    for groups in _groupings(records):
        if len(np.unique(groups)) < 2:
            continue
        groups = groups.copy()
        for first, second in same_pictures(records, records, np.unique(groups, return_inverse=True)[1]):
            groups[groups == groups[second]] = groups[first]
        names, group_of, counts = np.unique(groups, return_inverse=True, return_counts=True)
        labelled = np.bincount(group_of, records.has_objects) > 0
        if labelled.sum() < 2:
            continue
        order = lottery(names, seed=0)
        candidates = order[labelled[order]]
        largest = candidates[counts[candidates].argmax()]
        first = candidates[candidates != largest][0]
        held = np.arange(len(names)) == first
        held_count = counts[first]
        for group in order[(order != first) & (order != largest)]:
            if held_count + counts[group] / 2 <= 0.2 * len(records):
                held[group] = True
                held_count += counts[group]
        return records.take(~held[group_of]), records.take(held[group_of])
    raise TooFewToSplitError("The run's data has no validation split, and its hold-out cannot be made again.")


def _groupings(records: Records) -> Iterator[np.ndarray]:
    if (known := records.sequences) is not None:
        yield known
    yield np.array([name.rpartition("/")[0] for name in records.names.tolist()])
    if (by_time := flights(records)) is not None:
        yield by_time
    for key in ("date_captured", "date"):
        if key in records.metadata:
            yield np.array([stamp[:10] for stamp in records.metadata[key].tolist()])
    order = np.argsort(records.names, kind="stable")
    steps = np.diff(records.thumbnails[order].astype(np.float32), axis=0)
    yield runs(order, np.sqrt((steps**2).mean(1)) > 4)
    yield runs(order, np.diff(np.arange(len(order)) * 5 // len(order)) > 0)
