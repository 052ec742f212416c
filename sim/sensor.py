"""The camera's own marks, laid over the whole frame so that they never give a target away."""

import cv2
import numpy as np
from scipy.special import ndtri

from uavlit.io.images import encoded
from uavlit.simulation.config import SensorConfig

SHARPEN_RADIUS_PX = 1.3
_NORMAL = ndtri((np.arange(256) + 0.5) / 256)  # looked up by random bytes, which are far quicker to draw


def develop(
    image: np.ndarray, sensor: SensorConfig, thermal: bool, rng: np.random.Generator, grey_levels: tuple[int, int]
) -> bytes:
    """The JPEG file that a camera would make of this RGB picture, with 0 and 255 brought to `grey_levels`."""
    if thermal:
        image = cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
    if blur := rng.uniform(*sensor.blur_px):
        image = cv2.GaussianBlur(image, (0, 0), blur)
    if sharpen := rng.uniform(*sensor.sharpen):
        image = cv2.addWeighted(image, 1 + sharpen, cv2.GaussianBlur(image, (0, 0), SHARPEN_RADIUS_PX), -sharpen, 0)

    cast = np.ones(3) if thermal else 1 + rng.uniform(-1, 1, 3) * sensor.colour_cast
    curve = np.linspace(0, 1, 256)[:, None, None] ** rng.uniform(*sensor.gamma) * rng.uniform(*sensor.gain) * cast
    image = cv2.LUT(image, np.clip(255 * curve + 0.5, 0, 255).astype(np.uint8))

    if noise := rng.uniform(*sensor.noise):
        grain = cv2.LUT(
            rng.integers(256, size=image.shape[:2], dtype=np.uint8), np.rint(noise * _NORMAL).astype(np.int8)
        )
        image = cv2.add(image, cv2.merge([grain] * 3), dtype=cv2.CV_8U)
    if grey_levels != (0, 255):
        image = cv2.LUT(image, np.linspace(*grey_levels, 256).round().clip(0, 255).astype(np.uint8))
    return encoded(image, quality=int(rng.integers(*sensor.jpeg_quality, endpoint=True)))
