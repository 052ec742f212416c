"""Label formats, one to a module. Each has `find`, which gives a reader for every split if the layout is its own."""

from pathlib import Path

from uavlit.config.schema import SourceConfig
from uavlit.data.formats import anti_uav, coco, layout, visdrone, voc, yolo
from uavlit.data.formats.labels import Splits
from uavlit.errors import UserError

# COCO comes before YOLO: where a set has both, only COCO holds metadata and ignore regions.
_FORMATS = {"anti-uav": anti_uav, "coco": coco, "voc": voc, "visdrone": visdrone, "yolo": yolo}


def recognise(path: Path, source: SourceConfig) -> tuple[str, Splits]:
    if not path.exists():
        raise UserError(f"The data path {path} does not exist. Give a folder, a data.yaml or a COCO file.")
    if wrapped := _wrapped_folder(path):
        return recognise(wrapped, source)
    for name, module in _FORMATS.items():
        if splits := module.find(path, source):
            return name, splits
    raise UserError(f"{path} holds no labelled images in a known layout: {', '.join(_FORMATS)}. See docs/data.md.")


def _wrapped_folder(path: Path) -> Path | None:
    """An unpacked archive often holds the set in one more folder, with at most a read-me beside it."""
    folders = [folder for folder in layout.subfolders(path) if folder.name != "__MACOSX"]
    if len(folders) != 1 or folders[0].name.casefold() == "images" or layout.split_in(folders[0].name):
        return None
    beside = (entry for entry in path.iterdir() if entry.is_file() and entry.name[0] != ".")
    return folders[0] if all(entry.suffix.lower() in ("", ".md", ".pdf", ".zip") for entry in beside) else None
