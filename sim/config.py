"""The settings of `uavlit sim`. docs/simulation.md describes each."""

from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from uavlit.config.parts import BuiltIn, ByForm, OwnPart
from uavlit.config.schema import SourceConfig
from uavlit.config.section import Section
from uavlit.config.values import Ascending, FullPath, OneOrSeveral, Share

SceneName = Literal[
    "pool",
    "street",
    "trees",
    "grass",
    "mountain_lake",
    "palace",
    "seaside_temple",
    "winter_town",
    "desert",
    "campus",
    "farmland",
]
WeatherName = Literal["clear", "cloudy", "overcast", "rain", "snow", "fog", "dust", "night"]
ScenarioName = Literal["simuav", "archangel", "people", "drones", "match"]
PoseName = Literal["stand", "squat", "prone"]


def _some_weight(weights: dict[str, float]) -> dict[str, float]:
    if not any(weights.values()):
        raise ValueError("give at least one entry a weight above 0.")
    return weights


SomeWeight = AfterValidator(_some_weight)
NotEmpty = Field(min_length=1)
Span = Annotated[tuple[NonNegativeFloat, NonNegativeFloat], Ascending]  # drawn from uniformly
PositiveSpan = Annotated[tuple[PositiveFloat, PositiveFloat], Ascending]
Side = Annotated[int, Field(ge=32, le=8192)]
Hour = Annotated[float, Field(ge=6, le=18)]
Quality = Annotated[int, Field(ge=1, le=100)]
Pitch = Annotated[float, Field(ge=15, le=90)]


class SizeBin(Section):
    size: PositiveSpan  # the square root of a box's area, were the frame 640 px wide
    weight: PositiveFloat = 1.0


class SimUavConfig(Section):
    cameras: Annotated[int, Field(ge=1, le=6)] = 3
    targets: PositiveInt = 3
    frames_per_flight: PositiveInt = 96  # for each camera; the embedded backend warps them from one plate
    shake_deg: Annotated[float, Field(ge=0, le=5)] = 1.0
    # The paper's counts (table 1). It leaves its last bin open.
    size_bins: Annotated[tuple[SizeBin, ...], NotEmpty] = (
        SizeBin(size=(8, 16), weight=5992),
        SizeBin(size=(16, 32), weight=22931),
        SizeBin(size=(32, 48), weight=645),
    )
    distances_m: tuple[Annotated[float, Field(ge=1)], ...] = ()  # when given, instead of size_bins
    birds: NonNegativeInt = 2


class ArchangelConfig(Section):
    altitudes_m: Annotated[tuple[Annotated[float, Field(ge=2)], ...], NotEmpty] = tuple(range(5, 81, 5))
    radii_m: Annotated[tuple[NonNegativeFloat, ...], NotEmpty] = tuple(range(5, 81, 5))
    azimuth_step_deg: Annotated[int, Field(ge=1, le=360)] = 60
    sun_deg: Annotated[tuple[Annotated[float, Field(gt=0, lt=180)], ...], NotEmpty] = (30, 70, 110, 150)
    every_sun: bool = False  # otherwise one at random for each position
    characters: Annotated[tuple[Annotated[int, Field(ge=0, le=7)], ...], NotEmpty] = (0,)
    poses: Annotated[tuple[PoseName, ...], NotEmpty] = ("stand", "squat", "prone")


class ScatterConfig(Section):
    """What the people and drones scenarios share. Counts are for each 640x512 of frame."""

    targets: Span
    distractors: Span
    size_px: PositiveSpan  # the square root of a box's area; the backgrounds' own sizes replace it
    size_jitter: NonNegativeFloat = 0.25  # the spread of log size round those of the backgrounds


class PeopleConfig(ScatterConfig):
    targets: Span = (14, 50)
    distractors: Span = (8, 40)
    vehicles: Span = (1, 6)  # beside those of a built-in scene
    size_px: PositiveSpan = (7, 36)
    pitch_deg: Annotated[tuple[Pitch, Pitch], Ascending] = (18, 90)
    riders: Share = 0.2


class DronesConfig(ScatterConfig):
    targets: Span = (6, 16)
    distractors: Span = (8, 20)
    structures: Span = (0, 5)  # masts and bare trees
    size_px: PositiveSpan = (6, 40)


class MeshConfig(Section):
    path: FullPath
    size_m: PositiveFloat  # of its longest side
    up: Literal["y", "z"] = "y"
    class_name: Annotated[str, NotEmpty] | None = None  # None: it stands in for the scenario's own targets


class SensorConfig(Section):
    """Each frame draws its own value from every range."""

    thermal: bool | None = None  # None: as the backgrounds look, and colour without them
    black_hot: Share | None = None  # of the thermal frames. None: as the backgrounds look, and none without them
    blur_px: Span = (0.0, 0.7)
    motion_px: Span = (0.0, 0.0)
    sharpen: Span = (0.0, 0.9)
    gain: PositiveSpan = (0.85, 1.15)
    gamma: PositiveSpan = (0.85, 1.2)
    colour_cast: Annotated[float, Field(ge=0, le=0.5)] = 0.03
    noise: Span = (0.0, 2.5)  # grey levels
    jpeg_quality: Annotated[tuple[Quality, Quality], Ascending] = (70, 92)


class AirSimConfig(Section):
    client: Literal["airsim", "cosysairsim"] = "airsim"
    host: str = "127.0.0.1"
    port: Annotated[int, Field(ge=1, le=65535)] = 41451
    timeout_s: PositiveInt = 30
    attempts: PositiveInt = 5  # for each frame, when replies are empty or stale
    level: str = "level"  # recorded as each frame's scene
    origin: tuple[float, float, float] = (0, 0, 0)  # a point on the ground: north, east, down from PlayerStart
    assets: dict[str, str] = Field(default_factory=dict)  # our model's name: the static mesh in the Unreal project
    channels: Literal["auto", "bgr", "rgb"] = "auto"


class SimConfig(Section):
    scenario: Annotated[Annotated[ScenarioName, BuiltIn] | OwnPart, ByForm] = "people"
    seed: NonNegativeInt = 0
    frames: PositiveInt = 400  # Archangel's grid sets its own number
    limit: PositiveInt | None = None
    val_fraction: Annotated[float, Field(ge=0, lt=1)] = 0.0
    width: Side = 640
    height: Side = 512
    fov_deg: Annotated[float, Field(ge=1, le=100)] = 30.0
    class_name: Annotated[str, NotEmpty] | None = None
    classes: Annotated[tuple[Annotated[str, NotEmpty], ...], OneOrSeveral] = ()  # to label. By default, all
    margin_px: Annotated[float, Field(ge=0, le=64)] = 0  # added to the width and height of each box
    scenes: Annotated[dict[SceneName, NonNegativeFloat], SomeWeight] | None = None  # None: the scenario's own
    weather: Annotated[dict[WeatherName, NonNegativeFloat], SomeWeight] | None = None
    hours: Annotated[tuple[Hour, Hour], Ascending] = (7, 17)
    meshes: tuple[MeshConfig, ...] = ()
    backgrounds: SourceConfig = SourceConfig()
    thermal_range: Annotated[tuple[float, float], Ascending] | None = None  # of 16-bit backgrounds, as in `fit`
    background_share: Share = 1.0  # of the frames; the others show built-in scenes

    simuav: SimUavConfig = SimUavConfig()
    archangel: ArchangelConfig = ArchangelConfig()
    people: PeopleConfig = PeopleConfig()
    drones: DronesConfig = DronesConfig()
    sensor: SensorConfig = SensorConfig()

    backend: Annotated[Annotated[Literal["embedded", "airsim"], BuiltIn] | OwnPart, ByForm] = "embedded"
    airsim: AirSimConfig = AirSimConfig()
    workers: PositiveInt | None = None  # None: one for each core
    address: str | None = None  # of a Ray cluster

    @property
    def stand_in_meshes(self) -> bool:
        return any(mesh.class_name is None for mesh in self.meshes)

    @property
    def mesh_classes(self) -> list[str]:
        return [mesh.class_name for mesh in self.meshes if mesh.class_name]

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.scenario == "match" and not self.backgrounds.path:
            raise ValueError("The match scenario imitates your own frames: give them with --backgrounds PATH.")
        if self.backgrounds.path and self.val_fraction:
            raise ValueError("Frames made from training backgrounds cannot be validated on: set val_fraction to 0.")
        if self.backgrounds.split not in (None, "train"):
            raise ValueError("Backgrounds come from the train split alone: remove backgrounds.split.")
        if self.backend == "airsim":
            embedded_only = {
                f"the {self.scenario} scenario": self.scenario in ("people", "drones", "match"),
                "backgrounds": self.backgrounds.path,
                "meshes": self.meshes,
                "scenes": self.scenes,
                "sensor.thermal": self.sensor.thermal,
                "address": self.address,
                "more than one worker": (self.workers or 1) > 1,
                "a height above the width": self.height > self.width,
            }
            if refused := [name for name, used in embedded_only.items() if used]:
                raise ValueError(f"AirSim cannot be used with {refused[0]}. Change that, or use --backend embedded.")
        return self
