"""Between the dict that Lightning saves and loads, and uavlit's checkpoint formats."""

from typing import Any

from uavlit.errors import UserError
from uavlit.models.checkpoint import AVERAGE_PREFIX

_CARD_KEY = "_extra_state"  # where torch puts `get_extra_state`
_FOR_RESUMING = ("optimizer_states", "lr_schedulers", "callbacks", "tally")


def pack(checkpoint: dict[str, Any], tally: dict[str, Any]) -> None:
    """Leaves only tensors in the state dict. A checkpoint without the optimiser keeps only the EMA weights."""
    del checkpoint["state_dict"][_CARD_KEY]
    if "optimizer_states" in checkpoint:
        checkpoint["tally"] = tally
    else:
        checkpoint["state_dict"] = _averaged(checkpoint["state_dict"])


def weights_only(checkpoint: dict[str, Any]) -> dict[str, Any]:
    kept = {key: value for key, value in checkpoint.items() if key not in _FOR_RESUMING}
    return kept | {"state_dict": _averaged(checkpoint["state_dict"])}


def _averaged(state: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in state.items() if not key.startswith("network.")}


def unpack(checkpoint: dict[str, Any]) -> dict[str, Any]:
    """Makes it what Lightning and the module load, in place. Returns the tally's state."""
    if checkpoint["format_version"] == 1 and "optimizer_states" in checkpoint:
        _migrate_version_1(checkpoint)
    state = checkpoint["state_dict"]
    for key in [key for key in state if key.startswith(AVERAGE_PREFIX)]:
        state.setdefault("network." + key.removeprefix(AVERAGE_PREFIX), state[key])
    state[_CARD_KEY] = checkpoint["card"]
    return checkpoint.get("tally", {})


def module_settings(checkpoint: dict[str, Any], origin: object) -> dict[str, Any]:
    if "format_version" not in checkpoint:
        raise UserError(f"{origin} is not a uavlit checkpoint. To start from a YOLOv5 file, set model.init_from.")
    return {name: checkpoint["config"][name] for name in ("model", "optimizer", "eval")}


def _migrate_version_1(checkpoint: dict[str, Any]) -> None:
    """That release stepped its optimiser by hand, and kept its counts elsewhere.

    Batches that were waiting for an update under `accumulate_to` are left out of it.
    """
    loop, callbacks = checkpoint["loops"]["fit_loop"], checkpoint["callbacks"]
    steps = loop["epoch_loop.manual_optimization.optim_step_progress"]
    loop["epoch_loop.automatic_optimization.optim_progress"]["optimizer"]["step"] = steps
    step, seconds = checkpoint["global_step"], checkpoint["seconds"]
    history, validation = callbacks.pop("History"), callbacks.pop("Validation")
    checkpoint["tally"] = {
        "seconds": seconds,
        "updates": checkpoint["optimizer_states"][0]["updates"],
        "batches": step,
        "synthetic_batches": history["synthetic"],
        "interval_start": seconds,
        "random_state": checkpoint["random_state"],
    }
    checkpoint["DetectionDataModule"] = {"first_group": 0, "batches": step}
    callbacks["History"] = {"rows": history["rows"]}
    callbacks["InterimValidation"] = {"passed": validation["passed"], "spent": validation["spent"], "frames": None}
    callbacks["RunCheckpoints"] = {"best": validation["best"], "frames": validation["frames"]}
    callbacks["Timer"] = {"time_elapsed": {"train": seconds}}
