"""What a recipe may ask for before its own training: rendering its data, and pre-training on the synthetic part."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from uavlit.config.recipes import changed, load, read_yaml
from uavlit.config.schema import FitConfig, SourceConfig
from uavlit.config.values import as_list
from uavlit.errors import UserError

STAGES = "stages"  # the folder, within a run or a sweep, that holds them
PRETRAINING = f"{STAGES}/pretrain"


def has_earlier_stages(config: FitConfig) -> bool:
    return config.pretrain is not None or bool(_to_render(config))


def _to_render(config: FitConfig) -> dict[str, list[dict[str, Any]]]:
    return {
        name: as_list(sets) for name, sets in config.render if sets is not None and not getattr(config.data, name).path
    }


def with_rendered_data(config: FitConfig, folder_for: Callable[[str, Any], Path]) -> FitConfig:
    """`folder_for` gives the place for a set's name and `sim` settings. What is there already is kept."""
    for source, sets in _to_render(config).items():
        from uavlit.simulation.config import SimConfig
        from uavlit.simulation.generate import generate

        paths = []
        for number, keys in enumerate(sets, 1):
            settings = load(SimConfig, _with_real_backgrounds(keys, config))
            name = source if len(sets) == 1 else f"{source}-{number}"
            paths.append(generate(settings, folder_for(name, settings), resume=True))
        config = changed(config, {f"data.{source}.path": paths})
    return config


def _with_real_backgrounds(keys: dict[str, Any], config: FitConfig) -> dict[str, Any]:
    if keys.get("backgrounds") != "real":
        return keys
    if not config.data.real.path:
        raise UserError("This recipe renders data to match your own. Give that with --data.real.path FOLDER.")
    return keys | {"backgrounds": config.data.real.model_dump(mode="json"), "thermal_range": config.data.thermal_range}


def pretraining(config: FitConfig, keys: Mapping[str, Any]) -> FitConfig:
    """The first stage of a run. It holds nothing that matters only to the second, so that runs can share it."""
    stage = changed(config, {"pretrain": None, "model.transfer": "full", "data.synthetic_ratio": 1}, keys)
    if stage.data.synthetic_ratio != 1 or stage.data.synthetic.count == "match_real" or _has_real_backgrounds(stage):
        return stage
    return changed(
        stage, {"data.real": SourceConfig().model_dump(include={"fraction", "subset_seed", "exclude_poses"})}
    )


def _has_real_backgrounds(config: FitConfig) -> bool:
    """Such frames may be used only as far as the real subset reaches."""
    folders = [path if path.is_dir() else path.parent for path in config.data.synthetic.path]
    recipes = [
        read_yaml(file)
        for folder in folders
        for file in (folder / "sim.yaml", folder.parent / "sim.yaml")
        if file.is_file()
    ]
    if config.render.synthetic and not folders:
        return any(keys.get("backgrounds") for keys in as_list(config.render.synthetic))
    return any(recipe.get("backgrounds", {}).get("path") for recipe in recipes)
