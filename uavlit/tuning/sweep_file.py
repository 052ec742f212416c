"""Reads a sweep file, with the command line's keys laid over it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from uavlit.config.recipes import Recipes, flattened, listed, load
from uavlit.config.schema import FitConfig
from uavlit.errors import UserError
from uavlit.tuning.spec import SweepConfig


def read_sweep(recipes: Recipes, overrides: Mapping[str, Any]) -> SweepConfig:
    """An override is a key of the sweep file, or else a `fit` key, which then holds for every trial and stage."""
    if not recipes:
        raise UserError("Give a sweep file with --config, such as sweeps/demo.yaml.")
    own = {key: value for key, value in overrides.items() if key.partition(".")[0] in SweepConfig.model_fields}
    pinned = dict(flattened({key: value for key, value in overrides.items() if key not in own}))
    if "seed" in pinned:
        own["seeds"] = [pinned.pop("seed")]
    spec = load(SweepConfig, recipes, own | {"pinned": pinned})
    # The saved sweep holds its base in full and its paths absolute, so it resumes the same from anywhere.
    base = load(FitConfig, [_beside(base, recipes) for base in spec.base])
    absolute = {name: _with_absolute_paths(value) for name, value in spec.model_dump(exclude={"base"}).items()}
    return load(SweepConfig, absolute | {"base": [base.model_dump(mode="json")]})


def _beside(base: Any, recipes: Recipes) -> Any:
    """A base may be named relative to its sweep file."""
    if isinstance(base, str):
        for file in (Path(recipe) for recipe in listed(recipes) if not isinstance(recipe, Mapping)):
            if (near := file.parent / base).is_file() and near != file:
                return near
    return base


def _with_absolute_paths(value: Any, key: str = "") -> Any:
    if isinstance(value, dict):
        return {name: _with_absolute_paths(inner, key if name == "choice" else name) for name, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_with_absolute_paths(inner, key) for inner in value]
    is_path = key.rpartition(".")[2] in ("path", "init_from") and isinstance(value, str | Path) and value != "auto"
    return str(Path(value).expanduser().resolve()) if is_path else value
