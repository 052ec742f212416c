"""Boxes from instance masks, checked against the projection of what was asked for."""

from dataclasses import dataclass, field
from itertools import product
from typing import Any

import numpy as np
from scipy.ndimage import find_objects

from uavlit.boxes import areas, clipped
from uavlit.data.records import ANY_CLASS
from uavlit.simulation.backgrounds import Background
from uavlit.simulation.shots import Capture, Shot
from uavlit.simulation.style import Style

MIN_VISIBLE = 0.3  # a target that shows less of its projected box is an ignore region.
# A simulator's asset is not our mesh, so it may reach this many times as far from its origin.
REACH_TOLERANCE = 1.5

_UNIT_CUBE = np.array(list(product((-1, 1), repeat=3)))


class BadFrame(Exception):
    """A capture that does not show the shot. Another attempt may."""


@dataclass(frozen=True)
class Label:
    box: list[float]  # xyxy
    category: int
    ignored: bool
    attributes: dict[str, Any] = field(default_factory=dict)


def label_targets(shot: Shot, capture: Capture, style: Style) -> list[Label]:
    """A label for each target that can be seen, and for each other thing that has a class."""
    camera, labels, things = capture.camera, [], shot.targets + capture.others
    frame = (camera.width, camera.height)
    for number, window in enumerate(find_objects(capture.mask, len(things)) if things else [], 1):
        target = things[number - 1]
        label = style.labels.get(target.model.kind or "", style.label if number <= len(shot.targets) else None)
        if window is None or label is None:
            continue
        rows, columns = window
        box = np.array([columns.start, rows.start, columns.stop, rows.stop], float)

        reach = REACH_TOLERANCE * np.linalg.norm(target.model.corners * target.scale, axis=1).max()
        cube = _UNIT_CUBE @ camera.pose.rotation.T
        bounds = camera.project_box(target.pose.position + reach * cube)
        behind = camera.depth(target.pose.position) < -reach
        if behind or (box[:2] < bounds[:2] - 1).any() or (box[2:] > bounds[2:] + 1).any():
            raise BadFrame(f"{target.model.name} is seen at {box.tolist()}, which is not where it was put")

        attributes = target.attributes | {"mask_pixels": int((capture.mask[window] == number).sum())}
        mostly_hidden = not areas(box) >= MIN_VISIBLE * areas(target.projected_box(camera))  # NaN if partly behind
        mostly_hidden |= capture.obscure is not None and bool(capture.obscure[number - 1])
        drawn = clipped(style.looseness_of(label).loosen(box), frame).round(2)
        labels.append(Label(drawn.tolist(), label, bool(mostly_hidden), attributes))
    return labels


def inherited_labels(background: Background, classes: int) -> list[Label]:
    """The photograph's own labels. COCO can only ignore a region class by class."""
    rows = zip(background.boxes, background.labels, background.ignored, background.poses, strict=True)
    return [
        Label(box.tolist(), category, bool(ignored), {"pose": str(pose)} if pose else {})
        for box, label, ignored, pose in rows
        for category in (range(classes) if label == ANY_CLASS else [int(label)])
    ]
