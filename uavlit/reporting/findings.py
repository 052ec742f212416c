"""A few plain sentences on how good a detector is, and where it is weakest."""

from collections.abc import Mapping
from itertools import permutations
from typing import Any

_FEWEST_OBJECTS = 15  # a slice with fewer says too little
_FEW_OBJECTS = 100  # rates from fewer are rough
_NOTABLE = 0.03
_FEWEST_MIX_UPS = 3

Scores = Mapping[str, Any]


def points(fraction: float | None) -> str:
    return "-" if fraction is None else f"{100 * fraction:.1f}"


def headline(part: Scores) -> dict[str, Any]:
    """A slice as it is shown: a class counts by its objects, so that one with four of them cannot decide."""
    return {**part, **part.get("weighted", {})}


def findings(metrics: Scores) -> list[str]:
    if not metrics["images"]:
        return ["No frame was kept for validation, so there is no score."]
    if metrics["ap50"] is None:
        return ["The set has no object to find, so there is no score."]
    extent = f"{metrics['objects']:,} objects in {metrics['images']:,} frames"
    overall = f"AP50 is {points(metrics['ap50'])}{_interval(metrics)} on {extent}."
    return [
        overall,
        *caveats(metrics),
        *_weaknesses(metrics),
        at_threshold(metrics),
        *mix_ups(metrics),
        *_reach(metrics["range"]),
    ]


def caveats(metrics: Scores) -> list[str]:
    sentences = []
    if seen := metrics.get("seen_frames"):
        sentences.append(f"{seen:,} of these frames were trained on, so the score is too high.")
    if reason := metrics.get("interval_withheld"):
        sentences.append(f"There is no 95% interval: {reason}.")
    return sentences


def at_threshold(metrics: Scores) -> str:
    stored, best = metrics["operating_points"].get("stored"), metrics["operating_points"]["best_f1"]
    if not (point := stored or best):
        return "It finds none of them."
    which = "At the stored threshold" if stored else "At the best threshold for these frames"
    doubt = f" That rests on only {metrics['objects']} objects." if metrics["objects"] < _FEW_OBJECTS else ""
    return (
        f"{which}, {point['threshold']:.2f}, it finds {point['recall']:.0%} of the objects, "
        f"with {point['false_alarms_per_frame']:.2f} false alarms a frame.{doubt}"
    )


def mix_ups(metrics: Scores) -> list[str]:
    """The commonest, if it is no accident."""
    names = list(metrics.get("classes", ()))
    pairs = permutations(range(len(names)), 2)
    count, true, found = max(((metrics["confusion"][i][j], i, j) for i, j in pairs), default=(0, 0, 0))
    if count < _FEWEST_MIX_UPS:
        return []
    objects = metrics["classes"][names[true]]["objects"]
    return [f"Its commonest mix-up is to take {names[true]} for {names[found]}: {count:,} of {objects:,} objects."]


def _interval(part: Scores) -> str:
    return " (95% interval {} to {})".format(*map(points, part["ap50_interval"])) if part["ap50_interval"] else ""


def _weaknesses(metrics: Scores) -> list[str]:
    overall = headline(metrics)["ap50"]
    worst: dict[str, dict[str, Any]] = {}
    for part in map(headline, metrics["slices"]):
        if "cell" not in part and part["objects"] >= _FEWEST_OBJECTS and part["ap50"] < overall - _NOTABLE:
            worst[part["by"]] = min(worst.get(part["by"], part), part, key=lambda candidate: candidate["ap50"])
    sentences = []
    for rank, part in enumerate(sorted(worst.values(), key=lambda part: part["ap50"])[:3]):
        where = (
            f"on objects of {part['value']} px" if part["by"] == "size" else f"where {part['by']} is {part['value']}"
        )
        doubt = " That may be chance." if part["ap50_interval"] and part["ap50_interval"][1] >= overall else ""
        opening = "It is also weak" if rank else "It is weakest"
        sentences.append(
            f"{opening} {where}: {points(part['ap50'])}{_interval(part)} on {part['objects']:,} objects.{doubt}"
        )
    return sentences or [f"No slice of {_FEWEST_OBJECTS} objects or more is clearly weaker than the rest."]


def _reach(found: dict[str, Any]) -> list[str]:
    if found["smallest_px"] is None:
        return [f"At that threshold it does not keep a recall of {found['recall']:.0%} at any size."]
    distance = f", which for this camera is out to {found['range_m']:.0f} m" if found["range_m"] else ""
    return [f"It keeps a recall of {found['recall']:.0%} down to objects {found['smallest_px']:.0f} px long{distance}."]
