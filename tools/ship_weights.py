"""Make the package's detector of a finished run of conf/shipped.yaml.

python tools/ship_weights.py runs/shipped/last.ckpt
"""

import sys
from pathlib import Path

from uavlit.config.shipped import WEIGHTS
from uavlit.models.checkpoint import read_checkpoint, write_checkpoint
from uavlit.training.checkpoints import weights_only

# How the detector looks at a frame. docs/model_card.md says how these were chosen.
CARD = {"zoom": 2**0.5, "halvings": 3, "threshold": 0.4, "scored_sets": {}}
KEPT = ("format_version", "model", "card", "config", "state_dict", "pytorch-lightning_version", "global_step", "epoch")


def main(trained: Path) -> None:
    checkpoint = {key: value for key, value in weights_only(read_checkpoint(trained)).items() if key in KEPT}
    checkpoint["card"] |= CARD
    del checkpoint["config"]["data"]  # which names the folders of the machine that trained it
    # A trained tensor is a view of one that holds them all, and would be saved with it.
    checkpoint["state_dict"] = {key: tensor.clone() for key, tensor in checkpoint["state_dict"].items()}
    write_checkpoint(checkpoint, WEIGHTS)
    print(f"Wrote {WEIGHTS}: {WEIGHTS.stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
