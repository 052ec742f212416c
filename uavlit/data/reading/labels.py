"""What a reader collects for one split."""

from array import array
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np

from uavlit.data.records import BAD_LABELS, STILL, Problem
from uavlit.errors import UserError
from uavlit.io.names import relative_name

FRAME, LINE, CLASS_ID, IGNORED, CORNERS = 0, 1, 2, 3, slice(4, 8)  # the columns of Labels.rows
_COLUMNS = 8


class Frame(NamedTuple):
    path: str
    position: int
    name: str
    image_id: int | None
    label_file: str | None


class Labels:
    """Add a frame, then its boxes, then the next frame.

    Args:
        root: The set's folder. Frames are named from it, and a meta.csv is looked for in it.
        normalised: Boxes are in fractions of the frame, not in pixels.
        drops_repeats: A box that comes twice in a frame counts once.
    """

    def __init__(self, root: Path, *, normalised: bool = False, drops_repeats: bool = False) -> None:
        self.root, self.normalised, self.drops_repeats = root, normalised, drops_repeats
        self.classes: dict[int, str] = {}  # by the source's id
        self.unlabelled_classes: set[int] = set()  # ids of classes that show in the frames without having boxes
        self.frames: list[Frame] = []
        self.stated_sizes = array("q")  # each frame's width and height, or 0
        self.metadata: dict[str, dict[int, str]] = {}  # by field and frame
        self.poses: dict[int, str] = {}  # by row
        self.rejected: list[int] = []  # frames
        self.problems: list[Problem] = []  # of single frames and boxes
        self.notes: list[Problem] = []  # of how the split was understood. Every command shows them
        self.used: list[str] = []  # files that belong to the split, apart from those that its frames name
        self.failure: UserError | None = None
        self.postponed: Callable[[], None] | None = None  # slow work, which is left undone unless the split is used
        self._rows = array("d")
        self._named: dict[str, int] = {}  # a negative id for each class that boxes name, until `number_classes`

    def add_frame(
        self,
        path: Path | str,
        label_file: Path | str | None,
        *,
        name: str | None = None,
        image_id: int | None = None,
        size_wh: tuple[int, int] = (0, 0),
        position: int = STILL,
        metadata: Mapping[str, str] | None = None,
    ) -> None:
        """An image, or the frame of a video at `position`. With no label file it is presumed to be background."""
        self.stated_sizes.extend(size_wh)
        for key, value in (metadata or {}).items():
            self.metadata.setdefault(key, {})[len(self.frames)] = value
        name = name or relative_name(str(path), self.root)
        self.frames.append(Frame(str(path), position, name, image_id, str(label_file) if label_file else None))

    def add_box(
        self, box: Sequence[float], label: int | str, line: int = 0, ignored: bool = False, pose: str = ""
    ) -> None:
        """To the frame added last. `box` is left, top, right, bottom. `label` is a name, or an id in `classes`."""
        left, top, right, bottom = box
        if not (label.strip() if isinstance(label, str) else 0 <= label < 2**53):
            self.reject_frame(f"a box has the class '{label}', which is neither a name nor an id", line)
            return
        if isinstance(label, str):
            label = self._named.setdefault(label.strip(), -1 - len(self._named))
        if pose:
            self.poses[len(self._rows) // _COLUMNS] = pose
        self._rows.fromlist([len(self.frames) - 1, line, label, ignored, left, top, right, bottom])

    def add_boxes(self, frames: np.ndarray, lines: np.ndarray, class_ids: np.ndarray, boxes: np.ndarray) -> None:
        """Those of any frames, at once."""
        self._rows.frombytes(np.column_stack([frames, lines, class_ids, np.zeros(len(frames)), boxes]).tobytes())

    def reject_frame(self, message: str, line: int | None = None) -> None:
        """The frame added last has a label that cannot be understood, so its objects would pass for background."""
        self.reject(len(self.frames) - 1, message, line)

    def reject(self, frame: int, message: str, line: int | None = None) -> None:
        file = self.frames[frame].label_file or self.frames[frame].path
        self.rejected.append(frame)
        self.problems.append(Problem(file, line or None, message.removeprefix(file).strip(":,. "), BAD_LABELS))

    def leave_out_shape(self, shape: str, label: object) -> None:
        """The frame added last has a point or a line."""
        frame = self.frames[-1]
        message = f"a shape of {frame.name} is left out, as it has no area: {shape} '{label}'"
        self.problems.append(Problem(frame.label_file or frame.path, None, message))

    @contextmanager
    def reading(self) -> Iterator[None]:
        """A UserError in the block is raised when this split is used, and does not stop the others."""
        try:
            yield
        except UserError as error:
            self.failure = error

    @property
    def rows(self) -> np.ndarray:
        """(m, 8), a copy."""
        return np.array(self._rows).reshape(-1, _COLUMNS)

    def class_ids_used(self) -> set[int]:
        return set(map(int, set(self._rows[CLASS_ID::_COLUMNS])))

    def _number(self, names: Iterable[str]) -> None:
        ids = {name: class_id for class_id, name in self.classes.items()}
        for name in names:
            if name not in ids:
                ids[name] = max(self.classes, default=-1) + 1
                self.classes[ids[name]] = name
        class_ids = np.frombuffer(self._rows)[CLASS_ID::_COLUMNS]
        is_named = class_ids < 0
        final_ids = np.array([ids[name] for name in self._named])
        class_ids[is_named] = final_ids[(-1 - class_ids[is_named]).astype(int)]
        self._named = {}


def number_classes(splits: Collection[Labels]) -> None:
    """Gives ids to the classes that boxes name, in the order of the alphabet and over all splits, which then agree."""
    names = sorted({name for labels in splits for name in labels._named})
    for labels in splits:
        labels._number(names)
