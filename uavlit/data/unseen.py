"""The frames that `validate` and `score` use: those that a run kept apart, and never silently any that it saw."""

import logging
from typing import NamedTuple

import numpy as np

from uavlit.config.card import ModelCard
from uavlit.config.schema import ScoringConfig
from uavlit.data.formats.layout import UNSPLIT
from uavlit.data.records import Records
from uavlit.data.seen import Seen, unpacked_digests
from uavlit.data.sources import Scored, chosen_frames, read_scored

log = logging.getLogger(__name__)


class FramesToScore(NamedTuple):
    records: Records
    seen: int | None  # how many of them the weights were trained on; None if the weights do not say


def frames_to_score(source: ScoringConfig, card: ModelCard) -> FramesToScore:
    seen = Seen.of(card)
    scored = _read_as_in_training(source, card, seen)
    records = scored.records
    if card.seen_frames is None:
        return FramesToScore(chosen_frames(records, source), None)
    was_seen = seen.among(records)
    asks_for_training = source.split is not None and all(map(_is_for_training, scored.splits))
    if not asks_for_training or source.split == "val":
        kept = _kept_apart(scored, was_seen, card)
        records = records.take(kept) if kept.any() else records
    records = chosen_frames(records, source)
    if count := int(seen.among(records).sum()):
        log.warning("%d of these %d frames were trained on, so the score is too high.", count, len(records))
    return FramesToScore(records, count)


def _read_as_in_training(source: ScoringConfig, card: ModelCard, seen: Seen) -> Scored:
    """On the run's own data, wherever that is now, the run's class map and other keys apply, so its score repeats."""
    scored = read_scored(source)
    own = [known for known in card.scored_sets.values() if _among(scored.records, known.frames).any()]
    if not own and "val" in card.scored_sets and seen.among(scored.records).any():
        own = [card.scored_sets["val"]]
    if not own:
        return scored
    inherited = {key: value for key, value in own[0].reading.items() if key not in source.model_fields_set}
    class_map = inherited.pop("class_map", None)
    again = source.model_copy(update=inherited)
    return scored if again == source and not class_map else read_scored(again, inherited=class_map)


def _kept_apart(scored: Scored, was_seen: np.ndarray, card: ModelCard) -> np.ndarray:
    records = scored.records
    held_out = _among(records, card.scored_sets["val"].frames if card.scored_sets else "")
    if held_out.any() and was_seen.any() and any(map(_is_for_training, scored.splits)):
        # The others are training frames, or have been added since and may be their neighbours.
        log.info("Of these %d frames, the %d that the run held out are scored.", len(records), held_out.sum())
        return held_out
    if was_seen.any() and not was_seen.all():
        log.warning("%d of these %d frames were trained on, and are left out.", was_seen.sum(), len(records))
    return ~was_seen


def _among(records: Records, packed_digests: str) -> np.ndarray:
    return np.isin(records.digests, unpacked_digests(packed_digests))


def _is_for_training(split: str) -> bool:
    return split in (UNSPLIT, "train", "trainval")
