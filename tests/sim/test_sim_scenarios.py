from collections import Counter
from itertools import combinations
from typing import get_args

import numpy as np
import pytest
from sim_support import scenario_of, small

from uavlit.config.recipes import load
from uavlit.errors import UserError
from uavlit.simulation.backends.embedded.backend import EmbeddedBackend
from uavlit.simulation.backends.embedded.scenes import SCENES
from uavlit.simulation.backends.embedded.weather import WEATHERS
from uavlit.simulation.config import SceneName, SimConfig, WeatherName
from uavlit.simulation.geometry import Camera, Pose, box_size, rotation
from uavlit.simulation.scenarios.base import in_proportion
from uavlit.simulation.shots import Light, Shot, Stage


@pytest.mark.parametrize("seed", range(10))
def test_every_beginning_follows_the_weights(seed):
    weights = dict(enumerate(np.random.default_rng(seed).integers(0, 9, 5) + np.eye(5)[0]))
    chosen = in_proportion(weights, 100)
    for count in (7, 30, 100):
        for key, weight in weights.items():
            assert abs(chosen[:count].count(key) - count * weight / sum(weights.values())) < 1.2


def test_archangel_has_the_papers_counts():
    everything = {"azimuth_step_deg": 2, "every_sun": True, "characters": list(range(8))}
    assert len(scenario_of(small("archangel", archangel=everything))) == 4_423_680
    subset = scenario_of(small("archangel"))
    assert len(subset) == len({subset.cell(index) for index in range(len(subset))}) == 4608
    assert all(
        len(set(axis)) >= size
        for axis, size in zip(zip(*map(subset.cell, range(100)), strict=True), (14, 14, 6, 1, 3), strict=True)
    )


@pytest.mark.parametrize("index", range(0, 4608, 461))
def test_the_orbit_is_where_its_metadata_says(index):
    shot = scenario_of(small("archangel")).shot(index)
    (target,), (north, east, down) = shot.targets, shot.camera.pose.position
    centre = target.to_world(target.model.corners).mean(0)
    assert (-down, np.hypot(north, east)) == pytest.approx((shot.metadata["altitude_m"], shot.metadata["radius_m"]))
    assert np.exp(1j * np.arctan2(east, north)) == pytest.approx(np.exp(1j * np.radians(shot.metadata["azimuth_deg"])))
    assert shot.camera.project(centre[None])[0] == pytest.approx([96, 64], abs=0.1)
    assert target.attributes["distance_m"] == pytest.approx(np.linalg.norm(centre - (north, east, down)), abs=0.01)


def test_simuav_shares_the_models_equally_within_each_scene():
    scenario = scenario_of(load(SimConfig, "conf/sim/simuav.yaml"))
    models = {}
    for shot in map(scenario.shot, range(0, len(scenario), scenario.sequence_length)):
        models.setdefault(shot.setting.scene, Counter()).update(target.model.name for target in shot.targets)
    assert len(scenario) == 29568
    assert len(models) == 8
    assert all(len(counts) == 4 and np.ptp(list(counts.values())) <= 1 for counts in models.values())
    assert models["street"].total() > 1.7 * models["pool"].total()


@pytest.mark.parametrize("size", [(8, 16), (16, 32), (32, 48)])
def test_simuav_sizes_stay_in_their_bin(size):
    scenario = scenario_of(load(SimConfig, "conf/sim/simuav.yaml", {"simuav.size_bins": [{"size": size}]}))
    for index in range(0, 3000, 97):
        shot = scenario.shot(index)
        target = shot.targets[int(shot.camera_name[-1])]
        assert size[0] <= box_size(target.projected_box(shot.camera)) / 3 <= size[1]
        assert target.pose.position[2] < -0.3


def test_simuav_keeps_set_distances_and_shakes_within_its_plate():
    scenario = scenario_of(small("simuav", simuav={"distances_m": [5, 9, 20], "shake_deg": 3}))
    shots = [scenario.shot(index) for index in range(0, 90, 6)]
    for shot in shots:
        eye = shot.camera.pose.position
        assert [np.linalg.norm(target.pose.position - eye) for target in shot.targets] == pytest.approx([5, 9, 20])
        corners = shot.plate.project(eye + np.array([shot.camera.ray(u, v) for u in (0, 192) for v in (0, 128)]))
        assert (corners >= 0).all() and (corners <= (shot.plate.width, shot.plate.height)).all()
    assert np.ptp([shot.camera.pose.rotation[2, 0] for shot in shots]) > 0.02


def test_a_flight_is_never_split():
    scenario = scenario_of(small("simuav", frames=300, val_fraction=0.2, simuav={"frames_per_flight": 5}))
    pairs = {(scenario.shot(index).metadata["sequence"], scenario.split(index)) for index in range(0, 300, 2)}
    assert Counter(split for _, split in pairs) == {"train": 16, "val": 4}


def test_every_scene_and_weather_has_a_look_of_its_own():
    assert set(SCENES) == set(get_args(SceneName))
    assert set(WEATHERS) == set(get_args(WeatherName))
    backend, camera = EmbeddedBackend(), Camera(Pose(np.array([0, 0, -1.7]), rotation()), 96, 64, 70)
    settings = [(scene, "clear") for scene in SCENES] + [("desert", name) for name in WEATHERS if name != "clear"]
    pictures = [backend.capture(Shot(camera, Stage(s, 1, 26), Light(50, w), [])).image.astype(int) for s, w in settings]
    assert min(abs(a - b).mean() for a, b in combinations(pictures, 2)) > 3


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"scenes": {"moon": 1}}, "scenes"),
        ({"weather": {"clear": 0}}, "weight above 0"),
        ({"hours": [15, 9]}, "lowest, highest"),
        ({"scenario": "match"}, "--backgrounds"),
        ({"backend": "airsim", "workers": 2}, "more than one worker"),
        ({"backend": "airsim", "scenario": "people"}, "--backend embedded"),
        ({"backgrounds": {"path": "x", "split": "val"}}, "train split alone"),
    ],
)
def test_bad_settings_are_explained(overrides, message):
    with pytest.raises(UserError, match=message):
        small("simuav", **overrides)
