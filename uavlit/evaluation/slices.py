"""AP on parts of a set: by size, class, pose or any metadata field, alone or crossed."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import chain, product
from typing import Any

import numpy as np

from uavlit.config.schema import EvalConfig
from uavlit.errors import UserError, suggestion
from uavlit.evaluation.bins import MOST_VALUES, SIZE_BINS, binned
from uavlit.evaluation.intervals import ap50_intervals
from uavlit.evaluation.matching import Matcher, Matches
from uavlit.evaluation.precision import average_precisions
from uavlit.evaluation.truth import Truth

MOST_CELLS = 5000
_BOX_FIELDS = ("size", "class", "pose")


@dataclass(frozen=True)
class _Axis:
    name: str
    values: list[str]
    frame_values: np.ndarray | None = None  # (n,) for a metadata field


def check_fields(truth: Truth, config: EvalConfig) -> None:
    known = [*_BOX_FIELDS, *truth.metadata]
    unknown = {name for names in config.by for name in names} - set(known)
    for name in unknown if len(truth.sizes) else ():
        raise UserError(f"eval.by: the data has no field '{name}'. {suggestion(name, known)}")


class Slicer:
    def __init__(self, matcher: Matcher, config: EvalConfig) -> None:
        self.truth, self.config = matcher.truth, config
        # A cached method would make a cycle, and keep every matching in memory until the collector comes.
        self.matches: Callable[..., Matches] = cache(partial(_matched, matcher, config.max_size))
        self.groups = self.truth.independent_groups if config.resamples else np.zeros(0)

    def scores(self, matches: Matches, frames: np.ndarray) -> dict[str, Any]:
        plain, weighted = average_precisions(matches)
        intervals = ap50_intervals(matches, self.groups, frames, self.config.resamples)
        scores: dict[str, Any] = {
            "images": int(frames.sum()),
            "objects": len(matches.objects),
            **plain,
            "ap50_interval": intervals.plain,
        }
        if intervals.withheld:
            scores["interval_withheld"] = intervals.withheld
        if weighted:
            scores["weighted"] = {**weighted, "ap50_interval": intervals.weighted}
        return scores

    def size_slices(self) -> list[dict[str, Any]]:
        return list(self._cells([self._axis("size")]))

    def slices(self) -> list[dict[str, Any]]:
        axes = {name: self._axis(name) for name in chain(self.truth.metadata, _BOX_FIELDS, *self.config.by)}
        crossings = dict.fromkeys([*_usual_crossings(axes), *self.config.by])
        return [cell for names in crossings for cell in self._cells([axes[name] for name in names])]

    def _axis(self, name: str) -> _Axis:
        if name == "size":
            return _Axis(name, list(SIZE_BINS))
        if name == "class":
            return _Axis(name, list(self.truth.classes))
        if name == "pose" and (poses := set(self.truth.poses[~self.truth.ignored].tolist()) - {""}):
            return _Axis(name, sorted(poses))
        return _Axis(name, *binned(self.truth.metadata[name])) if name in self.truth.metadata else _Axis(name, [])

    def _cells(self, axes: Sequence[_Axis]) -> Iterator[dict[str, Any]]:
        by = ",".join(axis.name for axis in axes)
        if np.prod([len(axis.values) for axis in axes], dtype=float) > MOST_CELLS:
            raise UserError(f"eval.by: {by} has more than {MOST_CELLS:,} cells, the limit.")
        for values in product(*(axis.values for axis in axes)):
            frames, of_boxes = np.ones(len(self.truth.sizes), bool), {}
            for axis, value in zip(axes, values, strict=True):
                if axis.frame_values is None:
                    of_boxes[axis.name] = value
                else:
                    frames &= axis.frame_values == value
            matches = self.matches(of_boxes.get("size"), of_boxes.get("pose"))
            if not frames.all():
                matches = matches.in_frames(frames)
            if "class" in of_boxes:
                matches = matches.of_class(self.truth.classes.index(of_boxes["class"]))
            cell = {"cell": list(values)} if len(axes) > 1 else {}
            yield {"by": by, "value": ",".join(values)} | cell | self.scores(matches, frames)


def _matched(matcher: Matcher, max_size: float | None, size: str | None, pose: str | None) -> Matches:
    """Sizes and poses change what is ignored, so each needs its own matching. All other slices only add up anew."""
    low, high = (side**2 for side in SIZE_BINS[size]) if size else (0, np.inf)
    if max_size:
        high = min(high, np.nextafter(max_size**2, np.inf))
    return matcher.match((low, high), pose)


def _usual_crossings(axes: dict[str, _Axis]) -> Iterator[tuple[str, ...]]:
    yield from ((name,) for name in _BOX_FIELDS)
    varied = [name for name, axis in axes.items() if 1 < len(axis.values) <= MOST_VALUES]
    yield from ((name,) for name in varied)
    # Archangel's Figure 13, or the nearest that the metadata allows.
    second = next((name for name in ("radius_m", "pitch_deg") if name in varied), None)
    if "altitude_m" in varied and second:
        yield "altitude_m", second
        if "pose" in varied:
            yield "altitude_m", second, "pose"
