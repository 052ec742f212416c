"""What every scenario has: numbered shots in clips, and seeded choices of scene and light."""

from abc import ABC, abstractmethod
from bisect import bisect
from collections.abc import Mapping
from functools import cached_property
from itertools import accumulate
from typing import Any, ClassVar
from zlib import crc32

import numpy as np

from uavlit.simulation.assets.imported import load_model
from uavlit.simulation.assets.shapes import Model
from uavlit.simulation.config import SimConfig
from uavlit.simulation.shots import Light, Shot, Stage
from uavlit.simulation.style import Style


def in_proportion(weights: Mapping[Any, float], count: int) -> list[Any]:
    """`count` keys, in an order of which every beginning follows the weights as closely as it can."""
    keys, shares = list(weights), np.array(list(weights.values()), float) / sum(weights.values())
    owed, chosen = np.zeros(len(keys)), []
    for _ in range(count):
        owed += shares
        chosen.append(keys[next_key := int(owed.argmax())])
        owed[next_key] -= 1
    return chosen


def draw(weights: Mapping[Any, float], rng: np.random.Generator) -> Any:
    """One key at random."""
    ends = list(accumulate(weights.values()))
    return list(weights)[bisect(ends, rng.random() * ends[-1])]


def on_beat(number: int, share: float) -> bool:
    """True for an evenly spaced `share` of the whole numbers."""
    return int((number + 1) * share + 1e-9) > int(number * share + 1e-9)


class Scenario(ABC):
    SUBJECT: ClassVar[str] = "people"  # or "drones". For a scenario of a user's own, it gives the default class name
    SCENES: ClassVar[dict[str, float]] = {"grass": 1}
    WEATHER: ClassVar[dict[str, float]] = {"clear": 1}

    clip_length: int = 1  # consecutive shots that are cheapest on one worker
    sequence_length: int = 1  # consecutive shots so alike that they must share a split

    def __init__(self, config: SimConfig, style: Style) -> None:
        self.config, self.style = config, style
        meshes = [load_model(mesh.path, mesh.size_m, mesh.up, mesh.class_name) for mesh in config.meshes]
        self.own_models = [mesh for mesh in meshes if mesh[0].kind is None]  # that stand in for the built-in targets
        self.classed_models = [mesh for mesh in meshes if mesh[0].kind is not None]  # that come on top of them

    def __len__(self) -> int:
        return self.config.frames

    @abstractmethod
    def shot(self, index: int) -> Shot: ...

    def cameras(self) -> dict[str, tuple[float, float]]:
        """The yaw and pitch, in degrees, at which each camera is fixed to the observer."""
        return {"camera0": (0, 0)}

    def target_models(self) -> list[Model]:
        """Those that a simulator needs assets for."""
        raise NotImplementedError

    def split(self, index: int) -> str:
        return "val" if on_beat(index // self.sequence_length, self.config.val_fraction) else "train"

    def rng(self, purpose: str, *numbers: int) -> np.random.Generator:
        return np.random.default_rng([self.config.seed, crc32(purpose.encode()), *numbers])

    @cached_property
    def scenes(self) -> list[str]:
        """The scene of each sequence."""
        weights = {self.config.airsim.level: 1} if self.config.backend == "airsim" else self.config.scenes
        return in_proportion(weights or self.SCENES, -(-len(self) // self.sequence_length))

    def stage(self, sequence: int, clearing_m: float) -> Stage:
        return Stage(self.scenes[sequence], int(self.rng("stage", sequence).integers(2**31)), clearing_m)

    def weather(self, rng: np.random.Generator) -> str:
        return draw(self.config.weather or self.WEATHER, rng)

    def light(self, rng: np.random.Generator) -> Light:
        return Light(round(15 * (rng.uniform(*self.config.hours) - 6), 1), self.weather(rng))
