"""The `model` keys of a recipe."""

from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveInt, field_validator, model_validator

from uavlit.config import shipped
from uavlit.config.parts import BuiltIn, ByForm, ClassSpec, OwnPart, Replaceable
from uavlit.config.section import Section
from uavlit.config.values import FullPath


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
    activation: Literal["auto", "silu", "relu"] = "auto"
    loss: LossConfig = LossConfig()
    fit_anchors: bool = True
    fusion: FusionConfig = FusionConfig()
    init_from: Annotated[Literal["auto"] | FullPath | None, Field(union_mode="left_to_right")] = "auto"
    transfer: Literal["full", "frozen_backbone"] = "full"
    frozen_layers: PositiveInt | None = None
    frozen_statistics: bool = True
    keep_statistics: Literal["auto"] | bool = "auto"  # of every BatchNorm, as the starting weights have them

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
    def chosen_activation(self) -> str:
        if self.activation != "auto":
            return self.activation
        return "relu" if self.backbone == "plain" else "silu"

    @property
    def network(self) -> dict[str, Any]:
        """The keys that decide which weights fit."""
        keys = {key: getattr(self, key) for key in shipped.NETWORK}
        return keys | {"neck": self.chosen_neck, "activation": self.chosen_activation}

    @property
    def starting_weights(self) -> Path | None:
        if isinstance(self.init_from, str):
            return shipped.WEIGHTS if self.network == shipped.NETWORK else None
        return self.init_from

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
