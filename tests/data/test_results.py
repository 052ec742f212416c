"""Another detector's perfect results score 1, or are refused with the cause."""

import json
import shutil
from dataclasses import replace

import pytest
from export_checks import video
from exports import WRITERS, coco_content, in_split, plain_frames, ultralytics
from support import write

import uavlit
from uavlit import UserError


def frames_named(names, split="val", first=0):
    """No two have their first box in one place."""
    frames = plain_frames(first + len(names))[first:]
    return [
        replace(
            frame,
            split=split,
            path=name,
            spelling=name,
            boxes=((0, 5 * n, 5, 5 * n + 5, 25), (1, 5 * n, 30, 5 * n + 5, 40)),
        )
        for n, (frame, name) in enumerate(zip(frames, names, strict=True))
    ]


def ap(root, frames, naming, first_class=0, classes=(0, 1), **keys):
    """`naming` gives the fields that tell a frame, from its position and itself."""
    rows = [
        naming(number, frame) | {"category_id": first_class + label, "bbox": [x, y, right - x, low - y], "score": 0.9}
        for number, frame in enumerate(frames)
        for label, x, y, right, low in frame.boxes
        if label in classes
    ]
    return uavlit.score(root, write(root.with_name("found.json"), rows), overrides={"resamples": 0}, **keys)["ap"]


def by_stem(number, frame):
    stem = frame.path.rpartition("/")[2]
    return {"image_id": int(stem) if stem.isdecimal() else stem}


def as_ultralytics(number, frame):
    return by_stem(number, frame) | {"file_name": frame.file.rpartition("/")[2]}


@pytest.fixture
def root(tmp_path):
    return tmp_path / "set"


def yolo_set(root, frames):
    ultralytics(root, frames)
    write(root / "data.yaml", "names: [a, b, c]")
    return frames


@pytest.mark.parametrize("names", [list(map(str, range(12))), ["0001", "0002", "0003"], ["a", "7", "DJI_1.x"]])
@pytest.mark.parametrize(("naming", "first_class"), [(by_stem, 0), (as_ultralytics, 1), (as_ultralytics, 0)])
def test_save_json_of_yolov5_and_of_ultralytics(root, names, naming, first_class):
    assert ap(root, yolo_set(root, frames_named(names)), naming, first_class) == 1


def test_a_stem_is_no_position_though_the_last_frame_has_no_result(root):
    frames = frames_named(["0001", "0002", "0003", "0004"])
    yolo_set(root, [*frames[:3], replace(frames[3], boxes=())])
    assert ap(root, frames[:3], by_stem) == 1
    with pytest.raises(UserError, match="image_id 0, which as a file's stem is not one frame"):
        ap(root, frames, lambda number, frame: {"image_id": number})


def test_ids_of_the_labels_and_stems_are_told_apart_by_the_boxes(root):
    frames = frames_named(["0", "1", "2", "3"])  # whose ids are 1 to 4
    frames = [replace(frame, boxes=frame.boxes if number in (1, 2) else ()) for number, frame in enumerate(frames)]
    WRITERS["coco"][0](root, frames)
    assert ap(root, frames, lambda number, frame: {"image_id": number + 1}, first_class=1) == 1
    assert ap(root, frames, by_stem) == 1
    alike = [replace(frame, boxes=frames[1].boxes) for frame in frames]
    write(root / "annotations/instances_Val.json", coco_content(alike))
    with pytest.raises(UserError, match="may be an id in the labels or a file's stem"):
        ap(root, frames[:2], by_stem, first_class=1)


@pytest.mark.parametrize("other", ["test", "flight2"])
@pytest.mark.parametrize("start", ["images/", "", "D:\\elsewhere\\images\\"])
def test_results_for_another_folder_are_never_laid_on_this_one(root, other, start):
    frames = frames_named(["0000", "0001"]) + frames_named(["0000", "0001"], other, first=2)
    ultralytics(root, frames)
    write(root / "data.yaml", f"val: images/val\ntest: images/{other}\nnames: [a, b]")

    def naming(number, frame):
        return {"file_name": f"{start}{frame.split}/{frame.file}"}

    assert ap(root, in_split(frames, "val"), naming) == ap(root, frames[2:], naming, split="test") == 1
    with pytest.raises(UserError, match=rf"{other}/0000\.jpg, which is not one frame of this split"):
        ap(root, frames[2:], naming)


def test_a_name_that_comes_in_several_folders_needs_its_folder(root):
    frames = yolo_set(root, frames_named(["f", "a/f", "b/f"]))
    assert ap(root, frames, lambda number, frame: {"file_name": frame.file}) == 1
    with pytest.raises(UserError, match=r"f\.jpg, which may be"):
        ap(root, frames, as_ultralytics, first_class=1)


def test_bare_names_that_fit_two_splits_are_told_apart_by_the_boxes(root):
    frames = frames_named(["0", "1", "0", "1"])
    frames[2:] = [replace(frame, split="test") for frame in frames[2:]]
    yolo_set(root, frames)
    assert ap(root, frames[:2], by_stem) == ap(root, frames[2:], by_stem, split="test") == 1
    with pytest.raises(UserError, match="100% of those of 'test'"):
        ap(root, frames[2:], by_stem)


def test_results_for_a_video_find_its_frames(root):
    video(root / "clip.mp4", 4)
    write(root / "gt.txt", "".join(f"{n + 1},1,{4 * n},20,12,12,1,-1,-1,-1\n" for n in range(4)))
    rows = [
        {"file_name": "clip.mp4", "frame": n, "category": "object", "bbox": [4 * n, 20, 12, 12], "score": 0.5}
        for n in range(4)
    ]
    scores = uavlit.score(root, write(root.with_name("found.json"), rows), overrides={"fps": 5})
    assert (scores["images"], scores["ap"]) == (2, 1)


def test_a_runs_own_predictions_follow_its_frames_when_they_are_renamed(trained, spots, root):
    shutil.copytree(spots, root)
    for number, image in enumerate(sorted(root.glob("images/val/*"), reverse=True)):
        for file in (image, root / f"labels/val/{image.stem}.txt"):
            file.rename(file.with_stem(str(number)))
    expected = json.loads((trained / "metrics.json").read_text())["ap"]
    assert uavlit.score(root, trained / "predictions.json")["ap"] == pytest.approx(expected) != 0
