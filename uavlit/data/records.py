"""Labelled frames as flat arrays, which forked loader workers share without copying."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from uavlit.boxes import areas
from uavlit.data import groups
from uavlit.io.names import folded

ANY_CLASS = -1  # the label of an ignore region that holds for every class
STILL = -1  # the video position of a frame that is an image file
BAD_PIXELS, BAD_LABELS = 1, 2  # the bits of Records.faults

_PER_FRAME = ("paths", "positions", "names", "ids", "sizes", "faults", "times", "thumbnails", "digests")
_PER_BOX = ("boxes", "labels", "ignored", "poses")


@dataclass(frozen=True)
class Problem:
    file: str
    line: int | None
    message: str
    fault: int = 0  # BAD_PIXELS or BAD_LABELS if it makes a frame unusable

    def __str__(self) -> str:
        return f"{self.file}{f', line {self.line}' if self.line else ''}: {self.message}"


@dataclass(frozen=True)
class Records:
    """n frames with m boxes. Frame i has the boxes from offsets[i] to offsets[i + 1]."""

    paths: np.ndarray  # (n,) str, absolute
    positions: np.ndarray  # (n,) frame number within a video, or STILL
    names: np.ndarray  # (n,) str, as the source calls them
    ids: np.ndarray  # (n,) the source's image ids
    sizes: np.ndarray  # (n, 2) width, height
    faults: np.ndarray  # (n,) 0 for a usable frame
    times: np.ndarray  # (n,) capture time in seconds from EXIF, 0 if unknown
    thumbnails: np.ndarray  # (n, 64) uint8, to find pictures that come twice
    digests: np.ndarray  # (n,) uint64, of the file's content and the position in it; 0 if it cannot be read
    offsets: np.ndarray  # (n + 1,)
    boxes: np.ndarray  # (m, 4)
    labels: np.ndarray  # (m,) position in classes, or ANY_CLASS
    ignored: np.ndarray  # (m,) bool: neither an object nor background
    poses: np.ndarray  # (m,) str, empty if unknown
    classes: tuple[str, ...]
    category_ids: tuple[int, ...]  # the source's id of each class
    metadata: dict[str, np.ndarray] = field(default_factory=dict)  # each (n,) str, empty if unknown
    problems: tuple[Problem, ...] = ()
    # The class that each of the source's class ids and lower-case names has become; empty if none.
    class_aliases: dict[int | str, str] = field(default_factory=dict)
    # (n, classes) whether a frame's source labels a class. For any other the frame says nothing. None: all do.
    labelled: np.ndarray | None = None
    has_own_ids: bool = False  # the labels state the image ids. Otherwise they are positions in the split

    def __len__(self) -> int:
        return len(self.paths)

    def span(self, frame: int) -> slice:
        """Where a frame's boxes are in the per-box arrays."""
        return slice(self.offsets[frame], self.offsets[frame + 1])

    @property
    def owners(self) -> np.ndarray:
        """(m,) the frame of each box."""
        return np.repeat(np.arange(len(self)), np.diff(self.offsets))

    @property
    def sequences(self) -> np.ndarray | None:
        """(n,) the flight or clip of each frame, if any is known. A frame with none is a sequence of its own."""
        for key in ("sequence", "clip", "flight", "video"):
            if key in self.metadata and (self.metadata[key] != "").any():
                return np.where(self.metadata[key] == "", self.paths, self.metadata[key])
        return None

    @property
    def independent_groups(self) -> np.ndarray:
        return groups.independent_groups(self)

    @property
    def background_digests(self) -> np.ndarray:
        """(n,) the digest of the real frame that each was rendered over, or 0."""
        texts = self.metadata.get("background_digest")
        if texts is None:
            return np.zeros(len(self), np.uint64)
        return np.array([int(text[:16] or "0", 16) for text in texts.tolist()], np.uint64)

    @property
    def has_objects(self) -> np.ndarray:
        return self.count_per_frame(~self.ignored) > 0

    def labelled_classes(self) -> np.ndarray:
        """`labelled`, always as an array."""
        return np.ones((len(self), len(self.classes)), bool) if self.labelled is None else self.labelled

    def count_per_frame(self, chosen_boxes: np.ndarray) -> np.ndarray:
        return np.bincount(self.owners[chosen_boxes], minlength=len(self))

    def object_sizes(self) -> np.ndarray:
        """The square root of each object's area, in pixels."""
        return np.sqrt(areas(self.boxes[~self.ignored]))

    def take(self, frames: np.ndarray) -> "Records":
        """The frames with these indices, which may repeat, or under this mask."""
        frames = np.arange(len(self))[frames]
        counts = np.diff(self.offsets)[frames]
        offsets = offsets_of(counts)
        rows = np.repeat(self.offsets[frames] - offsets[:-1], counts) + np.arange(offsets[-1])
        return replace(
            self,
            offsets=offsets,
            labelled=None if self.labelled is None else self.labelled[frames],
            metadata={key: values[frames] for key, values in self.metadata.items()},
            **{name: getattr(self, name)[frames] for name in _PER_FRAME},
            **{name: getattr(self, name)[rows] for name in _PER_BOX},
        )

    def keeping_boxes(self, kept: np.ndarray) -> "Records":
        offsets = offsets_of(self.count_per_frame(kept))
        return replace(self, offsets=offsets, **{name: getattr(self, name)[kept] for name in _PER_BOX})

    def with_classes_first(self, classes: Sequence[str], category_ids: Sequence[int]) -> "Records":
        """Relabelled so that these classes come first, followed by any others that the frames have."""
        names, ids = list(classes), list(category_ids)
        for name, category_id in zip(self.classes, self.category_ids, strict=True):
            if class_positions([name], names)[0] < 0:
                names.append(name)
                ids.append(max(ids) + 1 if category_id in ids else category_id)
        relabel = np.append(class_positions(self.classes, names), ANY_CLASS)
        labelled = None
        # A source that names no class at all is a folder of backgrounds, which are empty of every class.
        if self.labelled is not None or 0 < len(self.classes) < len(names):
            labelled = np.zeros((len(self), len(names)), bool)
            labelled[:, relabel[:-1]] = self.labelled_classes()
        return replace(
            self, labels=relabel[self.labels], classes=tuple(names), category_ids=tuple(ids), labelled=labelled
        )


def offsets_of(counts: np.ndarray | Sequence[int]) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(counts)]).astype(np.int64)


def class_positions(names: Sequence[str], among: Sequence[str]) -> np.ndarray:
    """Where each name stands in another list of classes, whatever the form of its letters; -1 if it is not there."""
    positions = {folded(name): position for position, name in enumerate(among)}
    return np.array([positions.get(folded(name), -1) for name in names], np.int64)


def concatenated(parts: Sequence[Records]) -> Records:
    """One set from several, with classes matched by name."""
    names, ids = parts[0].classes, parts[0].category_ids
    for part in parts[1:]:
        widened = part.take(np.arange(0)).with_classes_first(names, ids)
        names, ids = widened.classes, widened.category_ids
    aligned = [part.with_classes_first(names, ids) for part in parts]
    is_uneven = any(part.labelled is not None for part in aligned)
    columns = {name: np.concatenate([getattr(part, name) for part in aligned]) for name in _PER_FRAME + _PER_BOX}
    keys = dict.fromkeys(key for part in parts for key in part.metadata)
    return Records(
        offsets=offsets_of(np.concatenate([np.diff(part.offsets) for part in parts])),
        classes=names,
        category_ids=ids,
        labelled=np.concatenate([part.labelled_classes() for part in aligned]) if is_uneven else None,
        metadata={key: np.concatenate([p.metadata.get(key, np.full(len(p), "")) for p in parts]) for key in keys},
        problems=tuple(problem for part in parts for problem in part.problems),
        class_aliases={alias: name for part in reversed(parts) for alias, name in part.class_aliases.items()},
        has_own_ids=all(part.has_own_ids for part in parts),
        **columns,
    )
