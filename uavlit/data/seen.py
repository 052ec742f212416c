"""The frames that some weights were trained on, known by their content and not by their names."""

import base64
from dataclasses import dataclass, field

import numpy as np

from uavlit.config.card import ModelCard
from uavlit.data.records import Records

# The digest finds a copy of the file. The look and the marks together find the picture saved or resized anew.
_SIGNATURE = np.dtype([("digest", "<u8"), ("look", "u1", 16), ("marks", "<f4", 2)])
_MARK_TOLERANCE = 3e-4  # of a frame's side
_LOOK_TOLERANCE = 2  # grey levels
_MOST_CANDIDATES = 200  # frames with the same marks whose looks are compared


def packed(values: np.ndarray) -> str:
    return base64.b64encode(values.tobytes()).decode()


def unpacked_digests(text: str) -> np.ndarray:
    return np.frombuffer(base64.b64decode(text), "<u8")


@dataclass(frozen=True)
class Seen:
    signatures: np.ndarray = field(default_factory=lambda: np.zeros(0, _SIGNATURE))
    # The digests of the frames that the run scored, and so compared with its training frames pixel by pixel.
    scored: np.ndarray = field(default_factory=lambda: np.zeros(0, "<u8"))

    @staticmethod
    def of(card: ModelCard) -> "Seen":
        signatures = np.frombuffer(base64.b64decode(card.seen_frames or ""), _SIGNATURE)
        sets = [unpacked_digests(scored.frames) for scored in card.scored_sets.values()]
        return Seen(signatures, np.concatenate([np.zeros(0, "<u8"), *sets]))

    def and_also(self, records: Records) -> "Seen":
        """A rendered frame shows its background, so that counts as seen too."""
        backgrounds = np.zeros(len(records.background_digests), _SIGNATURE)
        backgrounds["digest"] = records.background_digests
        rows = np.concatenate([self.signatures, _signatures(records), backgrounds])
        rows = rows[np.unique(rows["digest"], return_index=True)[1]]
        return Seen(rows[rows["digest"] > 0], self.scored[~np.isin(self.scored, rows["digest"])])

    def among(self, records: Records) -> np.ndarray:
        """(n,) whether each frame was seen."""
        known = self.signatures["digest"]
        if not len(known) or not len(records):
            return np.zeros(len(records), bool)
        is_copy = np.isin(records.digests, known) | np.isin(records.background_digests, known)
        return is_copy | (self._look_alike(_signatures(records)) & ~np.isin(records.digests, self.scored))

    def _look_alike(self, asked: np.ndarray) -> np.ndarray:
        """Frames of a still camera all look alike, so the objects must be in the same places too."""
        known = self.signatures[np.argsort(self.signatures["marks"][:, 0])]
        first, last = (
            np.searchsorted(known["marks"][:, 0], asked["marks"][:, 0] + margin)
            for margin in (-_MARK_TOLERANCE, _MARK_TOLERANCE)
        )
        can_tell = asked["marks"].any(1) & asked["look"].any(1)
        found = np.zeros(len(asked), bool)
        for step in range(min(_MOST_CANDIDATES, (last - first)[can_tell].max(initial=0))):
            rows = np.flatnonzero(can_tell & (first + step < last))
            ours, theirs = asked[rows], known[first[rows] + step]
            same_places = np.abs(ours["marks"] - theirs["marks"]).max(1) < _MARK_TOLERANCE
            same_look = np.abs(ours["look"].astype(int) - theirs["look"]).max(1) <= _LOOK_TOLERANCE
            found[rows[same_places & same_look]] = True
        return found


def _signatures(records: Records) -> np.ndarray:
    """The look is a 4 x 4 thumbnail. The marks sum up the boxes' x and y, as fractions of the frame."""
    rows = np.zeros(len(records), _SIGNATURE)
    rows["digest"] = records.digests
    rows["look"] = records.thumbnails.reshape(-1, 4, 2, 4, 2).mean((2, 4)).reshape(-1, 16).round()
    owners = records.owners
    for axis in (0, 1):
        places = (records.boxes[:, axis] + 2 * records.boxes[:, axis + 2]) / records.sizes[owners, axis].clip(1)
        rows["marks"][:, axis] = np.bincount(owners, places, len(records)) / np.diff(records.offsets).clip(1) / 3
    return rows
