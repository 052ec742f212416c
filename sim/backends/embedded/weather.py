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
    "night": Weather(0.1, 0.3, 3000, (0.42, 0.42, 0.42)),
}


_SODIUM_LAMPS = np.array([1.35, 0.95, 0.45])


def atmosphere(light: Light, thermal: bool, rng: np.random.Generator) -> dict[str, object]:
    """The fields of `shading.Atmosphere`."""
    weather = WEATHERS[light.weather]
    return (_radiant_heat(weather, rng) if thermal else _visible_light(light, weather, rng)) | {
        "to_sun": light.to_sun,
        "haze_height": rng.uniform(0.04, 0.3),
        "cloud_cover": weather.cloud_cover + rng.uniform(-0.15, 0.12),
        "cloud_scale": rng.uniform(50, 260),
        "cloud_shift": rng.uniform(0, 1000),
        "visibility": weather.visibility_m * rng.uniform(0.5, 1.5),
    }


def _visible_light(light: Light, weather: Weather, rng: np.random.Generator) -> dict[str, object]:
    is_night = light.weather == "night"
    daylight = np.clip(-light.to_sun[2] / 0.35, 0, 1)  # 0 at the horizon, 1 from 20 degrees up
    warmth = 1 - (1.15 - daylight) * np.array([0, 0.2, 0.4])
    brightness = (0.55 + 0.45 * daylight) * np.array(weather.tint)
    sky_brightness = brightness / (4 if is_night else 1)
    if is_night:
        brightness *= rng.uniform(0.7, 1.3) * _SODIUM_LAMPS ** rng.uniform(-0.3, 1.1)
    grey, blue = np.full(3, rng.uniform(0.55, 0.85)), rng.uniform((0.22, 0.44, 0.68), (0.46, 0.62, 0.9))
    zenith = grey + (blue - grey) * min(1, weather.sun * 1.4)
    horizon = zenith + (rng.uniform(0.6, 0.92) - zenith) * rng.uniform(0.3, 1)
    shade = rng.uniform(0.8, 1.2) * np.array([0.72, 0.68, 0.6])  # of the ambient light, what a clear sky lacks
    return {
        "sunlight": 1.05 * weather.sun * (warmth * brightness) ** 2,
        "ambient": (1.05 - weather.sun * shade) * brightness**2,
        "zenith": zenith * sky_brightness,
        "horizon": horizon * warmth**weather.sun * sky_brightness,
        "patchiness": rng.uniform(0.2, 0.4) if is_night else rng.uniform(0, 0.07),
        "occlusion": rng.uniform(0.55, 0.85),
        "glow": float(is_night),
        "colourful": 1,
    }


def _radiant_heat(weather: Weather, rng: np.random.Generator) -> dict[str, object]:
    """Surfaces shine by their own heat, a little more in the sun, under a cold sky."""
    sunlight = rng.uniform(0, 0.35) * weather.sun
    levels = {"sunlight": sunlight, "ambient": 1.15 - sunlight / 2, "zenith": 0.1, "horizon": rng.uniform(0.2, 0.45)}
    return {name: np.full(3, level) for name, level in levels.items()} | {
        "patchiness": rng.uniform(0.02, 0.14),
        "occlusion": rng.uniform(-0.3, 0.35),  # what is sheltered stays cool by day, and warm by night
        "glow": 0,
        "colourful": 0,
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
