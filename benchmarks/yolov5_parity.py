"""Checks that uavlit gives the same outputs as YOLOv5 from files that the yolov5 package wrote.

python benchmarks/yolov5_parity.py PEER/bin/python
"""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from uavlit.models.checkpoint import read_weights

with TemporaryDirectory() as folder:
    environment = os.environ | {"YOLO_OFFLINE": "true", "YOLOv5_AUTOINSTALL": "false", "YOLOv5_VERBOSE": "false"}
    subprocess.run([sys.argv[1], Path(__file__).parent / "peers/yolov5_write.py", folder], check=True, env=environment)
    for file in sorted(Path(folder).glob("*.pt")):
        saved, network = torch.load(file.with_suffix(".outputs")), read_weights(file).network().folded()
        ours, (_, height, width, _) = network(saved["images"]), saved["images"].shape
        # Within a level, YOLOv5 lists anchor by anchor, and uavlit cell by cell.
        levels = saved["outputs"].split([3 * height * width // stride**2 for stride in network.strides], 1)
        theirs = torch.cat([level.unflatten(1, (3, -1)).transpose(1, 2).flatten(1, 2) for level in levels], 1)
        corners = torch.cat([theirs[..., :2] - theirs[..., 2:4] / 2, theirs[..., :2] + theirs[..., 2:4] / 2], -1)
        boxes, scores = (
            (ours[..., :4] - corners).abs().max(),
            (ours[..., 4:] - theirs[..., 4:5] * theirs[..., 5:]).abs().max(),
        )
        between_images = (corners[0] - corners[1]).abs().max()
        print(
            f"{file.name}: boxes within {boxes:.1e} px, scores within {scores:.1e}; "
            f"two images differ by {between_images:.0f} px"
        )
