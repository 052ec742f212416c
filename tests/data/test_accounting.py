"""Every file under a data path is used or named, and what cannot be read is called what it is."""

import time
from pathlib import Path

import pytest
from export_checks import boxes_of, opened
from exports import WRITERS, coco_content, plain_frames, ultralytics, voc_xml
from PIL import Image
from support import ROW, command, picture, read, save, train, write

import uavlit
from uavlit import UserError
from uavlit.config.schema import DataConfig, SourceConfig
from uavlit.data.migration import split_of_version_1
from uavlit.data.sources import read_training

FRAMES = plain_frames()
READER = {"class_path": "csv_reader.CsvReader", "init_args": {"table": "mine.csv"}}


def left_over(path, root=None):
    problems = opened(path).contents.problems
    return {Path(problem.file).relative_to(root or path).as_posix(): problem.message for problem in problems}


@pytest.fixture
def data(tmp_path):
    ultralytics(tmp_path / "data", FRAMES)
    return tmp_path / "data"


def test_each_kind_of_file_that_is_left_over_has_its_reason(data):
    save(data / "images/extra/a.jpg")
    write(data / "labels/extra/a.txt", ROW)
    write(data / "labels/train/gone.txt", ROW)
    write(data / "old/f0.xml", voc_xml(FRAMES[0]))
    write(data / "old/broken.json", "{")
    for name in ("flight.MP4", "images/train/f0.DNG", "README.txt", "settings.json", "notes.txt", "set.zip"):
        write(data / name, '"some words"')
    reasons = {
        "images/extra/a.jpg": "in none of the splits (train, val)",
        "labels/extra/a.txt": "its image is in none of the splits",
        "labels/train/gone.txt": "matches no image",
        "old/f0.xml": "holds Pascal VOC labels, and the set is read from YOLO labels",
        "old/broken.json": "not valid JSON",
        "flight.MP4": "this video is not used",
        "images/train/f0.DNG": "RAW",
    }
    for path in (data, data / "data.yaml"):
        found = left_over(path, data)
        assert {file: reasons.get(file, "?") in message for file, message in found.items()} == dict.fromkeys(
            reasons, True
        )


def test_fit_validate_score_and_inspect_name_them_but_not_uavlits_own(data, tmp_path, caplog):
    save(data / "later/<b>new.jpg")
    train(data, data / "runs/first", {"eval.gallery": 2})
    uavlit.validate(data / "runs/first/last.ckpt", data, out=data / "checked")
    uavlit.score(data, data / "checked/predictions.json")
    assert caplog.text.count("later/<b>new.jpg: this image is not used") == 3
    assert list(left_over(data)) == ["later/<b>new.jpg"]
    assert "<b>new.jpg" in command("inspect", data, "--out", tmp_path / "page")[1]
    assert "&lt;b&gt;new.jpg" in (tmp_path / "page/report.html").read_text()


@pytest.mark.parametrize(
    "stray", ["labels/train/something else.txt", "labels/val/f0.txt", "labels/trian/f0.txt", "images/train/f0.xml"]
)
def test_an_image_is_no_background_while_a_label_file_is_left_over(data, stray):
    (data / "labels/train/f0.txt").unlink()
    found = uavlit.inspect(data)
    assert (found["without_label_file"], found["problems"]) == ([str(data / "images/train/f0.jpg")], [])
    write(data / stray, voc_xml(FRAMES[0]) if stray.endswith(".xml") else ROW)
    assert read_training(SourceConfig(path=data), with_val=True)[0].names.tolist() == [
        f"images/train/f{number}.jpg" for number in (1, 2, 3)
    ]


def test_a_stray_label_file_of_another_split_leaves_backgrounds_alone(data):
    save(data / "images/train/empty sky/a.jpg")
    write(data / "labels/val/gone.txt", ROW)
    assert len(read(data)) == 5


def test_splits_that_are_links_into_one_folder_leave_nothing_over(data):
    (data / "all").mkdir()
    for image in list(data.glob("images/*/*.jpg")):
        image.symlink_to(image.rename(data / "all" / image.name))
    assert left_over(data) == {}


def test_a_description_among_other_work_answers_only_for_its_own_set(data, tmp_path):
    save(tmp_path / "holiday/beach.jpg")
    description = write(tmp_path / "mine.yaml", "train: data/images/train\nval: data/images/val\nnames: [a, b]")
    save(data / "images/forgotten.jpg")
    assert list(left_over(description, tmp_path)) == ["data/images/forgotten.jpg"]


def test_the_format_that_labels_most_is_read(data):
    write(data / "annotations/instances_val.json", coco_content(FRAMES[4:]))
    assert (opened(data).contents.format, list(left_over(data))) == ("yolo", ["annotations/instances_val.json"])
    write(data / "annotations/instances_train.json", coco_content(FRAMES[:4]))
    assert (opened(data).contents.format, len(left_over(data))) == ("coco", 6)


def test_a_split_with_a_name_of_its_own_is_not_passed_over_in_silence(tmp_path, caplog):
    WRITERS["coco"][0](tmp_path, FRAMES)
    (tmp_path / "images/val").rename(tmp_path / "images/default")
    (tmp_path / "annotations/instances_Val.json").rename(tmp_path / "annotations/instances_default.json")
    assert len(read_training(SourceConfig(path=tmp_path), with_val=True)[0]) == 4
    assert "The split 'all'" in caplog.text


def test_a_folder_of_one_set_is_read_and_a_folder_of_several_is_refused(tmp_path):
    WRITERS["coco"][0](tmp_path / "normal_json", FRAMES)
    save(tmp_path / "figures/plot.jpg")
    assert (len(read(tmp_path)), list(left_over(tmp_path))) == (4, ["figures/plot.jpg"])
    WRITERS["voc"][1](tmp_path / "normal_xml", FRAMES)
    with pytest.raises(UserError, match="2 data sets: normal_json, normal_xml"):
        read(tmp_path)


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        ("export.zip", "PK", "zip file. Unpack it"),
        ("train/people.tfrecord", "", "TFRecords.*Export the labels as COCO"),
        ("labels/a.txt", "Car 0.00 0 -1.5 10 20 30 40 1.6 1.6 3.2 1 1 9 0.1", "KITTI.*Export"),
        ("labels/a.txt", "1 1 9 1 9 9 1 9 plane 0", "DOTA"),
        ("labels/a.txt", "person 10 20 30 40", "boxes in pixels"),
        ("_annotations.csv", "filename,width,height,class,xmin,ymin,xmax,ymax", "CSV table.*reader of your own"),
        ("annotations/default.json", {"categories": {}, "items": []}, "Datumaro"),
        ("via.json", {"a.jpg123": {"filename": "a.jpg", "regions": []}}, "VGG Image Annotator"),
        ("a.xml", "<annotation><imagesize/></annotation>", "LabelMe 3.0"),
        ("found.json", [{"bbox": [1, 1, 2, 2], "score": 1}], "detector's results"),
        ("ann/a.json", {"things": []}, r"a\.json is in no label format"),
        ("result.json", [{"data": {"video": "/data/a.mp4"}, "annotations": []}], "labels videos"),
        ("README.md", "", "has no label files"),
    ],
)
def test_what_is_not_read_is_called_what_it_is(tmp_path, file, content, cause):
    save(tmp_path / "images/a.jpg")
    write(tmp_path / file, content)
    with pytest.raises(UserError, match=cause) as refusal:
        read(tmp_path)
    assert "match no image" not in str(refusal.value)


def test_an_entity_bomb_is_refused_at_once(tmp_path):
    entities = "".join(f'<!ENTITY e{level} "{f"&e{level - 1};" * 10}">' for level in range(1, 12))
    write(tmp_path / "annotations.xml", f'<!DOCTYPE a [<!ENTITY e0 "x">{entities}]><annotations>&e11;</annotations>')
    started = time.process_time()
    with pytest.raises(UserError, match="defines XML entities"):
        read(tmp_path)
    assert time.process_time() - started < 1


def test_predict_names_what_it_cannot_read_and_draws_every_format(trained, tmp_path, caplog):
    card, pixels = tmp_path / "card", Image.fromarray(picture(0, boxes=[(20, 20, 30, 30)]))
    for name in ("DJI_1.DNG", "IMG_2.heic"):
        write(card / name, "")
    with pytest.raises(UserError, match=r"no images or videos.*DJI_1\.DNG"):
        uavlit.predict(trained / "last.ckpt", card)
    for name in ("a.jp2", "b.tga", "c.jfif", "d.gif"):
        pixels.save(card / name)
    pixels.save(card / "moving.gif", save_all=True, append_images=[pixels.rotate(180)], duration=100)
    rows = uavlit.predict(trained / "last.ckpt", card, conf=0.01, draw=tmp_path / "drawn")
    stills = {(name, None) for name in ("a.jp2", "b.tga", "c.jfif", "d.gif")}
    assert {(row["file_name"], row.get("frame")) for row in rows} == stills | {("moving.gif", 0), ("moving.gif", 1)}
    drawn = sorted(file.name for file in (tmp_path / "drawn").glob("[!.]*"))
    assert drawn == ["a.jp2.png", "b.tga.png", "c.jfif.png", "d.gif.png", "moving.mp4"]
    assert ("DJI_1.DNG: uavlit does not decode a camera's RAW" in caplog.text, "IMG_2.heic" in caplog.text) == (
        True,
        True,
    )


def test_the_example_of_a_users_reader(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "examples")
    rows = ["image,class,x,y,w,h", "f4.jpg,,,,,"]
    for frame in FRAMES:
        frame.save(tmp_path / "photos" / frame.file)
    for frame in FRAMES[:4]:
        rows += [f"{frame.file},{name},{x},{y},{right - x},{low - y}" for name, x, y, right, low in frame.named_boxes]
    write(tmp_path / "mine.csv", "\n".join(rows))
    records = read(tmp_path, reader=READER)
    assert [boxes_of(records, frame) for frame in range(5)] == [[], *(frame.named_boxes for frame in FRAMES[:4])]
    write(tmp_path / "mine.csv", "\n".join([*rows, "f0.jpg,Car,1,2,three,4"]))
    problems = uavlit.inspect(tmp_path, overrides={"reader": READER})["problems"]
    assert [(Path(problem["file"]).name, problem["line"]) for problem in problems] == [
        ("mine.csv", 11),
        ("f5.jpg", None),
    ]


def test_stored_settings_never_make_a_reader(data, tmp_path):
    reader = {"class_path": "os.mkdir", "init_args": {"path": str(tmp_path / "made")}}
    with pytest.raises(UserError):
        split_of_version_1(DataConfig(real={"path": data, "reader": reader}))
    assert not (tmp_path / "made").exists()
