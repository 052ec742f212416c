"""What the tests of exports share, beside the writers."""

import cv2
from exports import (
    HEIGHT,
    WIDTH,
    plain_frames,
    yolo_rows,
)
from support import picture, write

import uavlit
from uavlit.config.schema import SourceConfig
from uavlit.data.data_set import DataSet
from uavlit.data.frames import read_frame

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


def video(path, count):
    """Frame n has a bright square from (4n, 20) to (4n + 12, 32)."""
    path.parent.mkdir(parents=True, exist_ok=True)
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"mp4v"), 10, (WIDTH, HEIGHT))
    for number in range(count):
        writer.write(picture(0, (WIDTH, HEIGHT), [(4 * number, 20, 4 * number + 12, 32)]))
    writer.release()


def opened(path, **keys):
    return DataSet(path, SourceConfig(path=path, **keys))


def boxes_of(records, frame):
    """As (class name, left, top, right, bottom), to a hundredth of a pixel."""
    span = records.span(frame)
    names = [records.classes[label] for label in records.labels[span]]
    return sorted((name, *box) for name, box in zip(names, records.boxes[span].round(2).tolist(), strict=True))
