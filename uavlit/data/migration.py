"""Runs of format version 1 did not record their frames. Those are worked out from their data, if it is still there."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from uavlit.config.card import ModelCard
from uavlit.config.recipes import read_yaml
from uavlit.config.schema import DataConfig
from uavlit.data import splits_v1
from uavlit.data.mixture import Mixture, read_mixture, with_frames_recorded
from uavlit.data.seen import Seen
from uavlit.data.split_file import SPLIT_FILE, Split
from uavlit.errors import UserError
from uavlit.io.listing import RUN_ID
from uavlit.io.text import read_json

log = logging.getLogger(__name__)


def split_of_version_1(config: DataConfig) -> Split:
    """As that release made it, provided that no frame has been added or removed since."""
    return _mixture_of_version_1(config).split


def _mixture_of_version_1(config: DataConfig) -> Mixture:
    if config.real.reader or config.synthetic.reader or config.val.reader:  # whose code a stored file must not run
        raise UserError("These settings name a reader, so they are not of format version 1.")
    return read_mixture(config.model_copy(update={"test": {}}), hold_out=splits_v1.hold_out)


def with_frames_of_version_1(
    card: ModelCard, settings: Mapping[str, Any], folder: Path, moved_to: Sequence[Path] = ()
) -> ModelCard:
    """A card that has its frames already stays as it is.

    `folder` holds the weights. `moved_to` is where the data may be now, which a finished run's counts can confirm.
    """
    if card.seen_frames is not None:
        return card
    config = DataConfig.model_validate(settings.get("data", {})).model_copy(update={"test": {}})
    candidates = [config]
    if moved_to and (folder / "metrics.json").is_file():
        candidates.append(config.model_copy(update={"real": config.real.model_copy(update={"path": tuple(moved_to)})}))
    for candidate in candidates:
        with suppress(UserError):
            mixture = _mixture_of_version_1(candidate)
            _check_counts(mixture.split, folder)
            return with_frames_recorded(card, mixture, candidate, Seen())
    log.warning(
        "These weights are from uavlit 0.1, which did not record the frames that it trained on, and their data is not "
        "as it was. So uavlit cannot tell whether a scored frame was trained on."
    )
    return card


def recorded_split(folder: Path) -> Split | None:
    """That of a run or of `validate`, if the folder is one of theirs."""
    if (folder / SPLIT_FILE).is_file():
        return Split.read(folder / SPLIT_FILE)
    if not (folder / RUN_ID).exists() or not (folder / "config.yaml").is_file():
        return None
    try:
        split = split_of_version_1(DataConfig.model_validate(read_yaml(folder / "config.yaml")["data"]))
        _check_counts(split, folder)
    except UserError:
        return None
    return split


def _check_counts(split: Split, folder: Path) -> None:
    """A finished run has at least said how many frames it had."""
    match read_json(folder / "metrics.json") if (folder / "metrics.json").is_file() else None:
        case {"images": scored, "training": {"real_frames": trained}}:
            if (scored, trained) != (len(split.validation), len(split.real)):
                raise UserError(f"The data of {folder} has changed since it was trained on.")
