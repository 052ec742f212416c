"""AirSim's real clients, over a real socket, against the stand-in."""

import asyncio
import json
import socket

import numpy as np
import pytest
from sim_support import PLAIN_SENSOR, check_boxes_against_projection, coco, contents, scenario_of, small

from uavlit.errors import UserError
from uavlit.io.images import read_image
from uavlit.simulation.backends.airsim_settings import airsim_settings
from uavlit.simulation.generate import generate
from uavlit.simulation.geometry import Pose

pytest.importorskip("airsim")
from stand_in_airsim import GROUND, Server, World

# One frame to a clip, so that each shows other targets through another camera than the last.
FLIGHTS = {"frames": 9, "width": 320, "simuav": {"frames_per_flight": 1, "distances_m": [5, 7, 9]}}
ORBIT = {"limit": 6, "archangel": {"altitudes_m": [10, 20], "radii_m": [15, 22]}}


def setup(recipe, layer, **airsim):
    airsim = {"origin": GROUND.tolist(), "timeout_s": 20} | airsim
    return small(recipe, layer, backend="airsim", airsim=airsim, sensor=PLAIN_SENSOR)


def world_for(config, **traps):
    scenario = scenario_of(config)
    assets = {config.airsim.assets.get(model.name, model.name): model for model in scenario.target_models()}
    return World(airsim_settings(scenario), assets, **traps)


def run(config, world, out, resume=False):
    with Server(world) as server:
        airsim = config.airsim.model_copy(update={"port": server.port})
        return generate(config.model_copy(update={"airsim": airsim}), out, resume)


@pytest.mark.parametrize("client", ["airsim", "cosysairsim"])
@pytest.mark.parametrize(("recipe", "layer"), [("simuav", FLIGHTS), ("archangel", ORBIT)])
def test_boxes_and_colours_are_right_despite_the_traps(client, recipe, layer, tmp_path):
    pytest.importorskip(client)
    config = setup(recipe, layer, client=client, assets={"skids": "SM_Phantom"})
    world = world_for(config, cosys=client == "cosysairsim", empty_every=3)
    out = run(config, world, tmp_path)
    assert check_boxes_against_projection(config, out) >= 6
    red, _, blue = read_image(out / "images/train/0000000.jpg")[-4:].mean((0, 1))
    assert red > blue + 10  # sand
    assert world.times and not world.objects


def test_stale_frames_are_taken_again(tmp_path):
    layer = {
        "frames": 12,
        "fov_deg": 80,
        "width": 320,
        "simuav": {"cameras": 1, "targets": 4, "frames_per_flight": 1, "distances_m": [8]},
    }
    config = setup("simuav", layer)
    world = world_for(config, stale_every=3)
    late, punctual = run(config, world, tmp_path / "late"), run(config, world_for(config), tmp_path / "punctual")
    assert world.stale_replies >= 3
    assert coco(late) == coco(punctual)


@pytest.mark.parametrize("hang", [False, True])
def test_a_simulator_that_dies_or_hangs_loses_no_frame(hang, tmp_path):
    config = setup("archangel", ORBIT)
    whole = run(config, world_for(config), tmp_path / "whole")
    with pytest.raises(UserError, match="--resume"):
        run(setup("archangel", ORBIT, timeout_s=2), world_for(config, stop_after=7, hang=hang), tmp_path / "cut")
    assert len(coco(tmp_path / "cut")["images"]) == 3
    resumed = run(config, world_for(config), tmp_path / "cut", resume=True)
    assert contents(resumed / "images") == contents(whole / "images")
    assert coco(resumed) == coco(whole)


def test_an_absent_simulator_leaves_the_settings_to_start_it_with(tmp_path):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        config = setup("simuav", FLIGHTS, port=unused.getsockname()[1], timeout_s=2)
        with pytest.raises(UserError, match=r"does not answer.*settings\.json"):
            generate(config, tmp_path)
    settings = json.loads((tmp_path / "settings.json").read_text())
    assert settings["LocalHostIp"] == "127.0.0.1"
    assert len(coco(run(config, World(settings, world_for(config).assets), tmp_path))["images"]) == 9


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (lambda world: world.assets.pop("person0_prone"), "no asset called person0_prone"),
        (lambda world: world.cameras["camera0"]["CaptureSettings"][0].update(Width=256), "256x128 images"),
        (lambda world: setattr(world, "vehicle", "Drone1"), "no vehicle called Observer"),
        (lambda world: setattr(world, "simSetCameraFov", lambda *_: None), "field of view"),
        (lambda world: setattr(world, "simSetSegmentationObjectID", lambda *_: False), "segmentation colours"),
        (lambda world: setattr(world, "empty_every", 1), "only empty images"),
        (lambda world: setattr(world, "cosys", True), "airsim.client"),
    ],
)
def test_a_faulty_simulator_is_found_before_the_first_frame(fault, message, tmp_path):
    config = setup("archangel", ORBIT)
    fault(world := world_for(config))
    with pytest.raises(UserError, match=message):
        run(config, world, tmp_path)
    assert not (tmp_path / "images").exists()


def test_objects_placed_in_the_level_need_no_asset_even_from_a_notebook(tmp_path):
    config = setup("archangel", ORBIT)
    world = world_for(config)
    for name in world.assets:
        world.place(f"uavlit_{name}_0", name, Pose(GROUND, np.eye(3)))
    world.assets = {}

    async def cell():
        return run(config, world, tmp_path)

    assert check_boxes_against_projection(config, asyncio.run(cell())) == 6
    assert len(world.objects) == 3
    assert sum(actor.pose.position[2] < 100 for actor in world.objects.values()) == 1
