"""CVAT's own XML: for images, with the shapes of each, and for video, with tracks."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np

from uavlit.data.formats import layout
from uavlit.data.reading.clips import Clip, expected_still, numbered
from uavlit.data.reading.files import Files
from uavlit.data.reading.finding import find_images, home_of
from uavlit.data.reading.kinds import Kind
from uavlit.data.reading.labels import Labels
from uavlit.data.reading.split_names import UNSPLIT, by_split
from uavlit.data.reading.values import (
    WRONG_VALUE,
    Box,
    ellipse,
    explaining,
    hull,
    ignored_and_pose,
    is_true,
    size_of,
    turned,
    whole_number,
)
from uavlit.errors import UserError, some_of
from uavlit.io.names import folded, relative_name, stem_of
from uavlit.io.video import VIDEO_SUFFIXES

_WITH_AREA = ("box", "polygon", "ellipse", "mask")
_LABEL_TYPES = ("any", "rectangle", "polygon", "ellipse", "mask")


class _Shape(NamedTuple):
    element: Element
    label: str
    box: Box | None = None  # if it is not the element's own, as between two keyframes


class Cvat:
    def __init__(self, fps: float | None = None) -> None:
        self._fps = fps

    def read(self, files: Files) -> dict[str, Labels]:
        splits: dict[str, Labels] = {}
        for split, label_files in layout.grouped_by_split(layout.whole_set_files(files, Kind.CVAT, ".xml")).items():
            for file in label_files:
                own = splits.setdefault(split, Labels(home_of(Path(file))))
                with own.reading(), explaining(file, "an export of CVAT"):
                    self._add_file(splits, split, files, file)
        return {split: labels for split, labels in splits.items() if labels.frames or labels.failure}

    def _add_file(self, splits: dict[str, Labels], split: str, files: Files, file: str) -> None:
        """A project's export has several subsets in one file."""
        root = files.document(file)
        subsets = defaultdict(list)
        for entry in root:
            if entry.tag in ("image", "track"):
                subsets[entry.get("subset", "")].append(entry)
        split_of = by_split(subsets) if split == UNSPLIT else {}
        for subset, entries in (subsets or {"": []}).items():
            labels = splits.setdefault(split_of.get(subset, split), Labels(home_of(Path(file))))
            for name in _class_names(root):
                if name not in labels.classes.values():
                    labels.classes[len(labels.classes)] = name
            images = [entry for entry in entries if entry.tag == "image"]
            tracks = [entry for entry in entries if entry.tag == "track"]
            if images and not tracks and (files.images(labels.root) or not _videos(files, file)):
                _add_images(labels, files, file, images, subset)
            else:
                self._add_video(labels, files, file, root, subset, images, tracks)

    def _add_video(
        self,
        labels: Labels,
        files: Files,
        file: str,
        root: Element,
        subset: str,
        images: list[Element],
        tracks: list[Element],
    ) -> None:
        clip, numbers = _clip(files, file, root, subset)
        shapes: dict[int, list[_Shape]] = defaultdict(list)
        for image in images:
            shapes[whole_number(image.attrib["id"])] += [_Shape(shape, shape.get("label", "")) for shape in image]
        for track in tracks:
            _add_track(shapes, track, numbers)
        if images:  # which list every frame that was not deleted
            numbers = [number for number in numbers if number in shapes]
        if lost := sorted(shapes.keys() - set(numbers)):
            if not clip.stills:
                raise UserError(
                    f"{file} labels frame {lost[0]}, which is not one of its task's frames in {clip.video}."
                )
            for number in lost:
                clip.stills.setdefault(number, expected_still(clip.stills, number))
            numbers = sorted([*numbers, *lost])
        sequence = relative_name(clip.video or file, labels.root) + (f"#{subset}" if subset else "")
        for number in clip.add_frames(labels, numbers, file, self._fps, {"sequence": sequence}):
            _add_shapes(labels, shapes.get(number, []))


def _class_names(root: Element) -> list[str]:
    """Those of labels that may have an area. Others are tags or the points of a skeleton."""
    labels = [label for label in root.iterfind("meta//labels/label") if not label.findtext("parent")]
    names = (
        label.findtext("name", "").strip() for label in labels if (label.findtext("type") or "any") in _LABEL_TYPES
    )
    return list(filter(None, names))


def _add_images(labels: Labels, files: Files, file: str, images: list[Element], subset: str) -> None:
    paths = find_images(files, file, [image.attrib["name"].strip() for image in images], subset or None)
    for image, path in zip(images, paths, strict=True):
        labels.add_frame(path, file, size_wh=size_of(image.get("width"), image.get("height")))
        _add_shapes(labels, [_Shape(shape, shape.get("label", "")) for shape in image])


def _add_track(shapes: dict[int, list[_Shape]], track: Element, numbers: list[int]) -> None:
    """CVAT writes every frame of a track. Other tools write its keyframes, and mean a straight line between them."""
    label = track.attrib["label"]
    by_frame = {whole_number(shape.attrib["frame"]): shape for shape in track if shape.tag != "attribute"}
    for number, shape in by_frame.items():
        if not is_true(shape.get("outside")):
            shapes[number].append(_Shape(shape, label))
    if any(shape.get("keyframe") == "0" for shape in by_frame.values()):
        return
    for start, end in pairwise(sorted(by_frame)):
        first, last = by_frame[start], by_frame[end]
        if first.tag in _WITH_AREA and not is_true(first.get("outside")):
            for number in numbers[bisect_right(numbers, start) : bisect_left(numbers, end)]:
                share = (number - start) / (end - start)
                box = (1 - share) * np.array(_box(first)) + share * np.array(_box(last))
                shapes[number].append(_Shape(first, label, tuple(box)))


def _videos(files: Files, file: str) -> list[str]:
    return files.below(_own_folder(file), *VIDEO_SUFFIXES)


def _own_folder(file: str) -> Path:
    folder = Path(file).parent
    return folder.parent if folder.name.casefold() == "annotations" else folder


def _clip(files: Files, file: str, root: Element, subset: str) -> tuple[Clip, list[int]]:
    """The saved frames or the video, and the numbers of the frames that were labelled."""
    home = _own_folder(file)
    folder = files.child(home, "images") or home
    images = files.images(files.child(folder, subset or Path(file).stem) or folder)
    size_wh = size_of(root.findtext("meta//original_size/width"), root.findtext("meta//original_size/height"))
    is_project = len(root.findall("meta/project/tasks/task")) > 1
    span = None if is_project else _span(root)
    if stills := numbered(images):
        return Clip(stills, size_wh=(0, 0) if is_project else size_wh), [n for n in stills if span is None or n in span]
    if images and span is not None and len(images) == len(span):  # a task of images, exported as tracks
        return Clip(dict(zip(span, images, strict=True))), list(span)
    video = None if is_project else _video(files, file, root)
    if video is None:
        raise UserError(
            f"{file} holds tracks, but not all of their frames are in {home}. Export it again with 'Save images', or "
            "export one task and put its video beside the file."
        )
    clip = Clip.of_video(video)
    if all(size_wh) and size_wh != clip.size_wh:
        raise UserError("{} is {}x{}, but its labels in {} are for {}x{}.".format(video, *clip.size_wh, file, *size_wh))
    return clip, [number for number in range(clip.video_frames) if span is None or number in span]


def _span(root: Element) -> range | None:
    """The frames of the video that the task or job covers."""
    start, stop = root.findtext("meta//start_frame"), root.findtext("meta//stop_frame")
    step = (root.findtext("meta//frame_filter") or "").partition("step=")[2]
    return range(whole_number(start or 0), whole_number(stop) + 1, whole_number(step or 1)) if stop else None


def _video(files: Files, file: str, root: Element) -> str | None:
    """The one that the task was made from, or that has the file's name, or the only one."""
    videos = _videos(files, file)
    for name in (root.findtext("meta//source") or "", file):
        videos = [video for video in videos if folded(stem_of(video)) == folded(stem_of(name))] or videos
    if len(videos) > 1:
        raise UserError(f"{file} may label {some_of(videos, 3, ' or ')}. Give it the name of its video.")
    return videos[0] if videos else None


def _add_shapes(labels: Labels, shapes: list[_Shape]) -> None:
    for element, label, box in shapes:
        if element.tag == "tag" or is_true(element.get("outside")):
            continue
        if element.tag not in _WITH_AREA:
            labels.leave_out_shape(element.tag, label)
            continue
        attributes = {entry.get("name", ""): entry.text for entry in element.iterfind("attribute")}
        ignored, pose = ignored_and_pose(attributes)
        try:
            labels.add_box(box or _box(element), label, ignored=ignored, pose=pose)
        except WRONG_VALUE:
            labels.reject_frame(f"a <{element.tag}> of {labels.frames[-1].name} lacks one of its numbers")


def _box(shape: Element) -> Box:
    def numbers(*keys: str) -> list[float]:
        return [float(shape.attrib[key]) for key in keys]

    degrees = float(shape.get("rotation") or 0)
    if shape.tag == "box":
        left, top, right, bottom = numbers("xtl", "ytl", "xbr", "ybr")
        return turned((left, top, right, bottom), degrees)
    if shape.tag == "ellipse":
        x, y, radius_x, radius_y = numbers("cx", "cy", "rx", "ry")
        return ellipse(x, y, radius_x, radius_y, degrees)
    if shape.tag == "mask":
        left, top, width, height = numbers("left", "top", "width", "height")
        return left, top, left + width, top + height
    return hull([list(map(float, point.split(","))) for point in shape.attrib["points"].split(";")])
