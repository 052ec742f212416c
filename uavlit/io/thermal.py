"""From a sensor's 16-bit or floating-point counts to 8 bits, without losing a person's contrast."""

import cv2
import numpy as np

ThermalRange = tuple[float, float] | None

_SPOT_SHARE = 0.05  # of a frame. A larger hot area is part of the scene, and may have people on it
_SPOT_RATIO = 3  # how many times a spot must widen the range, to be left out of it
_SPOT_SKIRT = np.ones((9, 9), np.uint8)  # a spot warms the pixels round it
_HEADROOM = 0.2  # of the scene's range, kept so that a spot still stands out: it may be the person
_NOISE_RATIO = 12  # a range of fewer times the noise holds nothing to see


def to_eight_bits(counts: np.ndarray, thermal_range: ThermalRange) -> np.ndarray:
    """Spreads a range of counts over 0..255: the given one, or else that of the frame's own scene."""
    values = counts.astype(np.float32)
    low, high = thermal_range or _scene_range(values)
    inside = np.clip(np.nan_to_num(values, nan=low), low, high)
    return ((inside - low) * (255 / max(high - low, 1e-9)) + 0.5).astype(np.uint8)


def _scene_range(values: np.ndarray) -> tuple[float, float]:
    """From the coldest to the warmest pixel, without no-data marks, lone dead pixels and extreme spots."""
    scene = _has_data(values)
    if not scene.any():
        return 0, 1
    if not scene.all():
        values = np.where(scene, values, np.median(values[scene]))
    smooth = cv2.medianBlur(values, 3)
    if smooth.max() == smooth.min():
        return float(values.min()), float(values.max())
    noise = float(np.abs(values - smooth)[scene].mean())
    while (rest := _without_a_spot(smooth, scene, noise)) is not None:
        scene = rest
    low, high = float(smooth[scene].min()), float(smooth[scene].max())
    headroom = _HEADROOM * (high - low)
    return max(float(smooth.min()), low - headroom), min(float(smooth.max()), high + headroom)


def _has_data(values: np.ndarray) -> np.ndarray:
    """Tools mark missing pixels by NaN, by 0, by -9999 and the like, or by the largest value of their type."""
    valid = np.abs(values) < 1e30
    lowest, highest = values.min(where=valid, initial=np.inf), values.max(where=valid, initial=-np.inf)
    # The second number is how far from all other pixels the mark must lie, in units of their range.
    marks = [(lowest, 0.1)] if lowest == 0 or lowest <= -999 else []
    marks += [(highest, _SPOT_RATIO)] if highest in (9999, 32767, 65535) else []
    for mark, distance in marks:
        others = values[valid & (values != mark)]
        if len(others) and 0 < distance * np.ptp(others) < np.abs(others - mark).min():
            valid &= values != mark
    return valid


def _without_a_spot(smooth: np.ndarray, scene: np.ndarray, noise: float) -> np.ndarray | None:
    """The scene less a small area far hotter or colder than all else, such as an engine. None if there is none."""
    inside = smooth[scene]
    low, high = inside.min(), inside.max()
    warm = smooth > (low + high) / 2
    for spot in (warm & scene, ~warm & scene):
        if spot.sum() <= _SPOT_SHARE * len(inside):
            rest = scene & (cv2.dilate(spot.astype(np.uint8), _SPOT_SKIRT) == 0)
            if rest.any() and _NOISE_RATIO * noise < np.ptp(smooth[rest]) < (high - low) / _SPOT_RATIO:
                return rest
    return None
