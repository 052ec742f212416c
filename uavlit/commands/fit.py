"""`uavlit fit`"""

from typing import Any

from uavlit.commands.arguments import Overrides, PathLike, job_folder, recipes_or_saved
from uavlit.config.recipes import Recipes, load
from uavlit.config.schema import FitConfig
from uavlit.errors import explained_os_errors
from uavlit.io.text import read_json
from uavlit.training import fit as training


@explained_os_errors()
def fit(
    config: Recipes = (),
    overrides: Overrides = None,
    out: PathLike | None = None,
    resume: bool = False,
    overwrite: bool = False,
) -> dict[str, Any]:
    settings = load(FitConfig, recipes_or_saved(config, out, resume, "config.yaml"), overrides)
    folder = job_folder(out, config)
    training.fit(settings, folder, resume, overwrite=overwrite)
    return read_json(folder / "metrics.json") | {"out": str(folder)}
