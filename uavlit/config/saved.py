"""The settings that a run's or a sweep's folder keeps."""

from pathlib import Path

from pydantic import BaseModel

from uavlit.config.recipes import Schema, changed, flattened, to_yaml
from uavlit.errors import UserError
from uavlit.io.files import write_atomically
from uavlit.io.folders import run_id

# The default of format version 1 and today's, so that the command that started such a run still resumes it.
_NEW_DEFAULTS = {"data.augment.on_object": (0.7, 0.5)}
_NOW_AUTOMATIC = ("model.init_from", "model.activation", "optimizer.lr")


def record_settings(path: Path, settings: BaseModel) -> None:
    run_id(path.parent)
    write_atomically(path, to_yaml(settings))


def with_saved_defaults(saved: Schema, given: Schema) -> Schema:
    """The given settings of a resumed run, in which `auto` stands for what the run was started with."""
    old, new = (dict(flattened(settings.model_dump(mode="json"))) for settings in (saved, given))
    return changed(given, {key: old[key] for key in _NOW_AUTOMATIC if new[key] == "auto"})


def check_same_settings(saved: BaseModel, given: BaseModel, folder: Path, may_change: tuple[str, ...]) -> None:
    old, new = (dict(flattened(settings.model_dump(mode="json"))) for settings in (saved, given))
    for key in {**old, **new}:
        # Files may have moved, and a sweep is told so by a pinned key. What a run takes from them, it knows by content.
        has_moved = (
            key.endswith((".path", "init_from")) and new.get(key) and (old.get(key) or key.startswith("pinned."))
        )
        is_same = old.get(key) == new.get(key) or {} in (old.get(key), new.get(key))  # its inner keys are compared
        is_new_default = _NEW_DEFAULTS.get(key) == (old.get(key), new.get(key))
        if not (is_same or has_moved or is_new_default or key.startswith(may_change)):
            raise UserError(
                f"Cannot resume {folder}: it was started with {key} = {old.get(key)}, not {new.get(key)}. "
                "Leave that as it was, leave out --config to continue with its own settings, or give another --out."
            )
