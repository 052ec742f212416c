"""Holds about a fifth of a set out for validation, keeping together what belongs together. Always the same."""

import logging
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from uavlit.data import groups as grouping
from uavlit.data.leaks import same_pictures
from uavlit.data.records import Records
from uavlit.data.seen import Seen
from uavlit.data.subsets import lottery
from uavlit.data.views import overlapping, sketches
from uavlit.errors import UserError

log = logging.getLogger(__name__)

VALIDATION_SHARE = 0.2
_ABOUT_A_FIFTH = (0.1, 0.34)
_MANY_FOLDERS = 5  # this many are taken for flights. Fewer are batches of labels, and each gives its own fifth
_COMPARED_AT_ONCE = 300  # frames, each with every other. A larger batch is compared only round its cuts
_BLOCKS = 4  # that a larger batch gives, so that they come from all over it
_STEP, _WIDEST_GAP = 8, 96  # frames
_MOST_GAP_SHARE = 1 / 3


class TooFewToSplitError(UserError):
    pass


@dataclass(frozen=True)
class _Cut:
    held: np.ndarray  # (n,) bool
    gap: np.ndarray  # (n,) bool: frames that are on neither side, as they overlap held ones
    basis: str
    is_clean: bool = True


def hold_out(records: Records, seen: Seen) -> tuple[Records, Records]:
    """The frames to train on, and those to validate on. `seen` are those of the weights that the run starts from."""
    cut = _cut(records)
    if cut and (was_seen := seen.among(records))[cut.held].any():
        cut = _cut_among_unseen(records, was_seen, np.isin(records.digests, seen.scored))
    if cut is None:
        raise TooFewToSplitError(
            "The data has no validation split, and too few different labelled frames to make one. Set data.val.path, "
            "or pass --data.val none to train on every frame."
        )
    gap = f" {cut.gap.sum()} frames that overlap them are not used." if cut.gap.any() else ""
    log.info(
        "There is no validation split, so %d of %d frames are held out, split by %s.%s --data.val none trains on all.",
        *(cut.held.sum(), len(records), cut.basis, gap),
    )
    if not cut.is_clean:
        log.warning("The held-out frames show the same scene as training frames, so their score will be too high.")
    return records.take(~cut.held & ~cut.gap), records.take(cut.held)


def _cut(records: Records) -> _Cut | None:
    kin, nothing = _kin(records), np.zeros(len(records), bool)
    folders = grouping.folders(records)
    is_newest = folders == folders.max()
    for basis, groups in grouping.stated_groupings(records):
        if (held := _whole_groups(records, _with_kin(groups, kin), is_newest)) is not None:
            return _Cut(held, nothing, basis)
    batches = folders if folders.max() + 1 < _MANY_FOLDERS else np.zeros_like(folders)
    for basis, groups in _likely_groupings(records, folders):
        held = _whole_groups(records, _with_kin(groups, kin), is_newest)
        if held is not None and _is_about_a_fifth(held) and not _takes_a_batch(held, batches, is_newest):
            return _Cut(held, nothing, basis)
    return _by_batch(records, _with_kin(batches, kin), kin) or _by_batch(records, np.zeros_like(folders), kin)


def _cut_among_unseen(records: Records, was_seen: np.ndarray, was_scored: np.ndarray) -> _Cut:
    """The frames that the starting weights were validated on, and a fifth of those that are new."""
    kin = _kin(records)
    stated = (groups for _, groups in grouping.stated_groupings(records) if len(np.unique(groups)) > 1)
    groups = _with_kin(next(stated, kin), kin)
    is_free = ~np.isin(groups, groups[was_seen])
    held, gap = is_free & np.isin(groups, groups[was_scored]), np.zeros(len(records), bool)
    new = np.flatnonzero(is_free & ~held)
    cut = _cut(records.take(new)) if len(new) else None
    if cut and (_is_about_a_fifth(cut.held) or not held.any()):
        held[new], gap[new] = cut.held, cut.gap
    if not (held & records.has_objects).any():
        raise UserError(
            "The weights of model.init_from were trained on these frames, so none is left to validate on. Set "
            "data.val.path to other frames, or pass --data.val none."
        )
    return _Cut(held, gap, "what the starting weights have not seen", cut is None or cut.is_clean)


def _kin(records: Records) -> np.ndarray:
    """Groups that are never parted: copies of one picture, a tool's variants of it, and frames rendered over it."""
    originals = grouping.originals(records)
    groups = grouping.joined(records.digests, grouping.pairs_within(originals, originals != ""))
    return grouping.joined(groups, same_pictures(records, records, groups))


def _with_kin(groups: np.ndarray, kin: np.ndarray) -> np.ndarray:
    return grouping.joined(groups, grouping.pairs_within(kin, np.ones(len(kin), bool)))


def _likely_groupings(records: Records, folders: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    if folders.max() + 1 >= _MANY_FOLDERS:
        yield "folder", folders
    if (flights := grouping.flights(records)) is not None:
        yield "capture time", flights


def _is_about_a_fifth(held: np.ndarray) -> bool:
    return bool(_ABOUT_A_FIFTH[0] <= held.mean() <= _ABOUT_A_FIFTH[1])


def _takes_a_batch(held: np.ndarray, batches: np.ndarray, is_newest: np.ndarray) -> bool:
    return bool(held[is_newest].all()) or any(held[batches == batch].all() for batch in np.unique(batches))


def _whole_groups(records: Records, groups: np.ndarray, is_newest: np.ndarray) -> np.ndarray | None:
    """Groups drawn by lot, the newest last, up to a fifth of those with objects and a fifth of those without.

    None if the objects are all in one group.
    """
    counts, has_objects = np.bincount(groups), np.bincount(groups, records.has_objects) > 0
    if has_objects.sum() == 1 or len(counts) == 1:
        return None
    tickets = np.full(len(counts), np.iinfo(np.uint64).max)
    np.minimum.at(tickets, groups, records.digests)  # so that renaming files changes nothing
    order = lottery(tickets, seed=0)
    order = order[np.argsort(np.bincount(groups, is_newest)[order] > 0, kind="stable")]
    chosen = _up_to_a_fifth(order[has_objects[order]], counts, at_least_one=True)
    chosen += _up_to_a_fifth(order[~has_objects[order]], counts, at_least_one=False)
    return np.isin(groups, chosen)


def _up_to_a_fifth(candidates: np.ndarray, counts: np.ndarray, at_least_one: bool) -> list[int]:
    wanted = VALIDATION_SHARE * counts[candidates].sum()
    chosen, passed_over, total = [], [], 0
    for group in candidates.tolist():
        comes_closer = total + counts[group] / 2 <= wanted
        if comes_closer and total + counts[group] <= 1.25 * wanted + 0.5:
            chosen.append(group)
            total += counts[group]
        else:
            passed_over.append(group)
    if at_least_one and total < wanted / 2 and len(passed_over) > 1:
        smallest = min(passed_over, key=counts.__getitem__)
        if not chosen or total + counts[smallest] <= 2 * wanted:
            chosen.append(smallest)
    return chosen


def _by_batch(records: Records, batches: np.ndarray, kin: np.ndarray) -> _Cut | None:
    held, gap, is_clean = np.zeros(len(records), bool), np.zeros(len(records), bool), True
    for batch in np.unique(batches):
        frames = np.flatnonzero(batches == batch)
        split = _by_scene if len(frames) <= _COMPARED_AT_ONCE else _by_blocks
        with suppress(TooFewToSplitError):
            cut = split(records.take(frames), np.unique(kin[frames], return_inverse=True)[1])
            held[frames], gap[frames], is_clean = cut.held, cut.gap, is_clean and cut.is_clean
    return _Cut(held, gap, "what they show", is_clean) if (held & records.has_objects).any() else None


def _by_scene(records: Records, kin: np.ndarray) -> _Cut:
    """Whole scenes if they come to a fifth, or else one end of a scene, with a gap after it."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    drawn, nothing = sketches(records), np.zeros(len(records), bool)
    links = overlapping(drawn, drawn)
    links |= links.T | (kin[:, None] == kin)
    scenes = _whole_groups(records, grouping.joined(kin, np.argwhere(links).tolist()), nothing)
    if scenes is not None and _is_about_a_fifth(scenes):
        return _Cut(scenes, nothing, "")
    # The second order puts overlapping frames side by side, whatever their names.
    orders = grouping.capture_order(records), reverse_cuthill_mckee(csr_array(links), symmetric_mode=True)
    ends = [_first_fifths(records, order, kin, parts=1) for order in orders]
    labelled = records.has_objects
    cuts = [_Cut(held, _gives_away(links[held], labelled[held], labelled) & ~held, "") for held in ends]
    best = min(cuts, key=lambda cut: cut.gap.sum())
    if _is_affordable(best, records):
        return best
    return _Cut(scenes, nothing, "") if scenes is not None else _Cut(ends[0], nothing, "", is_clean=False)


def _by_blocks(records: Records, kin: np.ndarray) -> _Cut:
    """Stretches of consecutive frames. The training frames beside each are left out for as long as they overlap it."""
    order = grouping.capture_order(records)
    held, gap, is_clean = _first_fifths(records, order, kin, _BLOCKS), np.zeros(len(records), bool), True
    for frames in (order, order[::-1]):
        ends = np.flatnonzero(held[frames[:-1]] & ~held[frames[1:]]) + 1
        for end in ends[: 2 * _BLOCKS]:  # any further ones are those of scattered copies
            before = frames[max(0, end - _STEP) : end]
            following = frames[end : end + _WIDEST_GAP + 1]
            overlaps = _overlapping_run(records, before[held[before]], following)
            is_clean &= not overlaps[_WIDEST_GAP:].any()
            gap[following[overlaps]] = True
    cut = _Cut(held, gap & ~held, "", is_clean)
    return cut if is_clean and _is_affordable(cut, records) else _Cut(held, np.zeros_like(gap), "", is_clean=False)


def _overlapping_run(records: Records, held: np.ndarray, following: np.ndarray) -> np.ndarray:
    """Whether each following frame overlaps a held one. The search ends where several in a row do not."""
    drawn, overlaps = sketches(records.take(held)), np.zeros(len(following), bool)
    has_objects = records.has_objects
    for start in range(0, len(following), _STEP):
        step = slice(start, start + _STEP)
        links = overlapping(drawn, sketches(records.take(following[step])))
        overlaps[step] = _gives_away(links, has_objects[held], has_objects[following[step]])
        if not links.any():
            break
    return overlaps


def _gives_away(links: np.ndarray, held_have_objects: np.ndarray, others_have_objects: np.ndarray) -> np.ndarray:
    """From (held, others) overlaps to the others that must go. Labels are not given up for an empty held frame."""
    return (links & (held_have_objects[:, None] | ~others_have_objects)).any(0)


def _first_fifths(records: Records, order: np.ndarray, kin: np.ndarray, parts: int) -> np.ndarray:
    """The first fifth of each of so many parts, and so of the frames with objects, however few those are."""

    def by_weight(weights: np.ndarray) -> np.ndarray:
        starts = (np.cumsum(weights[order]) - weights[order]) / max(weights.sum(), 1e-9) + 1e-9
        return np.isin(kin, kin[order[(starts * parts % 1 < VALIDATION_SHARE) & (weights[order] > 0)]])

    labelled = _labelled_or_all(records)
    # Unbroken stretches are best. In them, frames with objects weigh as much together as all frames do.
    stretches = by_weight(labelled / labelled.sum() + 1 / len(records))
    if _is_about_a_fifth(stretches[labelled]):
        return stretches
    for held in (by_weight(labelled * 1.0) | by_weight(~labelled * 1.0), stretches):
        if labelled[held].any() and labelled[~held].any():
            return held
    raise TooFewToSplitError


def _is_affordable(cut: _Cut, records: Records) -> bool:
    labelled = _labelled_or_all(records)
    leaves_objects = (labelled & ~cut.held & ~cut.gap).any()
    return bool(max(cut.gap.mean(), cut.gap[labelled].mean()) <= _MOST_GAP_SHARE and leaves_objects)


def _labelled_or_all(records: Records) -> np.ndarray:
    """A batch without any object is split as if all its frames had one."""
    return records.has_objects if records.has_objects.any() else np.ones(len(records), bool)
