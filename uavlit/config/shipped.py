"""The detector that ships in the package. docs/model_card.md describes it."""

from pathlib import Path

WEIGHTS = Path(__file__).parents[1] / "models" / "shipped.ckpt"
NETWORK = {
    "backbone": "plain",
    "size": "n",
    "strides": (8, 16, 32),
    "neck": "top_down",
    "head": "anchor_free",
    "activation": "relu",
}


def weights_path(ckpt: str | Path | None) -> Path:
    """What --ckpt names, or else the shipped weights."""
    return WEIGHTS if ckpt is None else Path(ckpt).expanduser()
