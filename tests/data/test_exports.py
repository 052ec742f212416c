"""What each labelling tool does in a way of its own."""

import json

import numpy as np
import pytest
from exports import (
    CLASSES,
    HEIGHT,
    WIDTH,
    WRITERS,
    boxes_of,
    coco_content,
    cvat_xml,
    opened,
    plain_frames,
    video,
    voc_xml,
    yolo_rows,
)
from PIL import Image
from support import one_frame, picture, read, save, write

import uavlit
from uavlit import UserError
from uavlit.config.schema import SourceConfig
from uavlit.data.frames import read_frame
from uavlit.data.sources import read_training
from uavlit.io.images import is_image, read_image
from uavlit.io.text import read_text

FRAMES = plain_frames()
FIRST = FRAMES[0]


def counts(path, **keys):
    """Images and boxes by split, of a set that has no problems."""
    found = uavlit.inspect(path, overrides=keys)
    assert found["problems"] == []
    return {name: (split["images"], split["boxes"]) for name, split in found["splits"].items()}


def assert_boxes_lie_on_squares(records):
    for frame, (left, top, right, bottom) in zip(records.owners, records.boxes.astype(int), strict=True):
        assert read_frame(records, frame)[top:bottom, left:right].mean() > 230


def flat_yolo(root, frames=FRAMES, images="", labels="", prefix=""):
    for frame in frames:
        frame.save(root / images / frame.file)
        write(root / labels / f"{prefix}{frame.path}.txt", yolo_rows(frame))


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


def coco_set(root, content, file="annotations/instances_default.json", images="images/default"):
    for frame in FRAMES:
        frame.save(root / images / frame.file)
    return write(root / file, content)


def test_a_turned_box_becomes_its_upright_hull(tmp_path):
    content = coco_content(FRAMES[:1])
    content["annotations"][0] |= {"bbox": [20, 26, 20, 8], "segmentation": [], "attributes": {"rotation": 90.0}}
    content["annotations"][1] |= {"bbox": [40, 20, 10, 10], "attributes": {"rotation": 45}}
    coco_set(tmp_path / "coco", content)
    half = 50**0.5
    expected = [[26, 20, 34, 40], [45 - half, 25 - half, 45 + half, 25 + half]]
    np.testing.assert_allclose(read(tmp_path / "coco").boxes, expected)

    turn = "<attributes><attribute><name>rotation</name><value>90.0</value></attribute></attributes>"
    box = "<bndbox><xmin>20</xmin><ymin>26</ymin><xmax>40</xmax><ymax>34</ymax></bndbox>"
    FIRST.save(tmp_path / "voc/f0.jpg")
    write(tmp_path / "voc/f0.xml", f"<annotation><object><name>a</name>{box}{turn}</object></annotation>")
    np.testing.assert_allclose(read(tmp_path / "voc").boxes, expected[:1])


def test_roboflows_parent_class_may_have_the_name_of_its_child(tmp_path):
    content = coco_content(FRAMES)
    content["categories"] = [
        {"id": 0, "name": "person", "supercategory": "none"},
        {"id": 1, "name": "person", "supercategory": "person"},
        {"id": 2, "name": "car", "supercategory": "person"},
    ]
    coco_set(tmp_path, content, "train/_annotations.coco.json", "train")
    assert (read(tmp_path).classes, read(tmp_path).category_ids) == (("person", "car"), (1, 2))


def test_a_coco_file_is_known_by_its_content_wherever_its_keys_stand(tmp_path):
    content, padding = coco_content(FRAMES), "x" * 100_000
    for image in content["images"]:
        image["filename"] = image.pop("file_name")
    middle = {"images": content["images"], "categories": content["categories"], "annotation": content["annotations"]}
    coco_set(tmp_path, {"info": padding, **middle, "licenses": padding}, "annotations/train.json", "train")
    assert counts(tmp_path) == {"train": (6, 12)}
    write(tmp_path / "annotations/val.json", json.dumps(middle)[:-9])
    with pytest.raises(UserError, match=r"val\.json, line 1: this is not valid JSON"):
        read_training(SourceConfig(path=tmp_path), with_val=True)


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda box: box.update(image_id=box["image_id"] - 1), "may lie on the wrong image"),
        (lambda box: box.update(category_id=box["category_id"] - 1), "off by one"),
        (lambda box: box.update(bbox=[0.1, 0.2, 0.3, 0.4]), "in fractions of the image"),
    ],
)
def test_coco_values_that_would_all_be_misread(tmp_path, edit, cause):
    content = coco_content(FRAMES)
    for annotation in content["annotations"]:
        edit(annotation)
    with pytest.raises(UserError, match=cause):
        read(coco_set(tmp_path, content))


def test_a_name_that_fits_two_images_and_an_image_that_is_labelled_twice(tmp_path):
    file = coco_set(tmp_path, coco_content(FRAMES), "labels.json", "photos/a")
    assert counts(tmp_path) == {"all": (6, 12)}
    FIRST.save(twin := tmp_path / "photos/b/f0.jpg")
    with pytest.raises(UserError, match=r"f0\.jpg, which may be .*a/f0\.jpg or .*b/f0\.jpg"):
        read(tmp_path)
    twin.unlink()
    write(file, file.read_text().replace("f1.jpg", "f0.jpg"))
    with pytest.raises(UserError, match="labelled twice"):
        read(tmp_path)


def test_cvats_shapes_and_attributes(tmp_path):
    shapes = """<box label="Car" xtl="20" ytl="26" xbr="40" ybr="34" rotation="90">
    <attribute name="pose">Kneeling</attribute></box> <polygon label="Car" points="1,2;9,4;5,8"/>
    <ellipse label="Car" cx="30" cy="30" rx="10" ry="4" rotation="90"><attribute name="ignore">true</attribute>
    </ellipse> <mask label="Car" rle="0, 12" left="3" top="4" width="4" height="3"/> <points label="Car" points="5,5"/>
    <tag label="Car"/>"""
    FIRST.save(tmp_path / "images/f0.jpg")
    records = read(write(tmp_path / "annotations.xml", cvat_xml(f'<image id="0" name="f0.jpg">{shapes}</image>')))
    np.testing.assert_allclose(records.boxes, [[26, 20, 34, 40], [1, 2, 9, 8], [26, 20, 34, 40], [3, 4, 7, 7]])
    assert (records.classes, records.poses[0], records.ignored.tolist()) == (CLASSES, "squat", [0, 0, 1, 0])
    assert ["points 'Car'" in problem.message for problem in records.problems] == [True]


def test_cvats_tracks_over_a_video(tmp_path):
    def key(frame, outside=0):
        corners = f'xtl="{4 * frame}" ytl="20" xbr="{4 * frame + 12}" ybr="32"'
        return f'<box frame="{frame}" keyframe="1" outside="{outside}" {corners}/>'

    span = "<start_frame>2</start_frame><stop_frame>10</stop_frame><frame_filter>step=2</frame_filter>"
    write(tmp_path / "annotations.xml", cvat_xml(f'<track label="Car">{key(2)}{key(6)}{key(8, 1)}</track>', span))
    with pytest.raises(UserError, match="Save images"):
        read(tmp_path)
    video(tmp_path / "flight.mp4", 12)
    records = read(tmp_path)
    assert (records.positions.tolist(), records.boxes[:, 0].tolist()) == ([2, 4, 6, 8, 10], [8, 16, 24])
    assert_boxes_lie_on_squares(records)
    assert read(tmp_path, fps=2.5).positions.tolist() == [2, 6, 10]


def label_studio_task(image, *results, **annotation):
    size = {"original_width": WIDTH, "original_height": HEIGHT}
    annotations = [{"result": [size | result for result in results], **annotation}]
    return {"data": {"image": f"/data/upload/3/0a1b2c3d-{image}"}, "annotations": annotations}


def test_label_studios_regions_and_tasks_that_nobody_labelled(tmp_path):
    turned = {"x": 50, "y": 25, "width": 25, "height": 12.5, "rotation": 90}  # 20 x 8 px about (40, 16)
    tasks = [
        label_studio_task(
            "my_f0.jpg",
            {"id": "a", "type": "rectangle", "from_name": "box", "value": turned},
            {"id": "a", "type": "labels", "value": turned | {"labels": ["car"]}},
            {"id": "b", "value": {"points": [[10, 25], [20, 50], [15, 75]], "polygonlabels": ["kite"]}},
            {"id": "c", "type": "choices", "value": {"choices": ["night"]}},
            {"type": "relation", "from_id": "a", "to_id": "b"},
        ),
        label_studio_task("f1.jpg"),
        label_studio_task("f2.jpg", was_cancelled=True),
    ]
    for name, frame in zip(("my f0", "f1", "f2"), FRAMES, strict=False):
        frame.save(tmp_path / f"photos/{name}.jpg")
    file = write(tmp_path / "project-3-at-2025-05-01.json", tasks)
    records = read(tmp_path)
    assert (len(records), boxes_of(records, 0)) == (2, [("car", 32, 16, 40, 36), ("kite", 8, 16, 16, 48)])
    assert [problem.file for problem in opened(tmp_path).contents.problems] == [str(tmp_path / "photos/f2.jpg")]
    tasks[1]["annotations"] += tasks[0]["annotations"]
    with pytest.raises(UserError, match="annotations that differ"):
        read(write(file, tasks))
    tasks[1]["annotations"][0]["ground_truth"] = True
    assert len(read(write(file, tasks)).boxes) == 2


def test_labelmes_shapes(tmp_path):
    shapes = [
        {"label": "a", "shape_type": "circle", "points": [[20, 20], [23, 24]]},
        {"label": "a", "shape_type": "rotation", "points": [[5, 1], [9, 5], [5, 9], [1, 5]], "difficult": True},
        {"label": "a", "shape_type": "point", "points": [[5, 5]]},
    ]
    FIRST.save(tmp_path / "f0.jpg")
    file = write(tmp_path / "f0.json", {"shapes": shapes, "imagePath": "renamed since.jpg"})
    records = read(tmp_path)
    assert (records.boxes.tolist(), records.ignored.tolist()) == ([[15, 15, 25, 25], [1, 1, 9, 9]], [False, True])
    FRAMES[1].save(tmp_path / "renamed since.jpg")
    with pytest.raises(UserError, match=r"named after .*f0\.jpg, but its imagePath"):
        read(tmp_path)
    with pytest.raises(UserError, match="for one image"):
        read(file)


@pytest.mark.parametrize("footage", ["clip.mp4", "img1/{:06}.png from 1", "img1/frame_{:06}.png from 0"])
def test_mot_counts_frames_from_one(tmp_path, footage):
    rows = [f"{number + 1},1,{4 * number},20,12,12,1,1,1" for number in (0, 1, 3, 5)]
    write(tmp_path / "gt/gt.txt", "\n".join([*rows, "2,2,4,20,12,12,0,8,1"]))
    if footage == "clip.mp4":
        video(tmp_path / footage, 6)
    else:
        for number in range(6):
            name = footage.split()[0].format(number + int(footage[-1]))
            save(tmp_path / name, picture(number, (WIDTH, HEIGHT), [(4 * number, 20, 4 * number + 12, 32)]))
    records = read(tmp_path)
    assert (len(records), records.classes, records.owners.tolist()) == (6, ("pedestrian",), [0, 1, 1, 3, 5])
    assert records.labels.tolist() == [0, 0, -1, 0, 0]
    assert_boxes_lie_on_squares(records)
    assert counts(tmp_path / "gt/gt.txt", fps=5)["all"][0] in (2, 3)  # of 25 or 10 frames a second
    write(tmp_path / "gt/gt.txt", "7,1,0,20,12,12,1,-1,-1,-1")
    with pytest.raises(UserError, match="labels frame 7"):
        read(tmp_path)


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-be", "cp1252", "utf-8-sig"])
def test_text_in_the_encodings_of_windows(tmp_path, encoding):
    for name, writers in WRITERS.items():
        writers[0](tmp_path / name, FRAMES)
        before = uavlit.inspect(tmp_path / name)
        for file in (tmp_path / name).rglob("*.*"):
            if not is_image(file.name):
                text = file.read_text("utf-8").replace("\\u00e9", "é").replace("\n", "\r\n")
                file.write_bytes((("\ufeff" if encoding == "utf-16-be" else "") + text).encode(encoding))
        assert uavlit.inspect(tmp_path / name) == before
    (tmp_path / "empty.txt").write_bytes("".encode(encoding))
    assert read_text(tmp_path / "empty.txt") == ""


def test_a_description_of_any_name_in_utf_16_and_xml_in_its_declared_encoding(tmp_path):
    (one_frame(tmp_path / "yolo", description=None) / "mine.yaml").write_bytes("names: [drône]".encode("utf-16"))
    assert read(tmp_path / "yolo").classes == ("drône",)
    FIRST.save(tmp_path / "voc/f0.jpg")
    text = '<?xml version="1.0" encoding="windows-1251"?>' + voc_xml(FIRST).replace("piéton", "человек")
    (tmp_path / "voc/f0.xml").write_bytes(text.encode("cp1251"))
    assert read(tmp_path / "voc").classes == ("Car", "человек")


def test_a_file_name_in_windows_1252_matches_its_labels(tmp_path):
    content = coco_content(FRAMES[:1])
    content["images"][0]["file_name"] = "Växjö.jpg"
    FIRST.save(tmp_path / "V\udce4xj\udcf6.jpg")
    assert boxes_of(read(write(tmp_path / "labels.json", content)), 0) == FIRST.named_boxes


def test_every_still_format_that_pillow_opens_is_an_image():
    no_stills = {"BUFR", "EPS", "FLI", "GRIB", "HDF5", "IPTC", "MPEG", "WMF"}
    opened_by_pillow = {
        suffix for suffix, name in Image.registered_extensions().items() if name in Image.OPEN.keys() - no_stills
    }
    assert [suffix for suffix in opened_by_pillow if not is_image(suffix)] == []


@pytest.mark.parametrize("suffix", [".jfif", ".gif", ".avif", ".jp2", ".ppm", ".TGA", ".pcx", ".qoi", ".sgi", ".dds"])
def test_other_still_formats_give_their_pixels(tmp_path, suffix):
    pixels = np.zeros((40, 60, 3), np.uint8)
    pixels[:, :30, 0] = 255
    Image.fromarray(pixels).save(tmp_path / f"a{suffix}")
    write(tmp_path / "a.txt", "0 .25 .5 .5 1")
    records = read(tmp_path)
    assert records.boxes.tolist() == [[0, 0, 30, 40]]
    np.testing.assert_allclose(read_frame(records, 0)[20, [10, 50]], [[255, 0, 0], [0, 0, 0]], atol=8)


@pytest.mark.parametrize("suffix", [".pgm", ".jp2"])
def test_sixteen_bits_in_other_formats_keep_their_contrast(tmp_path, suffix):
    counts = np.full((32, 32), 7700, np.uint16)
    counts[10:14, 10:14] = 7900
    Image.fromarray(counts).save(tmp_path / f"a{suffix}")
    assert read_image(tmp_path / f"a{suffix}")[[11, 20], 11, 0].tolist() == [255, 0]
