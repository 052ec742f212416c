"""Matches detections to objects by COCO's rules, through hotcoco, with no cap on their number."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import hotcoco
import numpy as np

from uavlit.boxes import Detections, areas, covered_share, pairwise_iou, to_xywh
from uavlit.evaluation.scenes import batches_of_scenes
from uavlit.evaluation.truth import Truth

IOU_THRESHOLDS = np.linspace(0.5, 0.95, 10)
_NEARLY_HALF = 0.49  # the lowest threshold, less any rounding
_PAIRS_AT_ONCE = 500_000  # of a detection and a box


@dataclass(frozen=True)
class Matches:
    """d detections, best first, and the k objects that count. Every score is a sum over these."""

    frames: np.ndarray  # (d,)
    found: Detections
    hits: np.ndarray  # (thresholds, d) bool
    false_alarms: np.ndarray  # (thresholds, d) bool. Neither of the two: it lies on something ignored
    objects: np.ndarray  # (k,) rows of the truth's boxes
    object_frames: np.ndarray  # (k,)
    object_labels: np.ndarray  # (k,)
    object_scores: np.ndarray  # (k,) of the detection that found it at IoU 0.5, or -inf

    def where(self, detections: np.ndarray, objects: np.ndarray) -> "Matches":
        """Given rising indices of the detections, and a mask of the objects."""
        if len(detections) == len(self.frames) and objects.all():
            return self
        return replace(
            self,
            frames=self.frames[detections],
            found=self.found[detections],
            hits=self.hits[:, detections],
            false_alarms=self.false_alarms[:, detections],
            objects=self.objects[objects],
            object_frames=self.object_frames[objects],
            object_labels=self.object_labels[objects],
            object_scores=self.object_scores[objects],
        )

    def in_frames(self, chosen: np.ndarray) -> "Matches":
        return self.where(np.flatnonzero(chosen[self.frames]), chosen[self.object_frames])

    def of_class(self, label: int) -> "Matches":
        return self.where(np.flatnonzero(self.found.labels == label), self.object_labels == label)


class Matcher:
    def __init__(self, truth: Truth, detections: Sequence[Detections], reference_size: int | None = None) -> None:
        """With a `reference_size`, sizes are measured as if each frame's longer side had that many pixels."""
        if truth.labelled is not None:  # a frame says nothing of a class that its source does not label
            detections = [found[known[found.labels]] for found, known in zip(detections, truth.labelled, strict=True)]
        self.truth = truth
        self._owners = truth.owners
        self._zoom = reference_size / truth.sizes.max(1) if reference_size else np.ones(len(truth.sizes))
        self._frames = np.repeat(np.arange(len(detections)), [len(found) for found in detections])
        self._found = Detections.joined(detections)
        # Equal scores are ordered by image id, as pycocotools orders them.
        self._order = np.lexsort((truth.ids[self._frames], -self._found.scores))
        self.object_areas = areas(truth.boxes) * self._zoom[self._owners] ** 2
        self._ranked = self._frames[self._order], self._found[self._order]
        pairs, ious = _touching(truth, detections)
        box_labels = truth.labels[pairs[:, 1]]
        may_match = (box_labels < 0) | (box_labels == self._found.labels[pairs[:, 0]])
        self._pairs, self._pair_ious = pairs[may_match], ious[may_match]
        # (p, 2) ranks of detections, the best first, and the boxes of another class that they fit, the closest first.
        across = ~may_match & (ious >= IOU_THRESHOLDS[0])
        ranks = np.argsort(self._order)[pairs[across, 0]]
        self.pairs_across_classes = np.column_stack([ranks, pairs[across, 1]])[np.lexsort((-ious[across], ranks))]
        self._found_areas = areas(self._found.boxes) * self._zoom[self._frames] ** 2

    def match(self, area_range: tuple[float, float] = (0, np.inf), pose: str | None = None) -> Matches:
        """Objects outside the half-open range of areas, or in another pose, are ignored."""
        truth, (low, high) = self.truth, area_range
        regions = truth.ignored if pose is None else truth.ignored | (truth.poses != pose)
        counted = ~regions & (self.object_areas >= low) & (self.object_areas < high)
        matched, on_ignored = np.zeros((2, len(IOU_THRESHOLDS), len(self._found)), bool)
        object_scores = np.full(len(regions), -np.inf)
        # Most detections neither fit a box nor lie on a region, and the evaluator need not see them.
        pairs = self._pairs[(self._pair_ious > _NEARLY_HALF) | regions[self._pairs[:, 1]]]
        on_region = regions[pairs[:, 1]]
        for found, rows, scenes in batches_of_scenes(pairs, on_region) if counted.any() else ():
            results = self._evaluate(found, rows, scenes, regions, counted)
            chosen = found[_joined(result["dtIds"] for result in results) - 1]
            for level in range(len(IOU_THRESHOLDS)):
                matched[level, chosen] = _joined(result["dtMatched"][level] for result in results)
                on_ignored[level, chosen] = _joined(result["dtIgnore"][level] for result in results)
            partners = _joined(result["dtMatches"][0] for result in results)
            is_hit = matched[0, chosen] & ~on_ignored[0, chosen]
            object_scores[rows[partners[is_hit] - 1]] = self._found.scores[chosen[is_hit]]
        in_range = (self._found_areas >= low) & (self._found_areas < high)
        objects, order = np.flatnonzero(counted), self._order
        return Matches(
            *self._ranked,
            hits=(matched & ~on_ignored)[:, order],
            false_alarms=(~matched & in_range)[:, order],
            objects=objects,
            object_frames=self._owners[objects],
            object_labels=truth.labels[objects],
            object_scores=object_scores[objects],
        )

    def _evaluate(
        self,
        found: np.ndarray,
        rows: np.ndarray,
        scenes: tuple[np.ndarray, np.ndarray],
        regions: np.ndarray,
        counted: np.ndarray,
    ) -> list[dict]:
        """`scenes` has the image that the evaluator is to see each of the detections and of the boxes in."""
        coco = hotcoco.COCO.from_arrays(
            [{"id": scene, "width": 1, "height": 1} for scene in np.unique(scenes[0]).tolist()],
            [{"id": 0, "name": "any"}],
            scenes[1],
            np.zeros(len(rows), np.int64),
            to_xywh(self.truth.boxes[rows]),
            ids=np.arange(1, len(rows) + 1),
            area=np.where(counted[rows], 1.0, -1.0),  # only has to say whether the box is in the range below
            iscrowd=regions[rows],
        )
        detections = self._found[found]
        table = np.column_stack([scenes[0], to_xywh(detections.boxes), detections.scores, np.zeros(len(found))])
        evaluator = hotcoco.COCOeval(coco, coco.load_res(table), "bbox")
        settings = evaluator.params
        settings.max_dets, settings.area_rng, settings.area_rng_lbl = [len(found)], [[0, 1e300]], ["all"]
        evaluator.params = settings
        evaluator.evaluate()
        return [result for result in evaluator.eval_imgs if result and result["dtIds"] and result["gtIds"]]


def _joined(lists: Iterable[list]) -> np.ndarray:
    return np.fromiter(chain.from_iterable(lists), np.int64)


def _touching(truth: Truth, detections: Sequence[Detections]) -> tuple[np.ndarray, np.ndarray]:
    """(p, 2) detections and boxes on which they have about half of their area or more, and the IoU of each pair."""
    pairs, ious, first = [np.zeros((0, 2), np.int64)], [np.zeros(0)], 0
    for found, start, stop in zip(detections, truth.offsets[:-1], truth.offsets[1:], strict=True):
        boxes = truth.boxes[start:stop]
        for part, near in _strips(found.boxes, boxes):
            rows, columns = np.nonzero(covered_share(found.boxes[part], boxes[near]) > _NEARLY_HALF)
            ious.append(pairwise_iou(found.boxes[part], boxes[near])[rows, columns])
            pairs.append(np.column_stack([first + part[rows], start + near[columns]]))
        first += len(found)
    return np.concatenate(pairs), np.concatenate(ious)


def _strips(found: np.ndarray, boxes: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """A frame's detections from left to right, a few at a time, each time with the boxes that they may touch."""
    count = len(found) * len(boxes) // _PAIRS_AT_ONCE + 1
    if count == 1:
        yield np.arange(len(found)), np.arange(len(boxes))
        return
    for part in np.array_split(np.argsort(found[:, 0]), min(count, len(found))):
        yield part, np.flatnonzero((boxes[:, 2] > found[part, 0].min()) & (boxes[:, 0] < found[part, 2].max()))
