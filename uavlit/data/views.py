"""Which frames show much of the same ground, as the neighbours in a pan or a survey do."""

from itertools import product

import cv2
import numpy as np

from uavlit.data.cache import recalled, remember
from uavlit.data.frames import read_frame
from uavlit.data.records import Records
from uavlit.io.prefetch import prefetched_map

_SIDE = 40  # of a sketch, in pixels
_LEAST_OVERLAP = 0.5  # of a frame's area
_ABOVE_CHANCE = 2.4  # how many times the correlation of unrelated frames counts as overlap, in Fisher's z
_CERTAIN = 0.85  # a correlation that counts whatever chance gives
_MIRRORED = 16  # frames that chance is measured against


def sketches(records: Records) -> np.ndarray:
    """(n, side, side) the frames' detail, with strong edges flattened so that no single object decides."""
    name = f"sketches of {records.digests.tobytes().hex()}"
    if remembered := recalled(name):
        return remembered["sketches"]
    found = np.array(list(prefetched_map(lambda frame: _sketch(read_frame(records, frame)), range(len(records)))))
    remember(name, {"sketches": found})
    return found


def _sketch(image: np.ndarray) -> np.ndarray:
    grey = cv2.resize(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)
    levels = grey.astype(np.float32)
    detail = cv2.GaussianBlur(levels, (0, 0), 0.7) - cv2.GaussianBlur(levels, (0, 0), 2)
    return np.tanh(detail / (2 * np.median(np.abs(detail)) + 0.3))


def overlapping(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(len(first), len(second)) whether two sketches share half of their area or more.

    Smooth pictures correlate well by chance. So a pair is held against what the first reaches with mirrored frames,
    which have the same kind of detail and none of the same ground.
    """
    mirrored = second[:: -(-len(second) // _MIRRORED), :, ::-1]
    best = _best_correlations(first, np.concatenate([second, mirrored]))
    chance = np.median(best[:, len(second) :], axis=1, keepdims=True).clip(0.15, 0.99)
    return best[:, : len(second)] > np.minimum(np.tanh(_ABOVE_CHANCE * np.arctanh(chance)), _CERTAIN)


def _best_correlations(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Of each pair, over all shifts that leave enough overlap."""
    best = np.zeros((len(first), len(second)), np.float32)
    shifts = range(-_SIDE // 2, _SIDE // 2 + 1)
    for down, right in product(shifts, shifts):
        if (_SIDE - abs(down)) * (_SIDE - abs(right)) >= _LEAST_OVERLAP * _SIDE**2:
            np.maximum(best, _shared_part(first, down, right) @ _shared_part(second, -down, -right).T, out=best)
    return best


def _shared_part(sketched: np.ndarray, down: int, right: int) -> np.ndarray:
    """As rows of length one."""
    part = sketched[:, max(0, down) : _SIDE + min(0, down), max(0, right) : _SIDE + min(0, right)]
    rows = part.reshape(len(part), -1)
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-6)
