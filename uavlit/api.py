"""One function for each command. Each imports what it needs when it is called, so that starting is quick.

`overrides` are the command line's `--any.key VALUE` pairs, as {"any.key": value}.
A mistake of the caller's raises `uavlit.UserError`.
"""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from uavlit.allocator import collecting_rarely
from uavlit.errors import UserError, explained_os_errors

if TYPE_CHECKING:
    from uavlit.config.recipes import Recipes

PathLike = str | Path
Overrides = Mapping[str, Any] | None


@contextmanager
def _command() -> Iterator[None]:
    # Read when torch is imported. By default its idle threads spin for milliseconds, so that two programs that both
    # want every core slow each other down fifty times.
    os.environ.setdefault("GOMP_SPINCOUNT", "10000")
    with explained_os_errors(), collecting_rarely():
        yield


@_command()
def fit(
    config: Recipes = (), overrides: Overrides = None, out: PathLike | None = None, resume: bool = False
) -> dict[str, Any]:
    """Trains a detector. Returns what metrics.json holds, and the run's folder as "out"."""
    from uavlit.config.recipes import load
    from uavlit.config.schema import FitConfig
    from uavlit.data.ahead import reading_ahead
    from uavlit.io.files import read_json

    settings = load(FitConfig, _recipes_or_saved(config, out, resume, "config.yaml"), overrides)
    with reading_ahead(settings.data) as read:
        from uavlit.training import fit as training

        folder = _folder(out, config)
        training.fit(settings, folder, resume, read=read)
    return read_json(folder / "metrics.json") | {"out": str(folder)}


@_command()
def validate(
    ckpt: PathLike,
    data: PathLike,
    split: str | None = None,
    out: PathLike | None = None,
    overrides: Overrides = None,
    device: str | None = None,
) -> dict[str, Any]:
    """Scores a checkpoint, an ONNX file or a YOLOv5 release file. With `out`, writes the results there."""
    from uavlit.reporting import assessment

    return assessment.validate(Path(ckpt), _source(data, split, overrides), _optional(out), device)


@_command()
def score(
    data: PathLike,
    predictions: PathLike,
    split: str | None = None,
    out: PathLike | None = None,
    overrides: Overrides = None,
) -> dict[str, Any]:
    """Scores any detector's COCO results, as `validate` scores ours."""
    from uavlit.reporting import assessment

    return assessment.score(Path(predictions), _source(data, split, overrides), _optional(out))


@_command()
def predict(
    ckpt: PathLike,
    source: PathLike | int,
    out: PathLike | None = None,
    conf: float | None = None,
    draw: PathLike | None = None,
    every: int = 1,
    tile: int | None = None,
    device: str | None = None,
) -> list[dict[str, Any]] | Path:
    """Detects objects in an image, a folder, a video, a stream or a camera.

    Without `out` the detections are returned. With it they go to that file as they come, and its path is returned.
    """
    from uavlit.inference import predicting

    return predicting.predict(Path(ckpt), source, _optional(out), conf, _optional(draw), every, tile, device)


@_command()
def export(ckpt: PathLike, out: PathLike, size: Sequence[int] | None = None, half: bool = False) -> Path:
    """Writes an ONNX file for inputs of any size, or of this height and width."""
    from uavlit.inference.onnx_export import export_onnx

    export_onnx(Path(ckpt), Path(out), size, half)
    return Path(out)


@_command()
def inspect(
    path: PathLike, synthetic: PathLike | None = None, out: PathLike | None = None, overrides: Overrides = None
) -> dict[str, Any]:
    """What is in a data set and what is wrong with it. With `out`, writes a page with a contact sheet there."""
    from uavlit.reporting import inspection

    return inspection.inspect(_source(path, None, overrides), _optional(synthetic), _optional(out))


@_command()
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
    """Renders a data set that `fit` reads as it is. Returns its folder."""
    from uavlit.config.recipes import load
    from uavlit.simulation.config import SimConfig
    from uavlit.simulation.generate import generate

    flags = {
        "limit": limit,
        "backend": backend,
        "backgrounds.path": backgrounds,
        "workers": workers,
        "address": address,
    }
    settings = load(SimConfig, _recipes_or_saved(config, out, resume, "sim.yaml"), _with(overrides, flags))
    return generate(settings, _folder(out, config), resume)


@_command()
def sweep(
    config: Recipes = (),
    overrides: Overrides = None,
    out: PathLike | None = None,
    address: str | None = None,
    gpus_per_trial: float | None = None,
    dry_run: bool = False,
    resume: bool = False,
) -> list[dict[str, Any]]:
    """Runs a study on Ray. Returns the rows of results.csv; with `dry_run`, a row for each trial and stage."""
    from uavlit.tuning import sweeping

    recipes = _recipes_or_saved(config, out, resume, "sweep.yaml")
    plan = sweeping.planned(recipes, _with(overrides, {"resources.gpus": gpus_per_trial}))
    return plan.outline() if dry_run else sweeping.run(plan, _folder(out, config), address, resume)


@_command()
def report(*folders: PathLike | Sequence[PathLike], out: PathLike | None = None) -> Path:
    """Writes one self-contained page for a run, a sweep, or the differences between runs. Returns its path."""
    from uavlit.io.files import read_json
    from uavlit.reporting.page import write_report

    paths = [Path(folder) for given in folders for folder in ([given] if isinstance(given, str | Path) else given)]
    page = Path(out or (paths[0] if len(paths) == 1 else ""))
    page = page if page.suffix.lower() in (".html", ".htm") else page / "report.html"
    if len(paths) == 1 and (paths[0] / "sweep.yaml").is_file():
        from uavlit.tuning import sweeping

        sweeping.report(paths[0], page)
        return page
    for path in paths:
        if not (path / "metrics.json").is_file():
            raise UserError(f"{path} has no metrics.json. Give the folder of a finished fit, validate, score or sweep.")
    write_report({path: read_json(path / "metrics.json") for path in paths}, page)
    return page


def _optional(path: PathLike | None) -> Path | None:
    return None if path is None else Path(path).expanduser().resolve()


def _with(overrides: Overrides, flags: Mapping[str, Any]) -> dict[str, Any]:
    return {**(overrides or {}), **{key: value for key, value in flags.items() if value is not None}}


def _source(data: PathLike, split: str | None, overrides: Overrides) -> dict[str, Any]:
    return _with(overrides, {"path": data, "split": split})


def _recipes_or_saved(config: Recipes, out: PathLike | None, resume: bool, saved_name: str) -> Recipes:
    if resume and out is None:
        raise UserError("--resume needs the folder to continue. Give it with --out.")
    if config or not resume:
        return config
    saved = Path(out or "", saved_name)
    if not saved.is_file():
        raise UserError(f"There is nothing to resume in {out}: it has no {saved_name}. Give --config to start afresh.")
    return saved


def _folder(out: PathLike | None, config: Recipes) -> Path:
    from uavlit.io.folders import new_folder

    recipes = [config] if isinstance(config, str | Path | Mapping) else config
    return _optional(out) or new_folder(
        next((Path(name).stem for name in recipes if isinstance(name, str | Path)), "run")
    )
