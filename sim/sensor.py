"""The camera's own marks, laid over the whole frame so that they never give a target away."""

import cv2
import numpy as np
from numpy.random import Generator
from scipy.special import ndtri

from uavlit.io.images import encoded
from uavlit.simulation.config import SensorConfig

SHARPEN_RADIUS_PX = (0.9, 2.2)
MOST_THERMAL_GAIN = 3.2
_NORMAL = ndtri((np.arange(256) + 0.5) / 256)  # looked up by random bytes, which are far quicker to draw
_LEVELS = np.arange(256)


def develop(
    image: np.ndarray, sensor: SensorConfig, thermal: bool, rng: Generator, grey_levels: tuple[int, int]
) -> bytes:
    """The JPEG file that a camera would make of this RGB picture, with 0 and 255 brought to `grey_levels`."""
    if thermal:
        image = cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
    if blur := rng.uniform(*sensor.blur_px):
        image = cv2.GaussianBlur(image, (0, 0), blur)
    if (motion := rng.uniform(*sensor.motion_px)) > 1:
        image = cv2.filter2D(image, -1, _streak(motion, rng.uniform(0, np.pi)))
    if sharpen := rng.uniform(*sensor.sharpen):
        soft = cv2.GaussianBlur(image, (0, 0), rng.uniform(*SHARPEN_RADIUS_PX))
        image = cv2.addWeighted(image, 1 + sharpen, soft, -sharpen, 0)

    cast = np.ones(3) if thermal else 1 + rng.uniform(-1, 1, 3) * sensor.colour_cast
    curve = np.linspace(0, 1, 256)[:, None, None] ** rng.uniform(*sensor.gamma) * rng.uniform(*sensor.gain) * cast
    image = _through(image, 255 * curve)

    if noise := rng.uniform(*sensor.noise):
        grain = cv2.LUT(
            rng.integers(256, size=image.shape[:2], dtype=np.uint8), np.rint(noise * _NORMAL).astype(np.int8)
        )
        image = cv2.add(image, cv2.merge([grain] * 3), dtype=cv2.CV_8U)
    if grey_levels != (0, 255):
        image = _through(image, np.linspace(*grey_levels, 256))
    return encoded(image, quality=int(rng.integers(*sensor.jpeg_quality, endpoint=True)))


def through_thermal_core(image: np.ndarray, rng: Generator) -> np.ndarray:
    """An uncooled sensor's faults, and then its gain control, in which small warm things often burn out."""
    heat = image[..., 0].astype(np.float32)
    height, width = heat.shape
    heat += rng.normal(0, rng.uniform(0, 0.7), width) + rng.normal(0, rng.uniform(0, 0.3), (height, 1))  # stripes
    drift = rng.normal(0, rng.uniform(0, 6), (3, 4)).astype(np.float32)  # since its last calibration
    heat += cv2.resize(drift, (width, height), interpolation=cv2.INTER_CUBIC)
    stuck = rng.poisson(2)
    heat[rng.integers(height, size=stuck), rng.integers(width, size=stuck)] = rng.uniform(0, 255, stuck)

    low, high = np.percentile(heat[::4, ::4], [rng.uniform(0, 3), 100 - 3 * rng.random() ** 2])
    span = max(high - low, 255 / rng.uniform(1, MOST_THERMAL_GAIN))
    start = low - rng.uniform(0.1, 0.7) * (span - (high - low))
    stretched = np.clip((heat - start) * (255 / span), 0, 255).astype(np.uint8)

    # Equalisation gives common levels more contrast, up to a plateau.
    counts = np.bincount(stretched[::4, ::4].ravel(), minlength=256)
    equalised = np.cumsum(np.minimum(counts, 2.5 * counts.mean()) + 0.3 * counts.mean())
    curve = _LEVELS / 255 + rng.uniform(0, 0.8) * (equalised / equalised[-1] - _LEVELS / 255)
    black, white = rng.uniform(0, 50), rng.uniform(205, 255)
    return cv2.cvtColor(_through(stretched, black + (white - black) * curve), cv2.COLOR_GRAY2RGB)


def _through(image: np.ndarray, curve: np.ndarray) -> np.ndarray:
    return cv2.LUT(image, np.clip(curve + 0.5, 0, 255).astype(np.uint8))


def _streak(length_px: float, angle: float) -> np.ndarray:
    """The kernel of a motion blur."""
    reach = int(np.ceil(length_px / 2))
    y, x = np.mgrid[-reach : reach + 1, -reach : reach + 1]
    along, across = x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)
    weights = np.clip(length_px / 2 + 0.5 - abs(along), 0, 1) * np.clip(1 - abs(across), 0, 1)
    return weights / weights.sum()
