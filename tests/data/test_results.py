"""Another detector's perfect results score 1, or are refused with the cause."""

from dataclasses import replace

import pytest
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
