"""Everything that is drawn is labelled, as the class that it is."""

from collections import Counter

import numpy as np
import pytest
import trimesh
from sim_support import coco, scenario_of, small

import uavlit
from uavlit.boxes import centres, from_xywh
from uavlit.config.kinds import class_for, kind_of
from uavlit.config.schema import DataConfig
from uavlit.data.mixture import read_mixture
from uavlit.errors import UserError
from uavlit.io.images import read_image
from uavlit.io.video_writer import VideoWriter
from uavlit.simulation.backends.embedded.backend import EmbeddedBackend
from uavlit.simulation.generate import generate
from uavlit.simulation.labels import label_targets

WHOLE = {"width": 480, "height": 384}


def counts(out):
    written = coco(out)
    names = {category["id"]: category["name"] for category in written["categories"]}
    return Counter(names[box["category_id"]] for box in written["annotations"] if not box["iscrowd"])


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("Pedestrians", "person"),
        ("UAV", "drone"),
        ("unmanned aerial vehicle", "drone"),
        ("motor vehicle", "vehicle"),
        ("Two-wheeler", "bicycle"),
        ("buses", "bus"),
        ("carpet", None),
        ("OtherVehicle", None),
    ],
)
def test_names_are_understood(name, kind):
    assert kind_of(name) == kind


def test_a_kind_goes_to_its_own_class_before_a_wider_one():
    assert [class_for(kind, ["vehicle", "car", "bus"]) for kind in ("van", "truck", "bus", "bird")] == [1, 0, 2, None]


def test_the_two_scenarios_label_all_seven_classes(tmp_path):
    streets = {"frames": 3, "scenes": {"street": 1}, "people.size_px": [7, 9], "people.vehicles": [30, 30]}
    ground = counts(generate(small("people", WHOLE, streets), tmp_path / "ground"))
    sky = counts(generate(small("drones", WHOLE, frames=2, scenes={"desert": 1}), tmp_path / "sky"))
    assert {"person", "car", "truck", "bicycle"} <= set(ground)
    assert {"drone", "bird", "aircraft"} <= set(sky)


def test_a_scenes_own_vehicles_are_labelled_where_they_stand():
    people = {"size_px": [7, 7], "vehicles": [0, 0], "riders": 0, "pitch_deg": [80, 80]}
    scenario = scenario_of(small("people", WHOLE, scenes={"street": 1}, people=people, classes=["car"]))
    shot = scenario.shot(0)
    capture = EmbeddedBackend().capture(shot)
    parked = np.array([one.projected_box(shot.camera) for one in capture.others if one.model.kind in ("car", "van")])
    boxes = np.array([label.box for label in label_targets(shot, capture, scenario.style) if not label.ignored])
    assert len(boxes) >= 3
    assert np.median(abs(boxes[:, None] - parked).max(2).min(1)) < 1


def test_classes_choose_what_is_labelled_and_by_which_name(tmp_path):
    config = small("drones", WHOLE, frames=2, scenes={"desert": 1}, classes=["Helicopter", "UAV"])
    written = coco(generate(config, tmp_path))
    assert [category["name"] for category in written["categories"]] == ["Helicopter", "UAV"]
    models = {(box["category_id"], box["attributes"]["model"] == "helicopter") for box in written["annotations"]}
    assert models == {(1, True), (2, False)}


@pytest.mark.parametrize("recipe", ["people", "drones"])
def test_each_mesh_has_a_class_of_its_own_beside_the_built_in_ones(recipe, tmp_path):
    trimesh.creation.box((1, 1, 2)).export(tmp_path / "crate.obj")
    trimesh.creation.icosphere(1).export(tmp_path / "ball.obj")
    meshes = [{"path": tmp_path / f"{name}.obj", "size_m": 1.5, "class_name": name} for name in ("crate", "ball")]
    found = counts(generate(small(recipe, WHOLE, frames=2, scenes={"desert": 1}, meshes=meshes), tmp_path / "out"))
    assert {"crate", "ball", {"people": "person", "drones": "drone"}[recipe]} <= set(found)


@pytest.mark.parametrize(
    ("recipe", "keys", "message"),
    [
        ("people", {"classes": ["person", "giraffe"]}, "nothing that is drawn is called giraffe"),
        ("people", {"class_name": "car"}, r"set classes to \[car\]"),
        ("simuav", {"classes": ["bird"]}, "must have 'drone'"),
    ],
)
def test_a_class_that_would_be_wrong_is_refused(recipe, keys, message):
    with pytest.raises(UserError, match=message):
        scenario_of(small(recipe, keys))


def test_class_name_renames_the_class_of_a_papers_recipe():
    style = scenario_of(small("simuav", class_name="target")).style
    assert (style.classes, style.labels["drone"]) == (("target",), 0)


@pytest.fixture(scope="module")
def flight(tmp_path_factory):
    """Frames with people in them, whose labels a test may keep to itself."""
    people = {"size_px": [14, 22], "targets": [20, 20], "pitch_deg": [30, 50]}
    keys = {"frames": 3, "seed": 5, "scenes": {"grass": 1}, "weather": {"cloudy": 1}, "classes": ["person"]}
    return generate(small("people", WHOLE, keys, people=people), tmp_path_factory.mktemp("flight"))


@pytest.mark.parametrize("as_video", [False, True])
def test_people_in_unlabelled_footage_are_not_taught_as_background(flight, as_video, tmp_path):
    footage = tmp_path / "footage"
    footage.mkdir()
    first = flight / "images/train/0000000.jpg"
    if as_video:
        writer = VideoWriter(footage / "clip.mp4", 5, (480, 384))
        for number in range(5):
            writer.write(read_image(first), number / 5)
        writer.close()
    else:
        (footage / "photo.jpg").write_bytes(first.read_bytes())
    keys = {"frames": 1, "background_share": 1}
    out = uavlit.sim("conf/sim/people.yaml", keys, tmp_path / "out", backgrounds=footage, workers=1)

    written = coco(out)["annotations"]
    regions = from_xywh(np.array([box["bbox"] for box in written if box["iscrowd"] and box["category_id"] == 1]))
    true = [box["bbox"] for box in coco(flight)["annotations"] if box["image_id"] == 1 and not box["iscrowd"]]
    middles = centres(from_xywh(np.array(true)))[:, None]
    assert len(true) >= 5
    assert ((middles > regions[:, :2]) & (middles < regions[:, 2:])).all(2).any(1).all()
    assert sum("pose" in box["attributes"] for box in written) >= 3
    assert coco(out)["images"][0]["background_labels"] == "model"


def test_frames_over_unlabelled_footage_are_trained_on_but_never_beside_their_own_score(flight, tmp_path):
    real = generate(small("people", frames=16, val_fraction=0.5, scenes={"desert": 1}), tmp_path / "real")
    for name, photo in [("other", flight / "images/train/0000000.jpg"), ("scored", real / "images/val/0000008.jpg")]:
        (tmp_path / f"{name}.jpg").write_bytes(photo.read_bytes())
        config = small("people", frames=2, background_share=1, backgrounds=tmp_path / f"{name}.jpg")
        generate(config, tmp_path / name)
    assert read_mixture(DataConfig(real=real, synthetic=tmp_path / "other")).synthetic_count == 2
    with pytest.raises(UserError, match=r"rendered over a picture of data\.val"):
        read_mixture(DataConfig(real=real, synthetic=tmp_path / "scored"))
