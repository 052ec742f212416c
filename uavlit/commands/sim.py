"""`uavlit sim`"""

from pathlib import Path

from uavlit.commands.arguments import Overrides, PathLike, job_folder, recipes_or_saved, with_flags
from uavlit.config.recipes import Recipes, load
from uavlit.errors import explained_os_errors
from uavlit.simulation.config import SimConfig
from uavlit.simulation.generate import generate


@explained_os_errors()
def sim(
    config: Recipes = (),
    overrides: Overrides = None,
    out: PathLike | None = None,
    limit: int | None = None,
    backend: str | None = None,
    backgrounds: PathLike | None = None,
    workers: int | None = None,
    address: str | None = None,
    resume: bool = False,
) -> Path:
    """Renders a data set that `fit` reads as it is, and returns its folder.

    Args:
        config: Recipes: files, names of shipped ones, or mappings. Later ones win.
        overrides: Keys that win over all recipes, as {"any.key": value}.
        out: The folder. By default a new one in runs/.
        limit: Renders only the first so many frames.
        backend: "embedded" or "airsim".
        backgrounds: A data set whose training frames the targets are rendered into.
        workers: The number of processes. By default one for each core.
        address: A Ray cluster to render on.
        resume: Renders what is missing in `out`.
    """
    flags = {
        "limit": limit,
        "backend": backend,
        "backgrounds.path": backgrounds,
        "workers": workers,
        "address": address,
    }
    settings = load(SimConfig, recipes_or_saved(config, out, resume, "sim.yaml"), with_flags(overrides, flags))
    return generate(settings, job_folder(out, config), resume)
