import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
import trimesh
from pycocotools.coco import COCO
from sim_support import PLAIN_SENSOR, check_boxes_against_projection, coco, contents, small

from uavlit.config.recipes import to_yaml
from uavlit.config.schema import SourceConfig
from uavlit.data.sources import read_scored
from uavlit.errors import UserError
from uavlit.io.images import read_image
from uavlit.simulation.generate import generate

FLIGHTS = {"frames": 36, "val_fraction": 0.5, "scenes": {"palace": 1, "desert": 1}, "simuav.frames_per_flight": 4}
RUN = """
import sys
from uavlit.config.recipes import load
from uavlit.simulation.config import SimConfig
from uavlit.simulation.generate import generate
generate(load(SimConfig, sys.argv[1]), sys.argv[2])
"""


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    return generate(small("simuav", FLIGHTS), tmp_path_factory.mktemp("reference"))


YOLO = {"class_path": "uavlit.data.formats.Yolo"}


def start(config, folder, **options):
    (folder / "recipe.yaml").write_text(to_yaml(config))
    return subprocess.Popen([sys.executable, "-c", RUN, folder / "recipe.yaml", folder / "out"], **options)


def test_coco_and_yolo_readers_find_the_same_boxes(reference):
    source = SourceConfig(path=reference)
    for split, frames in {"train": 24, "val": 12}.items():
        ours, as_yolo = (
            read_scored(source, split).records,
            read_scored(SourceConfig(path=reference, reader=YOLO), split).records,
        )
        assert len(ours) == len(as_yolo) == len(COCO(reference / "annotations" / f"{split}.json").imgs) == frames
        assert ours.classes == as_yolo.classes == ("drone",)
        assert len(as_yolo.boxes) > frames / 2
        assert ours.boxes[~ours.ignored] == pytest.approx(as_yolo.boxes, abs=0.01)
        assert {"scene", "sequence", "sun_deg", "weather"} <= ours.metadata.keys()
    assert read_image(reference / "contact_sheet.jpg").std() > 10


def test_a_killed_parallel_run_resumes_to_the_same_bytes(reference, tmp_path):
    process, out = start(small("simuav", FLIGHTS, workers=2), tmp_path, start_new_session=True), tmp_path / "out"
    while process.poll() is None and len(list(out.glob("records/0*.json"))) < 5:
        time.sleep(0.005)
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    finished = {path: path.stat().st_mtime_ns for path in out.glob("records/0*.json")}
    assert 5 <= len(finished) < 36
    (out / "images/train/.partial-0000035.jpg").write_bytes(b"cut short")

    generate(small("simuav", FLIGHTS, workers=3), out, resume=True)
    assert contents(out) == contents(reference)
    assert all(path.stat().st_mtime_ns == moment for path, moment in finished.items())


def test_ray_gives_the_same_bytes(reference, tmp_path):
    assert start(small("simuav", FLIGHTS, workers=500, address="local"), tmp_path).wait() == 0
    assert contents(tmp_path / "out") == contents(reference)


def test_a_limit_gives_the_first_frames_and_a_seed_changes_them(reference, tmp_path):
    first = contents(generate(small("simuav", FLIGHTS, limit=2), tmp_path / "a") / "images")
    other = contents(generate(small("simuav", FLIGHTS, limit=2, seed=1), tmp_path / "b") / "images")
    assert len(first) == 2
    assert first.items() <= contents(reference / "images").items()
    assert not set(first.values()) & set(other.values())


@pytest.mark.parametrize("recipe", ["people", "drones"])
def test_scattered_frames_do_not_depend_on_those_before(recipe, tmp_path):
    config = {"frames": 4, "scenes": {"desert": 1}, f"{recipe}.targets": [40, 40]}
    generate(small(recipe, config, limit=3), tmp_path / "a")
    resumed = generate(small(recipe, config), tmp_path / "a", resume=True)
    assert contents(resumed) == contents(generate(small(recipe, config), tmp_path / "b"))
    assert len(coco(resumed)["annotations"]) >= 4


def test_nothing_is_overwritten(reference, tmp_path):
    before = contents(reference)
    (tmp_path / "thesis.txt").write_text("mine")
    for config, out, resume, message in [
        (small("simuav", FLIGHTS), reference, False, "Add --resume"),
        (small("simuav", FLIGHTS, seed=3), reference, True, "other values of seed"),
        (small("simuav", FLIGHTS), tmp_path, True, "holds something else"),
    ]:
        with pytest.raises(UserError, match=message):
            generate(config, out, resume)
    assert contents(generate(small("simuav", FLIGHTS), reference, resume=True)) == before
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.txt"]


@pytest.mark.parametrize(
    ("recipe", "extra"), [("archangel", {}), ("simuav", {"simuav.birds": 0, "simuav.cameras": 1, "simuav.targets": 1})]
)
def test_written_boxes_follow_the_projection(recipe, extra, tmp_path):
    config = small(recipe, extra, limit=12, width=320, scenes={"desert": 1})
    assert check_boxes_against_projection(config, generate(config, tmp_path)) >= 8


def test_archangel_boxes_record_the_view(tmp_path):
    (box, *_) = coco(generate(small("archangel", limit=3), tmp_path))["annotations"]
    assert box["attributes"].keys() == {
        "pose",
        "character",
        "distance_m",
        "pitch_deg",
        "orientation_deg",
        "mask_pixels",
    }
    assert 0 < box["attributes"]["mask_pixels"] < box["area"]


def test_thermal_people_are_bright_in_a_grey_frame(tmp_path):
    orbit = {"altitudes_m": [10], "radii_m": [10], "poses": ["stand"]}
    out = generate(small("archangel", limit=1, archangel=orbit, sensor={"thermal": True}), tmp_path)
    image = read_image(out / "images/train/0000000.jpg")
    assert np.ptp(image, axis=2).max() <= 1
    assert image[56:64, 94:98].mean() > np.median(image) + 20


def test_a_users_mesh_keeps_its_size_and_colour(tmp_path):
    crate = trimesh.creation.box((1, 4, 1))
    crate.visual.face_colors = (255, 0, 0, 255)
    crate.export(tmp_path / "crate.glb")
    orbit, meshes = {"altitudes_m": [2], "radii_m": [40]}, [{"path": tmp_path / "crate.glb", "size_m": 2}]
    out = generate(small("archangel", limit=1, archangel=orbit, meshes=meshes, sensor=PLAIN_SENSOR), tmp_path / "out")
    assert coco(out)["annotations"][0]["bbox"][2:] == pytest.approx([6, 24], abs=2.5)  # at 12 px to the metre
    red, green, _ = read_image(out / "images/train/0000000.jpg")[64, 96].astype(int)
    assert red > green + 50


@pytest.mark.parametrize("content", [None, "not a mesh"])
def test_an_unreadable_mesh_is_named(content, tmp_path):
    if content:
        (tmp_path / "bad.obj").write_text(content)
    with pytest.raises(UserError, match=r"bad\.obj"):
        generate(small("drones", meshes=[{"path": tmp_path / "bad.obj", "size_m": 1}]), tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_flat_mesh_renders_and_so_does_a_machine_whose_cache_cannot_be_written(tmp_path):
    (tmp_path / "flat.obj").write_text("v 0 0 0\nv 1 0 0\nv 0 0 1\nf 1 2 3\n")
    words = ["sim", "--config", "conf/sim/drones.yaml", "--frames", "1", "--width", "320", "--height", "256"]
    words += ["--meshes", "[{path: flat.obj, size_m: 0.5}]", "--drones.targets", "[20, 20]", "--out", "out"]
    variables = os.environ | {"XDG_CACHE_HOME": str(tmp_path / "flat.obj/cache")}
    ran = subprocess.run([sys.executable, "-m", "uavlit", *words], cwd=tmp_path, env=variables, capture_output=True)
    assert ran.returncode == 0, ran.stderr
    drones = [box for box in coco(tmp_path / "out")["annotations"] if box["category_id"] == 1]
    assert {box["attributes"]["model"] for box in drones} == {"flat"}
