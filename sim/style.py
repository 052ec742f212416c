"""What is labelled as which class, and what it should look like: from the settings, or as in the user's frames."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from uavlit.boxes import sides
from uavlit.config.kinds import class_for, kind_of
from uavlit.config.parts import ClassSpec
from uavlit.data.data_set import DataSet
from uavlit.data.reading.refusal import UnlabelledError
from uavlit.data.records import class_positions
from uavlit.errors import UserError, some_of, suggestion
from uavlit.simulation.backgrounds import Background, load_backgrounds
from uavlit.simulation.config import SimConfig
from uavlit.simulation.measuring import Looseness, measure

log = logging.getLogger(__name__)

GROUND_KINDS = ("person", "car", "van", "truck", "bus", "bicycle", "motorbike")
FLYING_KINDS = ("drone", "bird", "aeroplane", "helicopter")

_SUBJECTS = {"simuav": "drones", "drones": "drones", "archangel": "people", "people": "people"}
_MAIN_KINDS = {"people": "person", "drones": "drone"}
_ALL_CLASSES = ("person", "car", "truck", "bicycle", "drone", "bird", "aircraft")
_CLASSES_DRAWN = {"people": _ALL_CLASSES, "drones": _ALL_CLASSES, "simuav": ("drone", "bird")}


@dataclass(frozen=True, eq=False)
class Style:
    subject: str  # people or drones: whether the camera looks down or up
    classes: tuple[str, ...]
    label: int  # the main class's position in classes
    thermal: bool
    labels: dict[str, int] = field(default_factory=dict)  # for each kind of thing that has a class
    backgrounds: list[Background] = field(default_factory=list)
    black_hot: bool = False  # whether the backgrounds are
    looseness: dict[int, Looseness] = field(default_factory=dict)  # by label
    sizes_px: dict[int, np.ndarray] = field(default_factory=dict)  # by label: of real objects, without their margins
    margin_px: float = 0  # of the classes whose looseness is not measured

    def looseness_of(self, label: int) -> Looseness:
        return self.looseness.get(label) or Looseness(np.full(2, self.margin_px))

    @property
    def drawn_classes(self) -> list[str]:
        """Those whose every instance is labelled. Of the others, a rendered frame says nothing."""
        return [self.classes[label] for label in sorted({self.label, *self.labels.values()})]


def choose_style(config: SimConfig, earlier_backgrounds: Sequence[str] = ()) -> Style:
    if isinstance(config.scenario, ClassSpec):
        subject = getattr(config.scenario.imported(), "SUBJECT", "people")
    else:
        subject = _SUBJECTS.get(config.scenario)
    if subject and not config.backgrounds.path:
        return _as_set(config, subject)

    backgrounds, classes = _backgrounds(config, earlier_backgrounds)
    has_objects = any(not background.ignored.all() for background in backgrounds)
    if not subject and not has_objects:
        raise UserError("The backgrounds hold no object to match. Use conf/sim/people.yaml or conf/sim/drones.yaml.")
    style = _as_set(config, subject) if subject and not classes else _as_labelled(config, subject, classes, backgrounds)
    return _measured(style, config, backgrounds)


def _backgrounds(config: SimConfig, earlier: Sequence[str]) -> tuple[list[Background], tuple[str, ...]]:
    """With their classes, of which unlabelled footage has none."""
    source, data_sets, unlabelled = config.backgrounds, [], []
    for path in source.path:
        try:
            data_sets.append(DataSet(path, source))
        except UnlabelledError:
            unlabelled.append(path)
    backgrounds, classes = load_backgrounds(source, data_sets, config.thermal_range, earlier) if data_sets else ([], ())
    if unlabelled:
        from uavlit.simulation.footage import footage_backgrounds

        backgrounds += footage_backgrounds(unlabelled, config.frames, config.thermal_range)
    return backgrounds, classes


def _as_set(config: SimConfig, subject: str) -> Style:
    """With the classes that the settings name, or else all that the scenario draws."""
    main_kind = _MAIN_KINDS[subject]
    main = config.class_name or main_kind
    if kind_of(main) not in (None, main_kind) and not config.stand_in_meshes and isinstance(config.scenario, str):
        raise UserError(
            f"class_name: this scenario's {subject} would be labelled '{main}'. To label only that class, set "
            f"classes to [{main}]. For models of your own, give meshes."
        )
    drawn = _CLASSES_DRAWN.get(str(config.scenario), ()) if config.backend != "airsim" else ()
    others = [name for name in drawn if name != main_kind and kind_of(name) != kind_of(main)]
    listed = [main if config.class_name and kind_of(name) == main_kind else name for name in config.classes]
    classes = tuple(dict.fromkeys([*(listed or [main, *others]), *config.mesh_classes]))
    labels = _labels(config, classes, classes)
    position = int(class_positions([main], classes)[0])
    label = position if position >= 0 else labels.get(main_kind)
    if label is not None and not config.stand_in_meshes:
        labels[main_kind] = label
    if label is None and (config.stand_in_meshes or config.scenario not in ("people", "drones")):
        raise UserError(f"classes must have '{main}', the class of this scenario's targets.")
    style = Style(subject, classes, label or 0, bool(config.sensor.thermal), labels, margin_px=config.margin_px)
    if unknown := [name for number, name in enumerate(classes) if number != label and number not in labels.values()]:
        raise UserError(
            f"classes: nothing that is drawn is called {some_of(unknown)}. {suggestion(unknown[0], _ALL_CLASSES)}"
        )
    return style


def _as_labelled(config: SimConfig, subject: str | None, classes: tuple[str, ...], frames: list[Background]) -> Style:
    """With the backgrounds' classes. Of two that mean the same, the commoner gets what is drawn."""
    boxes = [np.concatenate([frame.objects(label) for frame in frames]) for label in range(len(classes))]
    commonest_first = [classes[label] for label in np.argsort([-len(one) for one in boxes], kind="stable")]
    wanted = _wanted(config.classes, classes)
    labels = _labels(config, classes, [name for name in commonest_first if name in wanted or not wanted])
    label = _main_label(config, subject, classes, labels, [len(one) for one in boxes])
    if label in labels.values() and not config.stand_in_meshes:
        flies = any(labels.get(kind) == label for kind in FLYING_KINDS)
        subject = subject or ("drones" if flies else "people")
    else:  # its name says nothing that we know
        if kind_of(classes[label]) not in (None, *_MAIN_KINDS.values()) and not config.stand_in_meshes:
            raise UserError(f"class_name: nothing that is drawn is a '{classes[label]}'. Give meshes of your own.")
        width, height = sides(boxes[label]).T
        is_upright = (height > width).sum() * 2 >= len(width)
        known = {"person": "people", "drone": "drones"}.get(kind_of(classes[label]) or "")
        subject = subject or known or ("people" if is_upright else "drones")
        labels |= {} if config.stand_in_meshes else {_MAIN_KINDS[subject]: label}
    style = Style(subject, classes, label, False, labels, margin_px=config.margin_px)
    if left_out := [name for name in wanted or classes if name not in style.drawn_classes]:
        log.warning(
            "Nothing is drawn for %s, so only your own boxes teach it. To draw it, give a mesh of that class_name.",
            some_of(left_out),
        )
    return style


def _wanted(names: Sequence[str], classes: Sequence[str]) -> list[str]:
    """The classes that these names stand for. A lone class stands for a recipe's person or drone, whatever its name."""
    if len(classes) == 1:
        return list(classes)
    wanted = []
    for name in names:
        by_meaning = class_for(kind_of(name), classes) if class_positions([name], classes)[0] < 0 else None
        wanted.append(classes[_position(name, classes, "classes") if by_meaning is None else by_meaning])
    return wanted


def _labels(config: SimConfig, classes: Sequence[str], candidates: Sequence[str]) -> dict[str, int]:
    """For each kind, the position in `classes` of the first of the candidates that it belongs to."""
    found = {kind: class_for(kind, candidates) for kind in GROUND_KINDS + FLYING_KINDS}
    labels = {kind: classes.index(candidates[place]) for kind, place in found.items() if place is not None}
    return labels | {name: _position(name, classes, "meshes") for name in config.mesh_classes}


def _position(name: str, classes: Sequence[str], key: str) -> int:
    if (label := class_positions([name], classes)[0]) >= 0:
        return int(label)
    raise UserError(f"{key}: there is no class '{name}'. {suggestion(name, classes)}")


def _main_label(
    config: SimConfig, subject: str | None, classes: Sequence[str], labels: dict[str, int], counts: list[int]
) -> int:
    """The class that was asked for, or else the commonest that the scenario is about."""
    if config.class_name:
        return _position(config.class_name, classes, "class_name")
    kinds = {"people": GROUND_KINDS, "drones": FLYING_KINDS}.get(subject or "", GROUND_KINDS + FLYING_KINDS)
    fitting = {labels[kind] for kind in (*kinds, *config.mesh_classes) if kind in labels}
    # A lone class of an unknown name, such as "target", is taken for people or drones. One called "boat" is not.
    if not fitting and (len(classes) > 1 or labels or (kind_of(classes[0]) and not config.stand_in_meshes)):
        raise UserError(
            f"No class of the backgrounds ({', '.join(classes)}) is known to mean something that this scenario draws. "
            "Say which one its targets belong to with --class_name, give meshes, or use another scenario."
        )
    return max(sorted(fitting) or [0], key=counts.__getitem__)


def _measured(style: Style, config: SimConfig, backgrounds: list[Background]) -> Style:
    labels = {style.label, *style.labels.values()}
    is_grey, looseness, is_dark = measure(backgrounds, labels)
    thermal = is_grey if config.sensor.thermal is None else config.sensor.thermal
    # Vehicles are as often cold as warm, so only living or flying things tell the polarity.
    telling = [style.labels[kind] for kind in ("person", "drone", "bird") if style.labels.get(kind) in is_dark]
    looks_black_hot = bool(telling) and is_dark[telling[0]]
    black_hot = thermal and (looks_black_hot if config.sensor.black_hot is None else config.sensor.black_hot == 1)
    style = replace(style, thermal=thermal, black_hot=black_hot, looseness=looseness)
    boxes = {label: np.concatenate([frame.objects(label) for frame in backgrounds]) for label in labels}
    return replace(
        style,
        backgrounds=[replace(background, black_hot=black_hot) for background in backgrounds],
        sizes_px={label: style.looseness_of(label).tight_sizes(own) for label, own in boxes.items() if len(own)},
    )
