"""Label formats, one to a module, and the choice between them."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from uavlit.data.formats.anti_uav import AntiUav
from uavlit.data.formats.coco import Coco
from uavlit.data.formats.create_ml import CreateMl
from uavlit.data.formats.cvat import Cvat
from uavlit.data.formats.label_studio import LabelStudio
from uavlit.data.formats.labelme import LabelMe
from uavlit.data.formats.mot import Mot
from uavlit.data.formats.visdrone import VisDrone
from uavlit.data.formats.voc import Voc
from uavlit.data.formats.yolo import Yolo
from uavlit.data.reading.files import Files
from uavlit.data.reading.finding import find_images
from uavlit.data.reading.inner_sets import inner_sets, wrapped_folder
from uavlit.data.reading.labels import Labels
from uavlit.data.reading.reader import Reader
from uavlit.data.reading.refusal import foreign_labels, refusal
from uavlit.errors import UserError, some_of
from uavlit.io.images import is_image
from uavlit.io.video import is_video

__all__ = ["Files", "Labels", "Reader", "find_images"]


class Reading(NamedTuple):
    format: str
    splits: Mapping[str, Labels]


def built_in_readers(fps: float | None, voc_origin: int) -> dict[str, Reader]:
    """In order of preference. COCO comes before YOLO, as only it holds metadata and ignore regions."""
    return {
        "anti-uav": AntiUav(fps),
        "coco": Coco(),
        "cvat": Cvat(fps),
        "label-studio": LabelStudio(),
        "mot": Mot(fps),
        "voc": Voc(voc_origin),
        "visdrone": VisDrone(),
        "labelme": LabelMe(),
        "create-ml": CreateMl(),
        "yolo": Yolo(),
    }


def recognise(files: Files, readers: Mapping[str, Reader]) -> Reading:
    path = files.path
    if path.name == "data.yaml" and files.exists(path.with_name("sim.yaml")):
        # A rendered set has a data.yaml for other trainers, which holds less than its COCO files.
        return recognise(files.at(files.root), readers)
    if path.is_dir() and (wrapped := wrapped_folder(files)):
        return recognise(files.at(wrapped), readers)
    inner = inner_sets(files) if path.is_dir() else []
    reading = _fullest_reading(files.at(path, without=inner) if inner else files, readers)
    if reading and _has_labels(files, reading):
        return reading
    if len(inner) == 1:
        return recognise(files.at(inner[0]), readers)
    if inner:
        raise UserError(_several_sets(path, inner))
    if reading and (reading.format != "yolo" or not foreign_labels(files)):
        return reading  # whose splits say what is wrong
    raise refusal(files)


def _fullest_reading(files: Files, readers: Mapping[str, Reader]) -> Reading | None:
    """The first that labels more than half as many images as any other."""
    readings = []
    for name, reader in readers.items():
        if splits := reader.read(files):
            readings.append(reading := Reading(name, splits))
            if files.path.is_file() or 2 * len(_labelled(reading)) > len(files.images(files.root)):
                break  # no other can have twice as many
    most = max((len(_labelled(reading)) for reading in readings), default=0)
    return next((reading for reading in readings if 2 * len(_labelled(reading)) > most or not most), None)


def _labelled(reading: Reading) -> list[str]:
    frames = [frame.path for labels in reading.splits.values() for frame in labels.frames if frame.label_file]
    return frames + [
        file for labels in reading.splits.values() for file in labels.used if is_image(file) or is_video(file)
    ]


def _has_labels(files: Files, reading: Reading) -> bool:
    return any(map(files.has, _labelled(reading)))


def _several_sets(path: Path, inner: list[Path]) -> str:
    names = some_of((folder.name for folder in inner), 8)
    return (
        f"{path} holds {len(inner)} data sets: {names}. Give one, such as {inner[0]}. "
        "To train on several, give a list of paths."
    )
