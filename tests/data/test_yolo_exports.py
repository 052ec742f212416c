"""YOLO labels as each tool lays them out."""

import numpy as np
import pytest
from export_checks import FIRST, FRAMES, boxes_of, counts, flat_yolo
from exports import (
    WRITERS,
    voc_xml,
)
from support import one_frame, read, save, write

import uavlit
from uavlit import UserError
from uavlit.config.schema import SourceConfig
from uavlit.data.sources import read_training


def test_darknets_lists_and_names_need_no_description(tmp_path):
    flat_yolo(tmp_path)
    write(tmp_path / "aerial.names", "car\ntruck\n")
    write(tmp_path / "train.txt", "".join(f"data/aerial/f{n}.jpg\n" for n in range(4)))
    write(tmp_path / "test.txt", "data/aerial/f4.jpg\ndata/aerial/f5.jpg\n")
    assert (counts(tmp_path), read(tmp_path).classes) == ({"train": (4, 8), "test": (2, 4)}, ("car", "truck"))
    write(tmp_path / "coco.names", "person\nbicycle\n")
    write(tmp_path / "aerial.data", "classes= 2\ntrain = x/train.txt\nvalid = x/test.txt\nnames = x/aerial.names\r\n")
    for path in (tmp_path, tmp_path / "aerial.data"):
        assert (counts(path), read(path).classes) == ({"train": (4, 8), "val": (2, 4)}, ("car", "truck"))
    write(tmp_path / "train.txt", "")
    with pytest.raises(UserError, match="the split 'train' has no labelled images"):
        read(tmp_path)


@pytest.mark.parametrize("prefix", ["0a1b2c3d-", "0a1b2c3d__day1%2F"])
def test_label_studios_yolo_labels_find_the_images_that_were_uploaded(tmp_path, prefix):
    flat_yolo(tmp_path, images="images", labels="labels", prefix=prefix)
    assert counts(tmp_path) == {"all": (6, 12)}


def test_label_studios_own_class_ids_and_roboflows_list_for_darknet(tmp_path):
    one_frame(tmp_path, "1 .5 .5 .1 .1", description=None)
    write(tmp_path / "labels/train/_darknet.labels", "car\nkite\n")
    assert boxes_of(read(tmp_path), 0)[0][0] == "kite"
    write(tmp_path / "notes.json", {"categories": [{"id": 1, "name": "car"}, {"id": 5, "name": "kite"}]})
    assert boxes_of(read(tmp_path), 0)[0][0] == "car"


def test_cvats_yolo_export_without_its_images(tmp_path):
    WRITERS["yolo"][3](tmp_path / "set", FRAMES)
    (tmp_path / "images").mkdir()
    for image in list(tmp_path.rglob("*.jpg")):
        image.rename(tmp_path / "images" / image.name)
    with pytest.raises(UserError, match="Export the set with its images"):
        read(tmp_path / "set")
    (tmp_path / "images").rename(tmp_path / "set/images")
    assert boxes_of(read(tmp_path / "set"), 0) == FIRST.named_boxes


def test_flights_are_not_taken_for_splits(tmp_path):
    for folder, frames in {"park": FRAMES[:3], "river": FRAMES[3:5], "test_flight": FRAMES[5:]}.items():
        flat_yolo(tmp_path, frames, f"images/{folder}", f"labels/{folder}")
    assert counts(tmp_path) == {"all": (6, 12)}
    for kind in ("images", "labels"):
        (tmp_path / kind / "test_flight").rename(tmp_path / kind / "val")
    assert counts(tmp_path) == {"train": (5, 10), "val": (1, 2)}


@pytest.mark.parametrize(
    ("images", "labels"),
    [
        ("images/train/Flight_B", "labels/train/flight_b"),
        ("images/train/survey/images/day1", "labels/train/survey/images/day1"),
        ("train_images", "train_labels"),
        ("images/train", "annotations/train"),
        ("images/train/day1", "labels"),
        ("train", "train/labels"),
    ],
)
def test_where_yolo_labels_may_lie(tmp_path, images, labels):
    flat_yolo(tmp_path, images=images, labels=labels)
    assert counts(tmp_path) == {"train": (6, 12)}


def test_the_folder_of_one_split_finds_its_labels_and_names_outside_it(tmp_path):
    WRITERS["yolo"][0](tmp_path, FRAMES)
    assert boxes_of(read(tmp_path / "images/train"), 0) == FIRST.named_boxes


@pytest.mark.parametrize("has_empty_folder", [False, True])
def test_roboflows_export_with_only_a_train_split(tmp_path, has_empty_folder):
    flat_yolo(tmp_path, images="train/images", labels="train/labels")
    write(tmp_path / "data.yaml", "train: ../train/images\nval: ../valid/images\ntest: ../test/images\nnames: [a, b]")
    if has_empty_folder:
        (tmp_path / "valid/images").mkdir(parents=True)
    assert counts(tmp_path) == {"train": (6, 12)}
    assert read_training(SourceConfig(path=tmp_path), with_val=True)[1] is None


@pytest.mark.parametrize("val", ["../not_there/images/val", "/mnt/other/images/val", "images/vall"])
def test_a_val_path_that_is_not_there_is_not_replaced_by_the_sets_own(tmp_path, val):
    WRITERS["yolo"][0](tmp_path, FRAMES)
    write(tmp_path / "data.yaml", f"train: images/train\nval: {val}\nnames: [a, b]")
    with pytest.raises(UserError, match=f"names '{val}', which is not there"):
        read_training(SourceConfig(path=tmp_path), with_val=True)
    write(tmp_path / "data.yaml", "train: ../old/images/train\nval: ../old/images/val\nnames: [a, b]")
    assert counts(tmp_path) == {"train": (4, 8), "val": (2, 4)}


@pytest.mark.parametrize(
    ("after", "description"),
    [
        (" 12", ""),
        (" 0.87", ""),
        (" 0.87 3", ""),
        (" 0.8 0.68", "kpt_shape: [1, 2]"),
        (" 0.8 0.68 2 0 0 0", "kpt_shape: [2, 3]"),
        (" 0.8 0.68 0.8 0.72", ""),
        (" 0.8 0.68 2 0.8 0.72 1", ""),
    ],
)
def test_yolo_rows_with_a_track_id_a_confidence_or_keypoints(tmp_path, after, description):
    one_frame(tmp_path, f"0 0.8 0.7 0.06 0.1{after}", description=f"names: [a]\n{description}")
    np.testing.assert_allclose(read(tmp_path).boxes, [[77, 65, 83, 75]])


@pytest.mark.parametrize("row", ["0 .8 .65 .83 .75 .77 .75", "0 .8 .65 .83 .7 .8 .75 .77 .7 4"])
def test_small_polygons_and_turned_boxes_are_not_taken_for_keypoints(tmp_path, row):
    np.testing.assert_allclose(read(one_frame(tmp_path, row)).boxes, [[77, 65, 83, 75]])


def test_lists_of_classes_that_disagree(tmp_path):
    one_frame(tmp_path, description="names: [car, person]")
    write(tmp_path / "labels/train/classes.txt", "person\ncar\n")
    with pytest.raises(UserError, match=r"Class 0 is 'car' in .*data\.yaml, but 'person' in .*classes\.txt"):
        read(tmp_path)
    write(tmp_path / "labels/train/classes.txt", "Auto\nPerson\n")
    found = uavlit.inspect(tmp_path)
    assert (found["classes"], "'Auto'" in found["problems"][0]["message"]) == (["car", "person"], True)
    write(tmp_path / "classes.txt", "bus\n")
    with pytest.raises(UserError, match="'bus'"):
        read(tmp_path)


def test_class_ids_that_count_from_one_are_refused(tmp_path):
    one_frame(tmp_path, "1 .5 .5 .1 .1\n2 .2 .2 .1 .1", description="names: [a, b]")
    with pytest.raises(UserError, match="off by one"):
        read(tmp_path)


def test_two_images_with_one_stem(tmp_path):
    save(one_frame(tmp_path / "yolo") / "images/train/a.png")
    with pytest.raises(UserError, match=r"a\.txt: it may label a\.jpg or a\.png"):
        read(tmp_path / "yolo")
    for suffix in (".bmp", ".jpg"):
        FIRST.save(tmp_path / f"voc/f0{suffix}")
    write(tmp_path / "voc/f0.xml", voc_xml(FIRST))
    assert read(tmp_path / "voc").names.tolist() == ["f0.jpg"]
