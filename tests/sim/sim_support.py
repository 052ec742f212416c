"""What the simulation tests share."""

import json

import numpy as np
import pytest

from uavlit.boxes import from_xywh
from uavlit.config.recipes import load
from uavlit.simulation.config import SimConfig
from uavlit.simulation.scenarios import make_scenario
from uavlit.simulation.style import choose_style

PLAIN_SENSOR = {
    "blur_px": [0, 0],
    "sharpen": [0, 0],
    "noise": [0, 0],
    "gain": [1, 1],
    "gamma": [1, 1],
    "colour_cast": 0,
}


def small(recipe, *layers, **overrides):
    """A shipped recipe at a size that renders in moments."""
    return load(SimConfig, [f"conf/sim/{recipe}.yaml", {"width": 192, "height": 128, "workers": 1}, *layers], overrides)


def scenario_of(config):
    return make_scenario(config, choose_style(config))


def coco(out, split="train"):
    return json.loads((out / "annotations" / f"{split}.json").read_text())


def contents(out):
    return {path.relative_to(out): path.read_bytes() for path in out.rglob("*") if path.is_file()}


def check_boxes_against_projection(config, out):
    """Every target that is wholly in the frame has a box within a pixel of its mesh. Returns how many there are."""
    scenario, written, checked = scenario_of(config), coco(out), 0
    for image in written["images"]:
        shot = scenario.shot(image["id"] - 1)
        boxes = [from_xywh(np.array(a["bbox"])) for a in written["annotations"] if a["image_id"] == image["id"]]
        for target in shot.targets:
            projected = target.projected_box(shot.camera)
            if (projected[:2] > 0).all() and (projected[2:] < (config.width, config.height)).all():
                assert any(box == pytest.approx(projected, abs=1) for box in boxes), (image, projected, boxes)
                checked += 1
    return checked
