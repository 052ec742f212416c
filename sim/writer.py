"""The output folder.

A frame is finished once its file in records/ exists, and that is written last. The COCO files are
put together from the records, one frame in memory at a time.
"""

import json
import os
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any, TextIO
from zlib import crc32

import numpy as np
import yaml

from uavlit.boxes import areas, centres, sides, to_xywh
from uavlit.config.recipes import changed, flattened, to_yaml
from uavlit.errors import UserError, some_of
from uavlit.io.files import digest, replacing, write_atomically, write_json
from uavlit.io.listing import SIM_MANIFEST
from uavlit.io.text import read_json
from uavlit.io.versions import FORMAT_VERSION, check_format_version
from uavlit.simulation.config import SimConfig
from uavlit.simulation.frames import Frame
from uavlit.simulation.style import Style

Record = dict[str, Any]

# What may change between a run and its resumption, as it changes no frame.
_INCIDENTAL: dict[str, Any] = dict.fromkeys(("limit", "workers", "address"), True) | {
    "airsim": {"host", "port", "timeout_s", "attempts"},
    "backgrounds": {"path"},
    "meshes": {"__all__": {"path"}},
}


def _manifest(config: SimConfig, style: Style) -> dict[str, Any]:
    labelled = [photo for photo in style.backgrounds if photo.is_labelled]
    return {
        "format_version": FORMAT_VERSION,
        "settings": config.model_dump(mode="json", exclude=_INCIDENTAL, exclude_none=True),
        "classes": list(style.classes),
        "mesh_files": [digest(mesh.path) for mesh in config.meshes],
        "background_files": [f"{photo.digest} {crc32(photo.boxes.tobytes()):x}" for photo in labelled],
        "footage_frames": [photo.digest for photo in style.backgrounds if not photo.is_labelled],
    }


def earlier_backgrounds(out: Path) -> list[str]:
    """The digests of those that the frames in `out` were rendered over."""
    if not (out / "records").is_dir():
        return []
    return [entry.split()[0] for entry in read_json(out / SIM_MANIFEST)["background_files"]]


def as_begun(config: SimConfig, out: Path) -> SimConfig:
    """A set of format version 1 goes on with the one class that it labelled, and with the defaults that it had."""
    if not (out / "records").is_dir() or (manifest := read_json(out / SIM_MANIFEST))["format_version"] > 1:
        return config
    labels = (label for file in sorted((out / "records").glob("0*.json")) for label in read_json(file)["labels"])
    drawn = next((label["category"] for label in labels if "mask_pixels" in label["attributes"]), 0)
    defaults = {
        f"{section}.{key}": value
        for section in ("people", "drones")
        for key, value in manifest["settings"][section].items()
        if key not in getattr(config, section).model_fields_set
    }
    return changed(config, defaults, {"classes": [manifest["classes"][drawn]]})


def refuse_foreign(out: Path) -> None:
    """Frames go only into a folder that is new, empty or our own."""
    names = {path.name for path in out.iterdir()} if out.is_dir() else set()
    if SIM_MANIFEST not in names and names - {".lock", f".partial-{SIM_MANIFEST}"}:
        raise UserError(f"{out} already holds something else. Choose a new or empty folder for --out.")


class Writer:
    def __init__(self, out: Path, config: SimConfig, style: Style, resume: bool) -> None:
        self.out, self._classes, self._drawn_classes = out, style.classes, style.drawn_classes
        manifest = _manifest(config, style)
        if self.count():
            self._check_resumable(manifest, resume)
        write_json(out / SIM_MANIFEST, manifest)
        write_atomically(out / "sim.yaml", to_yaml(config.model_copy(update={"workers": None, "address": None})))

    def _check_resumable(self, manifest: dict[str, Any], resume: bool) -> None:
        if not resume:
            raise UserError(f"{self.out} already holds rendered frames. Add --resume, or choose another --out.")
        saved = read_json(self.out / SIM_MANIFEST)
        check_format_version(saved["format_version"], self.out / SIM_MANIFEST)
        old, new = dict(flattened(saved)), dict(flattened(manifest))
        if saved["format_version"] == 1:  # which had fewer keys. The set stays of that version: see `as_begun`
            manifest["format_version"] = new["format_version"] = 1
            old = new | old
        if differing := [key.removeprefix("settings.") for key in old | new if old.get(key) != new.get(key)]:
            raise UserError(
                f"{self.out} was rendered with other values of {some_of(differing)}. "
                f"Leave out --config to continue with its own settings, or choose another --out."
            )

    def _record_path(self, index: int) -> Path:
        return self.out / "records" / f"{index:07d}.json"

    def _indices(self) -> Iterator[int]:
        if (self.out / "records").is_dir():
            with os.scandir(self.out / "records") as entries:
                yield from (int(entry.name[:-5]) for entry in entries if entry.name[:-5].isdigit())

    def count(self) -> int:
        return sum(1 for _ in self._indices())

    def has(self, index: int) -> bool:
        return self._record_path(index).is_file()

    def add(self, frame: Frame) -> None:
        name, size = f"{frame.index:07d}", (frame.metadata["width"], frame.metadata["height"])
        lines = []
        for label in frame.labels:
            if not label.ignored:  # YOLO's format has no ignore regions
                box = np.array(label.box)
                numbers = (*centres(box) / size, *sides(box) / size)
                lines.append(f"{label.category} {' '.join(f'{number:.6f}' for number in numbers)}\n")
        write_atomically(self.out / "labels" / frame.split / f"{name}.txt", "".join(lines))
        write_atomically(self.out / "images" / frame.split / f"{name}.jpg", frame.jpeg)
        image = {"id": frame.index + 1, "file_name": f"{name}.jpg"} | frame.metadata
        record = {"split": frame.split, "image": image, "labels": [asdict(label) for label in frame.labels]}
        write_atomically(self._record_path(frame.index), json.dumps(record))

    def records(self, every: int = 1) -> Iterator[Record]:
        """Those of the finished frames, in order."""
        for index in filter(self.has, range(0, max(self._indices(), default=-1) + 1, every)):
            yield read_json(self._record_path(index))

    def finish(self) -> None:
        """Makes a data set of the frames finished so far."""
        splits = sorted({record["split"] for record in self.records()})
        for split in splits:
            with replacing(self.out / "annotations" / f"{split}.json") as path, path.open("w") as file:
                self._write_coco(file, split)
        if splits:
            layout = {split: f"images/{split}" for split in splits} | {"names": dict(enumerate(self._classes))}
            write_atomically(self.out / "data.yaml", yaml.safe_dump(layout, sort_keys=False, allow_unicode=True))

    def _write_coco(self, file: TextIO, split: str) -> None:
        def records() -> Iterator[Record]:
            return (record for record in self.records() if record["split"] == split)

        labels = ((record["image"]["id"], label) for record in records() for label in record["labels"])
        lists = {
            "categories": ({"id": number, "name": name} for number, name in enumerate(self._classes, 1)),
            "images": (record["image"] for record in records()),
            "annotations": (_annotation(number, *entry) for number, entry in enumerate(labels, 1)),
        }
        info = {"description": "uavlit sim", "version": FORMAT_VERSION, "drawn_classes": self._drawn_classes}
        file.write('{"info": ' + json.dumps(info))
        for key, entries in lists.items():
            file.write(f',\n"{key}": [')
            file.writelines(f"{',' if n else ''}\n{json.dumps(entry)}" for n, entry in enumerate(entries))
            file.write("]")
        file.write("}\n")


def _annotation(number: int, image_id: int, label: Record) -> Record:
    box = np.array(label["box"])
    return {
        "id": number,
        "image_id": image_id,
        "category_id": label["category"] + 1,
        "bbox": to_xywh(box).round(2).tolist(),
        "area": round(float(areas(box)), 2),
        "iscrowd": int(label["ignored"]),
        "attributes": label["attributes"],
    }
