"""What the rendered targets should be like: from the settings, or as measured in the user's frames."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np
from scipy.stats import theilslopes

from uavlit.boxes import sides
from uavlit.config.parts import ClassSpec
from uavlit.data.records import class_positions
from uavlit.errors import UserError, suggestion
from uavlit.simulation.backgrounds import Background, load_backgrounds
from uavlit.simulation.config import SimConfig

MEASURED_FRAMES = 200
MEASURED_PER_FRAME = 10
MIN_MEASURED = 8  # with fewer clear objects than this, boxes are taken to be tight
MASK_EXCESS_PX = 1  # a mask takes in every pixel that its object touches, so it is this much larger than it looks
GREY_TOLERANCE = 2.0  # the mean difference between channels, in grey levels, of a thermal frame

_CLASS_WORDS = {
    "people": re.compile("person|people|pedestrian|human|walker|swimmer", re.IGNORECASE),
    "drones": re.compile("drone|uav|quad|multi.?rotor", re.IGNORECASE),
}
_NOT_DRAWN_AS_TARGETS = re.compile(
    r"(?<![a-z])(car|van|truck|bus|\w*vehicle|\w*cycle|\w*bike|motor|scooter|boat|ship|bird|\w*plane|aircraft|helicopter"
    r"|animal|dog|cow|sheep|horse|deer)(e?s)?(?![a-z])",
    re.IGNORECASE,
)
_SUBJECTS = {"simuav": "drones", "drones": "drones", "archangel": "people", "people": "people"}
_CLASS_NAMES = {"people": "person", "drones": "drone"}


@dataclass(frozen=True, eq=False)
class Looseness:
    """By how much a drawn box is wider and taller than its object: fixed + growth * the object's longer side."""

    fixed_px: np.ndarray = field(default_factory=lambda: np.zeros(2))
    growth: np.ndarray = field(default_factory=lambda: np.zeros(2))

    def loosen(self, box: np.ndarray) -> np.ndarray:
        margin = np.maximum(self.fixed_px + self.growth * sides(box).max(), 0) / 2
        return box + np.concatenate([-margin, margin])

    def tight_sides(self, boxes: np.ndarray) -> np.ndarray:
        """The inverse: the (n, 2) width and height of the objects in these drawn boxes."""
        drawn = sides(boxes)
        longer = ((drawn - self.fixed_px) / (1 + self.growth)).max(1, keepdims=True)
        return np.clip(drawn - self.fixed_px - self.growth * longer, drawn / 6, drawn)


@dataclass(frozen=True, eq=False)
class Style:
    subject: str  # people or drones
    classes: tuple[str, ...]
    label: int  # the targets' position in classes
    thermal: bool
    backgrounds: list[Background] = field(default_factory=list)
    looseness: Looseness = field(default_factory=Looseness)
    sizes_px: np.ndarray = field(default_factory=lambda: np.zeros(0))  # of the real objects, without their margins


def choose_style(config: SimConfig, earlier_backgrounds: Sequence[str] = ()) -> Style:
    if isinstance(config.scenario, ClassSpec):
        subject = getattr(config.scenario.imported(), "SUBJECT", "people")
    else:
        subject = _SUBJECTS.get(config.scenario)
    if subject and not config.backgrounds.path:
        _check_can_be_drawn(config.class_name or "", config)
        return Style(subject, (config.class_name or _CLASS_NAMES[subject],), 0, bool(config.sensor.thermal))

    backgrounds, classes = load_backgrounds(config.backgrounds, config.thermal_range, earlier_backgrounds)
    if not any(len(background.boxes) for background in backgrounds):
        if not subject:
            raise UserError(
                "The backgrounds hold no object to match. Use conf/sim/people.yaml or conf/sim/drones.yaml."
            )
        classes = classes or (config.class_name or _CLASS_NAMES[subject],)
    label = _target_label(config.class_name, subject, classes, backgrounds)
    _check_can_be_drawn(classes[label], config)
    boxes = np.concatenate([background.objects(label) for background in backgrounds])
    thermal, looseness = _measure(backgrounds[:: -(-len(backgrounds) // MEASURED_FRAMES)], label)
    return Style(
        subject or _guess_subject(classes[label], boxes),
        classes,
        label,
        thermal if config.sensor.thermal is None else config.sensor.thermal,
        backgrounds,
        looseness,
        np.sqrt(looseness.tight_sides(boxes).prod(1)),
    )


def _check_can_be_drawn(name: str, config: SimConfig) -> None:
    is_ours = any(word.search(name) for word in _CLASS_WORDS.values())
    if _NOT_DRAWN_AS_TARGETS.search(name) and not is_ours and not config.meshes and isinstance(config.scenario, str):
        raise UserError(
            f"The renderer's targets are people or drones, and they would be labelled '{name}'. Choose another class "
            "with --class_name, or give models of your own in meshes."
        )


def _target_label(name: str | None, subject: str | None, classes: tuple[str, ...], frames: list[Background]) -> int:
    """The class that was asked for, or else the commonest whose name fits the subject."""
    if name:
        if (label := class_positions([name], classes)[0]) < 0:
            raise UserError(f"class_name: the backgrounds have no class '{name}'. {suggestion(name, classes)}")
        return int(label)
    words = [_CLASS_WORDS[subject]] if subject else _CLASS_WORDS.values()
    fitting = [i for i, known in enumerate(classes) if any(word.search(known) for word in words)]
    if not fitting and (len(classes) > 1 or any(word.search(classes[0]) for word in _CLASS_WORDS.values())):
        raise UserError(
            f"No class of the backgrounds ({', '.join(classes)}) is known to mean {subject or 'people or drones'}. "
            "Say which one the rendered targets belong to with --class_name, or use another scenario."
        )
    return max(fitting or [0], key=lambda label: sum(len(frame.objects(label)) for frame in frames))


def _guess_subject(class_name: str, boxes: np.ndarray) -> str:
    for subject, word in _CLASS_WORDS.items():
        if word.search(class_name):
            return subject
    width, height = sides(boxes).T
    return "people" if (height > width).sum() * 2 >= len(boxes) else "drones"


def _measure(backgrounds: list[Background], label: int) -> tuple[bool, Looseness]:
    """Whether the frames are grey, and how loosely their boxes are drawn."""
    colourfulness, drawn, tight = [], [], []
    for background in backgrounds:
        image = background.read()
        colourfulness.append(np.ptp(image[::8, ::8], axis=2).mean())
        for box in background.objects(label)[:MEASURED_PER_FRAME]:
            if (extent := _object_sides(image, box)) is not None:
                drawn.append(sides(box))
                tight.append(extent)
    thermal = bool(np.median(colourfulness) < GREY_TOLERANCE)
    if len(tight) < MIN_MEASURED:
        return thermal, Looseness()
    longer, margins = np.max(tight, axis=1), np.subtract(drawn, tight)
    growth = np.zeros(2)
    if np.ptp(longer):
        growth = np.maximum([theilslopes(margin, longer).slope for margin in margins.T], 0)
    return thermal, Looseness(np.median(margins - growth * longer[:, None], axis=0), growth)


def _object_sides(image: np.ndarray, box: np.ndarray) -> np.ndarray | None:
    """The width and height of what stands out inside a box; None unless its surroundings are plain."""
    left, top, right, bottom = np.round(box).astype(int) + np.array([-2, -2, 2, 2])
    if min(left, top) < 0 or right > image.shape[1] or bottom > image.shape[0] or sides(box).min() < 3:
        return None
    crop = image[top:bottom, left:right].astype(np.float32)
    rim = np.ones(crop.shape[:2], bool)
    rim[2:-2, 2:-2] = False
    contrast = np.linalg.norm(crop - np.median(crop[rim], axis=0), axis=2)
    threshold = 0.3 * contrast[~rim].max()
    if threshold <= 1.5 * np.percentile(contrast[rim], 90):
        return None
    return np.array(cv2.boundingRect(((contrast > threshold) & ~rim).astype(np.uint8))[2:], float) + MASK_EXCESS_PX
