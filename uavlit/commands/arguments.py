"""What the commands do alike with their arguments."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from uavlit.config.recipes import Recipes, listed
from uavlit.errors import UserError

Value = TypeVar("Value")
PathLike = str | Path
Overrides = Mapping[str, Any] | None  # the command line's `--any.key VALUE` pairs, as {"any.key": value}


def absolute(path: PathLike) -> Path:
    return Path(path).expanduser().resolve()


def required(value: Value | None, name: str) -> Value:
    """For an argument that has a default only because it follows `ckpt`."""
    if value is None:
        raise UserError(f"`{name}` must be given.")
    return value


def with_flags(overrides: Overrides, flags: Mapping[str, Any]) -> dict[str, Any]:
    """A flag that is None was not given."""
    return {**(overrides or {}), **{key: value for key, value in flags.items() if value is not None}}


def recipes_or_saved(config: Recipes, out: PathLike | None, resume: bool, saved_name: str) -> Recipes:
    if resume and out is None:
        raise UserError("--resume needs the folder to continue. Give it with --out.")
    if config or not resume:
        return config
    saved = Path(out or "", saved_name).expanduser()
    if not saved.is_file():
        raise UserError(f"There is nothing to resume in {out}: it has no {saved_name}. Give --config to start afresh.")
    return saved


def job_folder(out: PathLike | None, config: Recipes) -> Path:
    """By default a new one in runs/, named after the first recipe."""
    from uavlit.io.folders import new_folder

    names = (Path(recipe).stem for recipe in listed(config) if isinstance(recipe, str | Path))
    return new_folder(next(names, "run")) if out is None else absolute(out)
