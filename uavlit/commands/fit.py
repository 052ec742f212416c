"""`uavlit fit`: a run's folder, its earlier stages and its processes. The training itself is in training/train.py."""

from pathlib import Path
from typing import Any

from uavlit.commands.arguments import Overrides, PathLike, job_folder, recipes_or_saved
from uavlit.config.recipes import Recipes, changed, flattened, load, nested
from uavlit.config.saved import check_same_settings, record_settings, with_saved_defaults
from uavlit.config.schema import FitConfig
from uavlit.data.split_file import SPLIT_FILE
from uavlit.errors import UserError, explained_os_errors
from uavlit.evaluation.results import Metrics
from uavlit.io.folders import check_free, claimed
from uavlit.io.outputs import check_outside_of_data
from uavlit.io.text import read_json
from uavlit.models.adoption import ADOPTED_KEYS, with_network_of_weights
from uavlit.reporting.scores_folder import METRICS, PREDICTIONS, SCORE_FILES
from uavlit.training.callbacks.history import HISTORY
from uavlit.training.callbacks.run_checkpoints import BEST, LAST
from uavlit.training.failures import host_left_alone
from uavlit.training.fine_tuning import windows_for
from uavlit.training.launch import train_in_processes
from uavlit.training.stages import PRETRAINING, STAGES, has_earlier_stages, pretraining, with_rendered_data
from uavlit.training.train import CONFIG, train
from uavlit.training.trainer import hardware, is_first_process, process_count, was_launched

# None of these changes what is learned, except a budget, which may be extended.
_MAY_CHANGE_ON_RESUME = (
    "trainer.",
    "pretrain.trainer.",
    "wandb.",
    "eval.",
    "data.workers",
    "data.cache_mb",
    "data.test",
)
_RESULTS = (LAST, BEST, METRICS, STAGES)


@explained_os_errors()
def fit(
    config: Recipes = (),
    overrides: Overrides = None,
    out: PathLike | None = None,
    resume: bool = False,
    overwrite: bool = False,
) -> Metrics:
    """Trains a detector. Returns what metrics.json holds, and the run's folder as "out".

    Args:
        config: Recipes: files, names of shipped ones, or mappings. Later ones win.
        overrides: Keys that win over all recipes, as {"any.key": value}.
        out: The run's folder. By default a new one in runs/.
        resume: Continues the run in `out`.
        overwrite: Replaces the user's files in `out` that have the names of a run's. Results are never replaced.
    """
    settings = load(FitConfig, recipes_or_saved(config, out, resume, CONFIG), overrides)
    if was_launched() and (out is None or has_earlier_stages(settings)):
        raise UserError("Under torchrun or SLURM, give --out, and run `uavlit sim` and any pre-training on their own.")
    folder = job_folder(out, config)
    settings = _with_network_settled(settings, overrides, folder if resume else None)
    with host_left_alone():
        _run(settings, folder, resume, overwrite)
    return Metrics.of(read_json(folder / METRICS) | {"out": str(folder)})


def _with_network_settled(settings: FitConfig, overrides: Overrides, resumed: Path | None) -> FitConfig:
    """As that of the starting weights. A resumed run has its network already, and those weights may be gone."""
    insisted = dict(flattened(nested(overrides or {})))
    if resumed and (resumed / LAST).exists() and isinstance(settings.model.init_from, Path):
        saved = load(FitConfig, resumed / CONFIG).model
        model = settings.model.model_copy(update={key: getattr(saved, key) for key in ADOPTED_KEYS})
    else:
        model = with_network_of_weights(settings.model, insisted)
    windows = {key: value for key, value in windows_for(model, settings).items() if key not in insisted}
    return changed(settings, {"model": model.model_dump(mode="json")}, windows)


def _run(recipe: FitConfig, folder: Path, resume: bool, overwrite: bool) -> None:
    if not is_first_process():  # the first looks after the folder
        _train(recipe, recipe, folder, hardware(recipe))
        return
    with claimed(folder):
        options = hardware(recipe)
        check_outside_of_data(folder, recipe.data.paths)
        others = (*SCORE_FILES, PREDICTIONS, SPLIT_FILE, HISTORY)
        check_free(folder, CONFIG, _RESULTS, others, resume=resume, overwrite=overwrite)
        if resume and any((folder / name).exists() for name in _RESULTS):
            saved = load(FitConfig, folder / CONFIG)
            recipe = with_saved_defaults(saved, recipe)
            check_same_settings(saved, recipe, folder, _MAY_CHANGE_ON_RESUME)
        config = _after_earlier_stages(recipe, folder) if has_earlier_stages(recipe) else recipe
        _train(config, recipe, folder, options)


def _train(config: FitConfig, recipe: FitConfig, folder: Path, options: dict[str, Any]) -> None:
    if process_count(options) > 1 and not was_launched():
        train_in_processes(config, recipe, folder)
    else:
        train(config, folder, options, recipe=recipe)


def _after_earlier_stages(recipe: FitConfig, folder: Path) -> FitConfig:
    record_settings(folder / CONFIG, recipe)
    config = with_rendered_data(recipe, lambda name, _: folder / STAGES / name)
    if config.pretrain is None:
        return config
    if not config.data.synthetic.path:
        raise UserError("pretrain needs synthetic data. Set data.synthetic.path.")
    if not (folder / PRETRAINING / METRICS).exists():
        _run(pretraining(config, config.pretrain), folder / PRETRAINING, resume=True, overwrite=False)
    return changed(config, {"model.init_from": folder / PRETRAINING / LAST})
