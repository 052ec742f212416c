"""The settings of a training run. docs/configuration.md explains each key."""

import re
from datetime import timedelta
from itertools import pairwise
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

from uavlit.config.parts import BuiltIn, ByForm, ClassSpec, OwnPart, Replaceable
from uavlit.config.section import Section
from uavlit.config.values import Ascending, Fields, FullPath, OneOrSeveral, Share, as_list
from uavlit.errors import UserError


def _keys(source: Any) -> Any:
    """A source may be given by its path alone."""
    return {"path": source} if isinstance(source, str | Path | list | tuple | None) else source


class FusionConfig(Section):
    init: float | None = 1.0
    learn: bool = True


class LossConfig(Replaceable):
    """A gain that is None is the loss's own."""

    box_gain: NonNegativeFloat | None = None
    l1_gain: NonNegativeFloat | None = None
    objectness_gain: NonNegativeFloat | None = None
    class_gain: NonNegativeFloat | None = None

    @property
    def gains(self) -> dict[str, float]:
        return {key: value for key, value in self if key.endswith("_gain") and value is not None}


class ModelConfig(Section):
    size: Literal["n", "s", "m"] = "s"
    backbone: Annotated[Annotated[str, BuiltIn] | OwnPart, ByForm] = "csp"
    backbone_args: dict[str, Any] = Field(default_factory=dict)
    pretrained: bool = False
    strides: tuple[Literal[4, 8, 16, 32, 64], ...] = (8, 16, 32)
    neck: Annotated[Annotated[Literal["auto", "pan", "top_down"], BuiltIn] | OwnPart, ByForm] = "auto"
    head: Annotated[Annotated[Literal["anchor_free", "anchor"], BuiltIn] | OwnPart, ByForm] = "anchor_free"
    loss: LossConfig = LossConfig()
    fit_anchors: bool = True
    fusion: FusionConfig = FusionConfig()
    init_from: FullPath | None = None
    transfer: Literal["full", "frozen_backbone"] = "full"
    frozen_layers: PositiveInt | None = None
    frozen_statistics: bool = True

    @field_validator("strides")
    @classmethod
    def _doubling(cls, strides: tuple[int, ...]) -> tuple[int, ...]:
        if len(strides) < 2 or any(coarse != 2 * fine for fine, coarse in pairwise(strides)):
            raise ValueError("give two or more strides, each twice the one before, such as [8, 16, 32].")
        return strides

    @property
    def is_timm(self) -> bool:
        return isinstance(self.backbone, str) and self.backbone not in ("csp", "plain")

    @property
    def chosen_neck(self) -> str | ClassSpec:
        if self.neck != "auto":
            return self.neck
        return "top_down" if self.backbone == "plain" else "pan"

    @property
    def has_own_parts(self) -> bool:
        return any(isinstance(part, ClassSpec) for part in (self.backbone, self.neck, self.head))

    @model_validator(mode="after")
    def _options_fit_the_backbone(self) -> Self:
        if not self.is_timm and (self.pretrained or self.backbone_args):
            raise ValueError(
                "pretrained and backbone_args need a timm backbone. For any other, give weights in init_from."
            )
        if self.backbone != "csp" and self.frozen_layers:
            raise ValueError("frozen_layers counts the layers of the csp backbone. Set it to null.")
        idle_gain = "l1_gain" if self.head == "anchor" else "objectness_gain" if self.head == "anchor_free" else None
        if idle_gain in self.loss.gains and not self.loss.class_path:
            raise ValueError(f"the {self.head} head's loss has no {idle_gain}. Set loss.{idle_gain} to null.")
        return self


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
    synthetic_ratio: Share | None = 0.5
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
    lr: PositiveFloat = 0.004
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

    @model_validator(mode="before")
    @classmethod
    def _default_budget(cls, keys: Any) -> Any:
        if isinstance(keys, dict) and all(
            keys.get(key) in (None, -1) for key in ("max_epochs", "max_steps", "max_time")
        ):
            return keys | {"max_epochs": 100}
        return keys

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
    """Settings of `uavlit sim` for a source that has no path. `backgrounds: real` stands for the real source."""

    real: dict[str, Any] | None = None
    synthetic: dict[str, Any] | None = None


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
