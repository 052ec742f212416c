"""Label files as people really have them."""

import json
import os

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from support import ROW, make_coco, make_yolo, one_frame, picture, read, save, write

import uavlit
from uavlit import UserError
from uavlit.config.schema import SourceConfig
from uavlit.data.frames import read_frame
from uavlit.data.reading.values import numbers_in
from uavlit.data.sources import read_training
from uavlit.io.images import read_image

BOX = [40, 45, 60, 55]  # what ROW is in a 100 x 100 frame


@pytest.mark.parametrize(
    "layout",
    [
        {
            "description": "train: ../train/images\nval: ../valid/images\nnames: [drone]",
            "image": "train/images/a.jpg",
            "label_file": "train/labels/a.txt",
        },
        {
            "description": "path: C:\\Users\\me\\set\ntrain: C:\\Users\\me\\set\\train\nnames: {0: drone}",
            "image": "train/images/a.jpg",
            "label_file": "train/labels/a.txt",
        },
        {"image": "train/a.jpg", "label_file": "train/a.txt"},
        {"image": "a.jpg", "label_file": "a.txt"},
        {"image": "Images/train/A.JPEG", "label_file": "Labels/train/A.TXT"},
        {"image": "images/train/数据 1/지단.jpg", "label_file": "labels/train/数据 1/지단.txt"},
        {"description": "\ufeffTrain: images/train\r\nNames:\r\n  - drone\r\n"},
        {"label": "2 0.5 0.5 0.2 0.1"},
        {"label": "0 0.4 0.45 0.6 0.45 0.6 0.55 0.4 0.55"},
        {"label": "\ufeff\r\n0\t0.5  0.5 0.2 0.1 \r\n\r\n"},
        {"label": "0 0,5 0,5 0,2 0,1"},
        {"label": "0;0,5;0,5;0,2;0,1"},
        {"label": "0,0.5,0.5,0.2,0.1,\n,,,,"},
        {"label": "0.0 5e-1 .5 .2 .1 # checked"},
        {"label": ROW + ROW},
    ],
)
def test_yolo_dialects_give_the_same_box(tmp_path, layout):
    records = read(one_frame(tmp_path, **layout))
    assert records.classes == ("drone",)
    np.testing.assert_allclose(records.boxes, [BOX])


def test_yolo_without_a_description_takes_names_from_a_stray_classes_file(tmp_path):
    one_frame(tmp_path, "1 0.5 0.5 0.2 0.1", description=None)
    assert read(tmp_path).classes == ("1",)
    write(tmp_path / "labels/train/classes.txt", "bird\ndrone\n")
    records = read(tmp_path)
    assert (records.classes, records.labels.tolist(), records.problems) == (("bird", "drone"), [1], ())


def test_a_set_inside_one_more_folder(tmp_path):
    one_frame(tmp_path / "download")
    write(tmp_path / "README.md", "About")
    assert read(tmp_path).classes == ("drone",)


def test_class_names_that_yaml_would_turn_into_values_stay_text(tmp_path):
    assert read(one_frame(tmp_path, description="names: [no, 007]")).classes == ("no", "007")


def test_a_list_file_picks_its_images(tmp_path):
    make_yolo(tmp_path, train=3, val=0)
    write(tmp_path / "chosen.txt", "./images/train/train000.png\r\nD:\\old\\images\\train\\train002.png\r\n")
    write(tmp_path / "data.yaml", "train: chosen.txt\nnames: [spot]")
    assert read(tmp_path).names.tolist() == ["images/train/train000.png", "images/train/train002.png"]


def test_labels_that_match_no_image_are_an_error(tmp_path):
    with pytest.raises(UserError, match=r"match no image.*label_a\.txt"):
        read(one_frame(tmp_path, label_file="labels/train/label_a.txt"))


def test_one_misnamed_label_file_does_not_turn_its_objects_into_background(tmp_path):
    make_yolo(tmp_path, train=5, val=1)
    (tmp_path / "labels/train/train001.txt").rename(tmp_path / "labels/train/train001 (copy).txt")
    assert "images/train/train001.png" not in read_training(SourceConfig(path=tmp_path), with_val=True)[0].names


def test_corrected_labels_are_seen_even_with_the_same_size_and_time(tmp_path):
    label = one_frame(tmp_path, description="names: [a, b]") / "labels/train/a.txt"
    assert read(tmp_path).labels.tolist() == [0]
    before = label.stat()
    write(label, ROW.replace("0 ", "1 ", 1))
    os.utime(label, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert read(tmp_path).labels.tolist() == [1]


def test_a_replaced_image_is_looked_at_again(tmp_path):
    assert read(one_frame(tmp_path)).sizes.tolist() == [[100, 100]]
    save(tmp_path / "images/train/a.jpg", picture(0, (50, 40)))
    assert read(tmp_path).sizes.tolist() == [[50, 40]]


def test_a_box_that_overshoots_is_clipped(tmp_path):
    np.testing.assert_allclose(read(one_frame(tmp_path, "0 .99 .5 .03 .1")).boxes, [[97.5, 45, 100, 55]])


@pytest.mark.parametrize(
    "row",
    [
        "0 1.4 .5 .1 .1",
        "0 50 50 20 10",
        "0 .5 .5 -.1 .1",
        "0 nan .5 .1 .1",
        "0 .5 .5 .1",
        "0 .5 .5 .1 .1 2.9",
        "7 .5 .5 .1 .1",
        "x y",
        "0,.5,,.5,.1,.1",
    ],
)
def test_a_bad_row_stops_scoring_but_only_costs_training_its_frame(tmp_path, row, caplog):
    make_yolo(tmp_path, train=6, val=2, names=("a", "b"))
    write(tmp_path / "labels/train/train001.txt", ROW + row)
    assert len(read_training(SourceConfig(path=tmp_path), with_val=True)[0]) == 5
    assert "1 of 6" in caplog.text
    assert [(problem["line"], problem["unusable"]) for problem in uavlit.inspect(tmp_path)["problems"]] == [(2, True)]
    write(tmp_path / "labels/val/val001.txt", ROW + row)
    with pytest.raises(UserError, match=r"val001\.txt, line 2"):
        read_training(SourceConfig(path=tmp_path), with_val=True)


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
@pytest.mark.parametrize("kept", [0, 0.02, 0.7])
def test_an_empty_or_truncated_image_is_named(tmp_path, suffix, kept):
    image = one_frame(tmp_path, image=f"images/train/a{suffix}") / f"images/train/a{suffix}"
    image.write_bytes(image.read_bytes()[: int(kept * image.stat().st_size)])
    with pytest.raises(UserError, match=rf"a\{suffix}: this is not a readable image"):
        read(tmp_path)


def test_many_unusable_training_images_are_an_error(tmp_path):
    make_yolo(tmp_path, train=8, val=1)
    for image in sorted(tmp_path.glob("images/train/*"))[:4]:
        image.write_bytes(b"")
    with pytest.raises(UserError, match="4 of 8"):
        read_training(SourceConfig(path=tmp_path), with_val=True)


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp"])
def test_labels_and_pixels_agree_on_exif_rotation(tmp_path, suffix):
    one_frame(tmp_path, "0 0.75 0.125 0.5 0.25", image=f"images/train/a{suffix}")
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(picture(0, (40, 20), [(0, 0, 10, 10)])).save(tmp_path / f"images/train/a{suffix}", exif=exif)
    records = read(tmp_path)
    assert records.boxes.tolist() == [[10, 0, 20, 10]]
    assert read_frame(records, 0)[1:9, 11:19].min() > 200


def test_sixteen_bit_frames_keep_their_contrast_despite_a_hot_pixel(tmp_path):
    counts = np.full((32, 32), 7700, np.uint16)
    counts[10:14, 10:14], counts[0, 31] = 7900, 65535
    path = save(tmp_path / "a.png", counts)
    assert (read_image(path)[11, 11, 0], read_image(path)[20, 20, 0]) == (255, 0)
    assert read_image(path, (7600, 8110))[11, 11].tolist() == [150] * 3


def test_coco_ids_ignore_regions_poses_and_metadata(tmp_path):
    boxes = [
        {"category_id": 7, "bbox": [1, 2, 10, 20], "attributes": {"pose": "Kneeling"}},
        {"category_id": 1, "bbox": [30, 30, 5, 5], "iscrowd": 1},
        {"category_id": 0, "bbox": [50, 50, 9, 9]},
    ]
    file = make_coco(tmp_path, [boxes, [], []], {0: "ignored", 1: "car", 7: "person"})
    content = json.loads(file.read_text())
    content["images"][0]["meta"] = {"height_above_takeoff(meter)": 9.5, "gimbal_pitch(degrees)": 13}
    content["images"][1]["meta"] = {"altitude": 81, "gimbal_pitch": 90}
    content["images"][2]["meta"] = None
    records = read(write(file, content))
    assert (records.classes, records.category_ids, records.ids.tolist()) == (("car", "person"), (1, 7), [10, 11, 12])
    assert (records.labels.tolist(), records.ignored.tolist()) == ([1, 0, -1], [False, True, True])
    assert (records.boxes[0].tolist(), records.poses[0]) == ([1, 2, 11, 22], "squat")
    assert records.metadata["altitude_m"].tolist() == ["9.5", "81", ""]
    assert records.metadata["pitch_deg"].tolist() == ["13", "90", ""]


def test_the_coco_dialect_with_annotation_and_filename(tmp_path):
    save(tmp_path / "val/a.jpg")
    content = {
        "images": [{"id": 1, "filename": "a.jpg"}],
        "categories": [{"id": 0, "name": "Person"}, {"id": 4, "name": "DontCare"}],
    }
    content["annotation"] = [{"image_id": 1, "category_id": label, "bbox": [40, 45, 20, 10]} for label in (0, 4)]
    write(tmp_path / "annotations/val.json", content)
    records = read(tmp_path, "val")
    assert (records.classes, records.boxes[0].tolist(), records.ignored.tolist()) == (("Person",), BOX, [False, True])


def test_coco_labels_for_another_image_size_are_refused(tmp_path):
    make_coco(tmp_path, [[{"category_id": 1, "bbox": [1, 1, 5, 5]}]], {1: "a"})
    save(tmp_path / "images/train/train0.png", picture(0, (50, 50)))
    with pytest.raises(UserError, match="is 50x50 when upright, but its labels are for 100x100"):
        read(tmp_path)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"images": [', "line 1"),
        ("[" * 10**6, "nested too deeply"),
        ('{"images": []}', "annotations"),
        ("[]", "not a COCO"),
    ],
    ids=range(4),
)
def test_broken_coco_files_are_explained(tmp_path, text, cause):
    with pytest.raises(UserError, match=cause):
        read(write(tmp_path / "train.json", text))


def voc_object(name, extra=""):
    box = "<bndbox><xmin>40</xmin><ymin>45.0</ymin><xmax>60</xmax><ymax>55</ymax></bndbox>"
    return f"<object><name>{name}</name>{extra}{box}</object>"


def test_voc(tmp_path):
    objects = {
        "a": voc_object("person", "<pose>50</pose>") + voc_object("person", "<difficult>1</difficult>"),
        "b": voc_object("car"),
    }
    for name, split in {"a": "train", "b": "val"}.items():
        save(tmp_path / f"JPEGImages/{name}.jpg")
        write(
            tmp_path / f"Annotations/{name}.xml",
            f"<annotation><size><width>100</width><height>100</height></size>{objects[name]}</annotation>",
        )
        write(tmp_path / f"ImageSets/Main/{split}.txt", f"{name}\r\n")
    records = read(tmp_path)
    assert (records.classes, records.labels.tolist(), records.ignored.tolist()) == (
        ("car", "person"),
        [1, 1],
        [False, True],
    )
    assert (records.boxes[0].tolist(), records.poses.tolist()) == (BOX, ["", ""])
    assert read(tmp_path, voc_origin=1).boxes[0].tolist() == [39, 44, 60, 55]
    write(tmp_path / "Annotations/b.xml", "<annotation><object>")
    with pytest.raises(UserError, match=r"b\.xml: this is not a readable XML file"):
        read(tmp_path, "val")


def test_visdrone(tmp_path):
    folder = tmp_path / "VisDrone2019-DET-train"
    save(folder / "images/0000007_001.jpg")
    write(
        folder / "annotations/0000007_001.txt",
        "40,45,20,10,1,1,0,0,\n5,5,4,0,1,4,0,0\n1,1,9,9,0,0,0,0\n2,2,9,9,0,11,0,0\n7,7,5,5,1,2,0,1\n",
    )
    records = read(tmp_path, class_map={"pedestrian": "person", "people": "person"})
    assert (records.classes[0], records.labels.tolist(), records.boxes[0].tolist()) == ("person", [0, -1, -1, 0], BOX)
    assert records.sequences.tolist() == ["0000007"]


@pytest.mark.parametrize("as_video", [True, False])
def test_anti_uav_is_sampled_at_a_set_rate(tmp_path, as_video):
    boxes = [[4 * number, 20, 12, 12] for number in range(10)]
    frames = [picture(0, boxes=[(x, y, x + w, y + h)]) for x, y, w, h in boxes]
    write(tmp_path / "clip/IR_label.json", {"exist": [1] * 7 + [0] * 3, "gt_rect": [*boxes[:7], [], [0, 0, 0, 0], []]})
    if as_video:
        writer = cv2.VideoWriter(str(tmp_path / "clip/IR.mp4"), cv2.VideoWriter.fourcc(*"mp4v"), 25, (96, 64))
        for frame in frames:
            writer.write(frame)
        writer.release()
    else:
        for number, frame in enumerate(frames):
            save(tmp_path / f"clip/{number:06}.jpg", frame)
    records = read(tmp_path, fps=10)
    assert (len(records), records.boxes[:, 0].tolist()) == (4, [0, 8, 20])
    for frame in (2, 0, 1):
        left, top, right, bottom = records.boxes[frame].astype(int)
        assert read_frame(records, frame)[top:bottom, left:right].mean() > 230


@given(
    st.lists(st.floats(0, 1), min_size=5, max_size=9),
    st.sampled_from([" ", "\t", ";", ",", ", ", " ; "]),
    st.booleans(),
)
def test_any_separator_gives_the_same_numbers(values, separator, decimal_comma):
    fields = [
        repr(value).replace(".", ",") if decimal_comma and "," not in separator else repr(value) for value in values
    ]
    assert numbers_in(separator.join(fields)) == values


def test_limits_are_refused_by_name(tmp_path):
    one_frame(tmp_path, "".join(f"0 {0.1 + n / 50_000} .5 .1 .1\n" for n in range(20_001)))
    with pytest.raises(UserError, match="more than 20,000 boxes"):
        read(tmp_path)
    write(tmp_path / "labels/train/a.txt", " " * (17 * 2**20))
    with pytest.raises(UserError, match="larger than 16 MiB"):
        read(tmp_path)
    one_frame(tmp_path)
    Image.new("1", (14_000, 13_000)).save(tmp_path / "images/train/b.png")
    with pytest.raises(UserError, match="more than 170 megapixels"):
        read(tmp_path)
