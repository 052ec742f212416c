"""The light and the sky for a time of day and a weather, and what falls from it."""

from typing import NamedTuple

import cv2
import numpy as np

from uavlit.simulation.shots import Light


class Weather(NamedTuple):
    sun: float
    cloud_cover: float
    visibility_m: float
    tint: tuple[float, float, float] = (1, 1, 1)


WEATHERS = {
    "clear": Weather(1.0, 0.15, 4000),
    "cloudy": Weather(0.6, 0.55, 3000),
    "overcast": Weather(0.15, 0.95, 2000),
    "rain": Weather(0.08, 1.1, 500, (0.85, 0.87, 0.9)),
    "snow": Weather(0.12, 0.9, 400),
    "fog": Weather(0.1, 0.0, 150),
    "dust": Weather(0.4, 0.0, 300, (1.05, 0.92, 0.72)),
}


def atmosphere(light: Light, thermal: bool, rng: np.random.Generator) -> dict[str, object]:
    """The fields of `kernels.Atmosphere`."""
    weather = WEATHERS[light.weather]
    daylight = np.clip(-light.to_sun[2] / 0.35, 0, 1)  # 0 at the horizon, 1 from 20 degrees up
    warmth = 1 - (1 - daylight) * np.array([0, 0.22, 0.45])
    brightness = (0.55 + 0.45 * daylight) * np.array(weather.tint)
    grey, blue = np.full(3, rng.uniform(0.6, 0.8)), rng.uniform((0.2, 0.42, 0.7), (0.42, 0.56, 0.9))
    zenith = grey + (blue - grey) * min(1, weather.sun * 1.4)
    colours = {
        "sunlight": 0.55 * weather.sun * warmth * brightness,
        "ambient": (0.95 - weather.sun * np.array([0.42, 0.39, 0.33])) * brightness,
        "zenith": zenith * brightness,
        "horizon": (zenith + (0.85 - zenith) * rng.uniform(0.3, 0.9)) * warmth**weather.sun * brightness,
    }
    if thermal:  # surfaces shine by their own heat, a little more in the sun, under a cold sky
        levels = {"sunlight": 0.08 * weather.sun, "ambient": 1.12, "zenith": 0.1, "horizon": 0.35}
        colours = {name: np.full(3, level) for name, level in levels.items()}
    return colours | {
        "to_sun": light.to_sun,
        "cloud_cover": weather.cloud_cover + rng.uniform(-0.12, 0.12),
        "cloud_shift": rng.uniform(0, 1000),
        "visibility": weather.visibility_m,
    }


def add_precipitation(image: np.ndarray, weather: str, rng: np.random.Generator) -> np.ndarray:
    if weather not in ("rain", "snow"):
        return image
    height, width = image.shape[:2]
    starts = rng.uniform(0, (width, height), (height * width // 2500, 2))
    fall = np.array([0.15, 1]) * (0.015 * height if weather == "rain" else 1)
    streaks = np.stack([starts, starts + fall * rng.uniform(0.4, 1.6, (len(starts), 1))], 1)
    drawn = image.copy()
    thickness = 1 if weather == "rain" else 2
    cv2.polylines(drawn, list(streaks.astype(np.int32)), False, (235, 235, 240), thickness, cv2.LINE_AA)
    opacity = 0.2 if weather == "rain" else 0.6
    return cv2.addWeighted(drawn, opacity, image, 1 - opacity, 0)
