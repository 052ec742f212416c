"""A sweep file. docs/sweeps.md explains each key."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from uavlit.config.recipes import flattened
from uavlit.config.section import Section


def _dotted(keys: Any) -> Any:
    return dict(flattened(keys)) if isinstance(keys, Mapping) else keys


Keys = Annotated[dict[str, Any], BeforeValidator(_dotted)]
Grid = Annotated[dict[str, Annotated[list[Any], Field(min_length=1)]], BeforeValidator(_dotted)]


class Distribution(Section):
    choice: Annotated[list[Any], Field(min_length=1)] | None = None
    uniform: tuple[float, float] | None = None
    log_uniform: tuple[PositiveFloat, PositiveFloat] | None = None

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if sum(value is not None for _, value in self) != 1:
            raise ValueError("give one of choice, uniform and log_uniform.")
        return self


class RandomSearch(Section):
    samples: PositiveInt
    seed: NonNegativeInt = 0
    space: dict[str, Distribution]


class Pretrain(Section):
    set: Keys = Field(default_factory=dict)
    grid: Grid = Field(default_factory=dict)


class Resources(Section):
    """For one trial."""

    gpus: NonNegativeFloat | None = None  # None: one if the cluster has any
    cpus: PositiveFloat | None = None  # for each worker. None: one, or a GPU's share of its machine
    workers: PositiveInt | None = None  # None: one for each GPU
    spread: bool = False  # each worker on a node of its own
    autoscaling: bool = False  # the cluster may grow, so do not check the request against it

    @model_validator(mode="after")
    def _whole_gpus_for_ddp(self) -> Self:
        if self.gpus and self.worker_count > 1 and self.gpus != self.worker_count:
            raise ValueError("a trial takes a part of one GPU, or one whole GPU for each of its workers.")
        if self.gpus and self.gpus > 1 and self.worker_count == 1:
            raise ValueError("more than one GPU needs as many workers, so a whole number of them.")
        return self

    @property
    def worker_count(self) -> int:
        return self.workers or max(1, int(self.gpus or 0))


class Asha(Section):
    grace: PositiveInt = 1  # interim validations before a trial may be stopped
    reduction_factor: Annotated[float, Field(gt=1)] = 3


class SweepConfig(Section):
    base: Annotated[
        list[str | dict[str, Any]], BeforeValidator(lambda value: value if isinstance(value, list) else [value])
    ]
    set: Keys = Field(default_factory=dict)
    pinned: Keys = Field(default_factory=dict)  # `fit` keys from the command line, which win over all else
    seeds: Annotated[list[NonNegativeInt], Field(min_length=1)] = [0]  # noqa: RUF012
    pretrain: Pretrain | None = None
    grid: Grid = Field(default_factory=dict)
    trials: list[dict[str, Any]] = Field(default_factory=list)
    random: RandomSearch | None = None
    baseline: Keys | None = None
    metric: Literal["ap50", "ap", "ap50_11pt"] = "ap50"
    resources: Resources = Resources()
    asha: Asha | None = None
    retries: NonNegativeInt = 2
