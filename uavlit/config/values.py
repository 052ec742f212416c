"""Kinds of value that several keys take."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field


def as_list(value: Any) -> Any:
    return [] if value is None else value if isinstance(value, list | tuple) else [value]


def _ascending(pair: tuple[float, float]) -> tuple[float, float]:
    if pair[0] > pair[1]:
        raise ValueError(f"a range is [lowest, highest], so write [{pair[1]}, {pair[0]}].")
    return pair


OneOrSeveral = BeforeValidator(as_list)
Ascending = AfterValidator(_ascending)
Share = Annotated[float, Field(ge=0, le=1)]
Fields = Annotated[
    tuple[str, ...], BeforeValidator(lambda names: names.split(",") if isinstance(names, str) else names)
]
# Absolute, so that a saved config.yaml means the same from any folder and in any worker.
FullPath = Annotated[
    Path,
    BeforeValidator(lambda path: str(path) if isinstance(path, int | float) else path),
    AfterValidator(lambda path: path.expanduser().resolve()),
]
