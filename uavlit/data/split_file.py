"""split.json: the frames that a run trains on and validates on, by content. It holds however the data is moved."""

import hashlib
import logging
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from uavlit.data.records import Records
from uavlit.data.seen import packed, unpacked_digests
from uavlit.errors import UserError
from uavlit.io.files import write_json
from uavlit.io.text import read_json
from uavlit.io.versions import FORMAT_VERSION, check_format_version

log = logging.getLogger(__name__)

SPLIT_FILE = "split.json"


@dataclass(frozen=True)
class Split:
    """Digests, in the order in which the run has the frames."""

    real: np.ndarray
    synthetic: np.ndarray
    validation: np.ndarray
    validation_names: list[str]  # as its predictions call them

    @staticmethod
    def only_scoring(records: Records) -> "Split":
        return Split(records.digests[:0], records.digests[:0], records.digests, records.names.tolist())

    def to_plain(self) -> dict[str, Any]:
        """Without the names, which do not belong in a checkpoint that is passed on."""
        return {key: packed(getattr(self, key)) for key in ("real", "synthetic", "validation")}

    @staticmethod
    def from_plain(content: Mapping[str, Any]) -> "Split":
        real, synthetic, validation = (unpacked_digests(content[key]) for key in ("real", "synthetic", "validation"))
        return Split(real, synthetic, validation, content.get("validation_names", []))

    @staticmethod
    def read(path: Path) -> "Split":
        content = read_json(path)
        try:
            check_format_version(content["format_version"], path)
            return Split.from_plain(content)
        except (KeyError, TypeError, ValueError):
            raise UserError(f"{path} is damaged, or was not written by uavlit.") from None

    def write(self, path: Path) -> None:
        write_json(
            path, {"format_version": FORMAT_VERSION, "validation_names": self.validation_names} | self.to_plain()
        )


def frames_id(records: Records) -> str | None:
    """The same for two sets only if they have the same pictures. None if some cannot be read."""
    if not records.digests.all():
        return None
    return hashlib.sha256(np.sort(records.digests).tobytes()).hexdigest()[:16]


def places_of(digests: np.ndarray, records: Records) -> np.ndarray:
    """Where each of these frames is in the records, or -1. Files with the same content are taken in turn."""
    frames = defaultdict(list)
    for frame, digest in enumerate(records.digests.tolist()):
        frames[digest].append(frame)
    places, turns = [], dict.fromkeys(digests.tolist(), 0)
    for digest in digests.tolist():
        same = frames.get(digest, [-1])
        places.append(same[turns[digest] % len(same)])
        turns[digest] += 1
    return np.array(places, np.int64)


def found_again(digests: np.ndarray, records: Records, role: str) -> Records:
    """These frames, out of the records. A few may have been removed since."""
    places = places_of(digests, records)
    missing = int((places < 0).sum())
    if missing > len(places) / 2:
        raise UserError(
            f"{missing} of the {len(places)} {role} frames that the run started with are not in the data. Give the "
            "path of its own data, or start a new run with --model.init_from."
        )
    if missing:
        log.warning("%d of the run's %d %s frames are no longer in the data.", missing, len(places), role)
    return records.take(places[places >= 0])
