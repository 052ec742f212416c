"""The settings of a training run. docs/configuration.md explains each key."""

import re
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    StrictInt,
    field_validator,
    model_validator,
)

from uavlit.config.model import ModelConfig
from uavlit.config.parts import ClassSpec, Replaceable
from uavlit.config.section import Section
from uavlit.config.values import Ascending, Fields, FullPath, OneOrSeveral, Share, as_list
from uavlit.errors import UserError


def _keys(source: Any) -> Any:
    """A source may be given by its path alone."""
    return {"path": source} if isinstance(source, str | Path | list | tuple | None) else source


class SourceConfig(Section):
    path: Annotated[tuple[FullPath, ...], OneOrSeveral] = ()
    split: str | None = None
    fraction: Share = 1.0
    subset_seed: NonNegativeInt = 0
    exclude_poses: Annotated[tuple[str, ...], OneOrSeveral] = ()
    class_map: dict[str, str | None] = Field(default_factory=dict)
    name_pattern: str | None = None
    fps: PositiveFloat | None = None
    voc_origin: Literal[0, 1] = 0
    reader: ClassSpec | None = None  # not one of READING_KEYS: a checkpoint must never cause an import

    @model_validator(mode="before")
    @classmethod
    def _path_alone(cls, value: Any) -> Any:
        return _keys(value)

    @field_validator("name_pattern")
    @classmethod
    def _has_named_groups(cls, pattern: str | None) -> str | None:
        try:
            if pattern is None or re.compile(pattern).groupindex:
                return pattern
        except re.error as error:
            raise ValueError(f"this is not a regular expression ({error}).") from None
        raise ValueError(r"it needs a named group, such as (?P<altitude_m>\d+).")


READING_KEYS = {"class_map", "name_pattern", "fps", "voc_origin"}  # of a source: those that hold for all its splits


class SyntheticConfig(SourceConfig):
    count: Literal["match_real"] | PositiveInt | None = None


class ValidationConfig(SourceConfig):
    enabled: bool = True  # `val: none` turns it off

    @model_validator(mode="before")
    @classmethod
    def _path_alone(cls, value: Any) -> Any:
        return {"enabled": False} if str(value).casefold() in ("none", "false") and value is not None else _keys(value)


class AugmentConfig(Section):
    scale: Annotated[tuple[PositiveFloat, PositiveFloat], Ascending] = (0.5, 1.5)
    mosaic: Share = 1.0
    on_object: Share = 0.5
    flip: Share = 0.5
    vertical_flip: Share = 0.0
    quarter_turn: Share = 0.0
    transforms: Annotated[tuple[ClassSpec, ...], OneOrSeveral] = ()
    photometric: tuple[ClassSpec, ...] = (
        ClassSpec(
            class_path="albumentations.ColorJitter",
            init_args={"brightness": 0.4, "contrast": 0.0, "saturation": 0.7, "hue": 0.0, "p": 1.0},
        ),
    )


class DataConfig(Section):
    real: SourceConfig = SourceConfig()
    synthetic: SyntheticConfig = SyntheticConfig()
    synthetic_ratio: Share | Literal["auto"] | None = 0.5
    val: ValidationConfig = ValidationConfig()
    test: dict[str, SourceConfig] = Field(default_factory=dict)
    sampling: Literal["windows", "resize"] = "windows"
    zoom: Literal["auto"] | Annotated[float, Field(ge=1 / 64, le=4)] = "auto"
    image_size: Annotated[int, Field(ge=32, le=8192)] = 320
    batch_size: PositiveInt = 32
    augment: AugmentConfig = AugmentConfig()
    thermal_range: Annotated[tuple[float, float], Ascending] | None = None
    cache_mb: NonNegativeFloat | None = None
    workers: NonNegativeInt | None = None

    @property
    def paths(self) -> list[Path]:
        return [path for source in (self.real, self.synthetic, self.val, *self.test.values()) for path in source.path]

    @property
    def training_source(self) -> SourceConfig:
        """The one that gives the validation frames, unless `val` names others."""
        return self.real if self.real.path else self.synthetic

    @model_validator(mode="after")
    def _zoom_needs_windows(self) -> Self:
        if self.sampling == "resize" and self.zoom not in ("auto", 1):
            raise ValueError("zoom is for sampling: windows. With resize, image_size sets the scale.")
        return self


class OptimizerConfig(Replaceable):
    name: Literal["muon", "sgd", "adamw"] = "muon"
    lr: Literal["auto"] | PositiveFloat = "auto"
    fusion_lr_factor: NonNegativeFloat = 5.0
    final_lr_factor: Share = 0.01
    momentum: Annotated[float, Field(ge=0, lt=1)] = 0.9
    weight_decay: NonNegativeFloat | None = None
    clip_norm: PositiveFloat | None = 10.0
    accumulate_to: PositiveInt | None = None
    warmup_fraction: Share = 0.05
    warmup_epochs: NonNegativeFloat = 0
    warmup_steps: NonNegativeInt = 0
    warmup_bias_lr: NonNegativeFloat = 0
    warmup_momentum: Annotated[float, Field(ge=0, lt=1)] | None = None
    average: Literal["recent", "yolov5"] = "recent"

    @property
    def peak_lr(self) -> float:
        """For `auto`, that of a run from random weights."""
        return self.init_args.get("lr", 0.004 if self.lr == "auto" else self.lr)


class CameraConfig(Section):
    fov_deg: Annotated[float, Field(gt=0, lt=180)]
    width_px: PositiveInt
    object_m: PositiveFloat


class EvalConfig(Section):
    conf: Share = 0.001
    nms_iou: Share = 0.6
    threshold: Share | None = None
    reference_size: PositiveInt | None = None
    max_size: PositiveFloat | None = None
    tile: Annotated[int, Field(ge=128)] | None = None
    by: Annotated[tuple[Fields, ...], OneOrSeveral] = ()
    resamples: NonNegativeInt = 200
    gallery: NonNegativeInt = 12
    recall: Share = 0.8
    false_alarms: NonNegativeFloat = 0.1
    camera: CameraConfig | None = None


class ScoringConfig(SourceConfig):
    """What `validate`, `score` and `inspect` take: a source's keys, and the `eval` keys, prefixed or not."""

    eval: EvalConfig = EvalConfig()

    @model_validator(mode="before")
    @classmethod
    def _bare_eval_keys(cls, keys: Any) -> Any:
        bare = {key: value for key, value in keys.items() if key in EvalConfig.model_fields}
        rest = {key: value for key, value in keys.items() if key not in bare}
        return rest | {"eval": {**keys.get("eval", {}), **bare}} if bare else keys


class WandbConfig(Section):
    mode: Literal["auto", "online", "offline", "disabled"] = "auto"
    project: str = "uavlit"
    entity: str | None = None
    group: str | None = None
    name: str | None = None


class TrainerConfig(Section):
    """The keys that uavlit acts on. All others go to Lightning's Trainer as they are."""

    model_config = ConfigDict(extra="allow")

    max_epochs: NonNegativeInt | None = None
    max_steps: NonNegativeInt | None = None
    max_time: str | None = None
    precision: Literal["auto", "bf16-mixed", "32-true"] = "auto"
    capture: bool = True
    fuse_norms: bool = True
    # Counts only: to Lightning, 1.0 means "all".
    val_check_interval: Annotated[StrictInt, Field(gt=0)] | None = None
    check_val_every_n_epoch: PositiveInt | None = None
    limit_train_batches: Annotated[StrictInt, Field(gt=0)] | None = None
    limit_val_batches: Annotated[StrictInt, Field(ge=0)] | None = None
    log_every_n_steps: PositiveInt = 20
    checkpoint_seconds: NonNegativeFloat = 30
    enable_progress_bar: bool = True
    callbacks: Annotated[tuple[ClassSpec, ...], OneOrSeveral] = ()
    logger: Annotated[tuple[ClassSpec, ...], BeforeValidator(lambda value: as_list(value or None))] = ()

    @field_validator("max_epochs", "max_steps", mode="before")
    @classmethod
    def _minus_one_is_no_limit(cls, value: Any) -> Any:
        return None if value == -1 else value

    @field_validator("precision", mode="before")
    @classmethod
    def _short_precision_names(cls, value: Any) -> Any:
        return {"32": "32-true", "bf16": "bf16-mixed"}.get(str(value), value)

    @field_validator("max_time", mode="before")
    @classmethod
    def _duration(cls, value: Any) -> str | None:
        if isinstance(value, dict) and set(value) <= {"days", "hours", "minutes", "seconds"}:
            value = timedelta(**value)
        if isinstance(value, timedelta):
            value = f"00:00:00:{value.total_seconds():02.0f}"
        if value is not None and not re.fullmatch(r"\d+:\d+:\d+:\d+", str(value)):
            raise ValueError(f"write {value} as DD:HH:MM:SS. Five minutes is 00:00:05:00.")
        return value

    @property
    def for_lightning(self) -> dict[str, Any]:
        return self.model_extra or {}

    @property
    def max_seconds(self) -> float | None:
        if self.max_time is None:
            return None
        days, hours, minutes, seconds = map(int, self.max_time.split(":"))
        return timedelta(days=days, hours=hours, minutes=minutes, seconds=seconds).total_seconds()


class RenderConfig(Section):
    """Settings of `uavlit sim`, or a list of such, for a source with no path. `backgrounds: real` is that source."""

    real: dict[str, Any] | list[dict[str, Any]] | None = None
    synthetic: dict[str, Any] | list[dict[str, Any]] | None = None


class FitConfig(Section):
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    model: ModelConfig = ModelConfig()
    data: DataConfig = DataConfig()
    optimizer: OptimizerConfig = OptimizerConfig()
    eval: EvalConfig = EvalConfig()
    wandb: WandbConfig = WandbConfig()
    trainer: TrainerConfig = Field(default_factory=TrainerConfig)
    render: RenderConfig = RenderConfig()
    pretrain: dict[str, Any] | None = None  # the keys that differ in a first stage, on the synthetic source alone

    @model_validator(mode="after")
    def _size_fits_the_strides(self) -> Self:
        check_size_fits_strides(self.data, self.model)
        return self


def check_size_fits_strides(data: DataConfig, model: ModelConfig) -> None:
    if data.image_size % model.strides[-1]:
        raise UserError(f"data.image_size must be a multiple of the coarsest stride, {model.strides[-1]}.")
