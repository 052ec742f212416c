"""A few plain sentences on how good a detector is, and where it is weakest."""

from typing import Any

from uavlit.reporting.terminal import points

_FEWEST_OBJECTS = 15  # a slice with fewer says too little
_NOTABLE = 0.03


def findings(metrics: dict[str, Any]) -> list[str]:
    if metrics["ap50"] is None:
        return ["The set has no object to find, so there is no score."]
    extent = f"{metrics['objects']:,} objects in {metrics['images']:,} frames"
    overall = f"AP50 is {points(metrics['ap50'])}{_interval(metrics)} on {extent}."
    return [overall, *_weaknesses(metrics), _threshold(metrics), *_reach(metrics["range"])]


def _interval(part: dict[str, Any]) -> str:
    return " (95% interval {} to {})".format(*map(points, part["ap50_interval"])) if part["ap50_interval"] else ""


def _weaknesses(metrics: dict[str, Any]) -> list[str]:
    worst: dict[str, dict[str, Any]] = {}
    for part in metrics["slices"]:
        if "cell" not in part and part["objects"] >= _FEWEST_OBJECTS and part["ap50"] < metrics["ap50"] - _NOTABLE:
            worst[part["by"]] = min(worst.get(part["by"], part), part, key=lambda candidate: candidate["ap50"])
    sentences = []
    for rank, part in enumerate(sorted(worst.values(), key=lambda part: part["ap50"])[:3]):
        where = (
            f"on objects of {part['value']} px" if part["by"] == "size" else f"where {part['by']} is {part['value']}"
        )
        doubt = " That may be chance." if part["ap50_interval"] and part["ap50_interval"][1] >= metrics["ap50"] else ""
        opening = "It is also weak" if rank else "It is weakest"
        sentences.append(
            f"{opening} {where}: {points(part['ap50'])}{_interval(part)} on {part['objects']:,} objects.{doubt}"
        )
    return sentences or [f"No slice of {_FEWEST_OBJECTS} objects or more is clearly weaker than the rest."]


def _threshold(metrics: dict[str, Any]) -> str:
    best = metrics["operating_points"]["best_f1"]
    if best is None:
        return "It finds none of them."
    return (
        f"At its best threshold, {best['threshold']:.2f}, it finds {best['recall']:.0%} of the objects, "
        f"with {best['false_alarms_per_frame']:.2f} false alarms a frame."
    )


def _reach(found: dict[str, Any]) -> list[str]:
    if found["smallest_px"] is None:
        return [f"At that threshold it does not keep a recall of {found['recall']:.0%} at any size."]
    distance = f", which for this camera is out to {found['range_m']:.0f} m" if found["range_m"] else ""
    return [f"It keeps a recall of {found['recall']:.0%} down to objects {found['smallest_px']:.0f} px long{distance}."]
