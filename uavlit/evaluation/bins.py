"""How sizes and metadata values are grouped, in scores and in counts alike."""

import math

import numpy as np

# AF-YOLO's bins of the square root of a box's area, in pixels. The lower bound belongs to the bin.
SIZE_BINS = {"0-8": (0, 8), "8-16": (8, 16), "16-32": (16, 32), "0-32": (0, 32), "32+": (32, math.inf)}
MOST_VALUES = 24
_MOST_NUMBERS = 16  # a numeric field with more distinct values is continuous


def binned(texts: np.ndarray) -> tuple[list[str], np.ndarray]:
    """A field's groups in order, and the group of each frame. An unknown value stays an empty string."""
    distinct, place = np.unique(texts, return_inverse=True)
    known = distinct != ""
    try:
        numbers = distinct[known].astype(float)
    except ValueError:
        numbers = np.array([np.nan])
    if not len(numbers) or not np.isfinite(numbers).all():
        return distinct[known].tolist(), texts
    if len(np.unique(numbers)) <= _MOST_NUMBERS:
        names = [f"{number:.15g}" for number in numbers]
    else:
        rough = np.ptp(numbers) / 7
        unit = 10.0 ** math.floor(math.log10(rough))
        step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= rough)
        names = [f"{low:.12g} to {low + step:.12g}" for low in np.floor(numbers / step + 1e-9) * step]
    ordered = list(dict.fromkeys(names[index] for index in np.argsort(numbers)))
    return ordered, np.array([""] * int((~known).sum()) + names)[place]
