"""What a class name means, so that "Pedestrians" is known for a person and "UAV" for a drone."""

import re
from collections.abc import Sequence

from uavlit.io.names import folded


def _words(alternatives: str) -> str:
    return rf"(?<![a-z])({alternatives})(e?s)?(?![a-z])"


# The first that fits counts: an "unmanned aerial vehicle" is a drone.
_MEANINGS = {
    "person": "person|people|pedestrian|human|walker|swimmer",
    "drone": "drone|uav|quad|multi.?rotor|unmanned",
    "car": _words("car|automobile"),
    "van": _words("van"),
    "truck": _words("truck|lorry|lorries"),
    "bus": _words("bus"),
    "vehicle": _words("vehicle"),
    "motorbike": _words("motor|motor.?bike|motor.?cycle|scooter|moped"),
    "bicycle": _words("bicycle|bike|two.?wheeler"),
    "bird": _words("bird"),
    "helicopter": _words("helicopter"),
    "aeroplane": _words("aeroplane|airplane|plane"),
    "aircraft": _words("aircraft"),
    "boat": _words("boat|ship"),
    "animal": _words("animal|dog|cow|sheep|horse|deer"),
}
# Where a kind goes among classes that have none of its own for it.
_NEXT_BEST = {
    "car": ("vehicle",),
    "van": ("car", "vehicle"),
    "truck": ("vehicle",),
    "bus": ("truck", "vehicle"),
    "vehicle": ("car",),
    "motorbike": ("bicycle",),
    "helicopter": ("aircraft",),
    "aeroplane": ("aircraft",),
    "aircraft": ("aeroplane",),
}


def kind_of(name: str) -> str | None:
    """None for a name that means nothing we know."""
    return next((kind for kind, pattern in _MEANINGS.items() if re.search(pattern, folded(name))), None)


def class_for(kind: str | None, classes: Sequence[str]) -> int | None:
    """The position of the first of these classes that things of this kind belong to."""
    if kind is None:
        return None
    kinds = [kind_of(name) for name in classes]
    return next((kinds.index(one) for one in (kind, *_NEXT_BEST.get(kind, ())) if one in kinds), None)
