"""What each labelling tool does in a way of its own."""

import json

import numpy as np
import pytest
from export_checks import FIRST, FRAMES, assert_boxes_lie_on_squares, boxes_of, counts, opened, video
from exports import (
    CLASSES,
    HEIGHT,
    WIDTH,
    coco_content,
    cvat_xml,
)
from support import picture, read, save, write

from uavlit import UserError
from uavlit.config.schema import SourceConfig
from uavlit.data.sources import read_training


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
