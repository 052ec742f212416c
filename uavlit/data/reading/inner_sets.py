"""Data sets that lie inside the folder that was given."""

from pathlib import Path

from uavlit.data.reading.files import Files
from uavlit.data.reading.kinds import WHOLE_SET_KINDS
from uavlit.data.reading.split_names import ROLE_FOLDERS, split_in, splits_among
from uavlit.io.listing import is_our_folder
from uavlit.io.names import name_of
from uavlit.io.video import VIDEO_SUFFIXES


def wrapped_folder(files: Files) -> Path | None:
    """An unpacked archive often holds the set in one more folder, with at most a read-me beside it."""
    folders = [folder for folder in files.subfolders(files.root) if folder.name != "__MACOSX"]
    if not folders:  # a listing leaves rendered sets out
        folders = [folder for folder in files.root.glob("*/") if is_our_folder(folder)]
    if len(folders) != 1 or folders[0].name.casefold() in ("images", "gt") or split_in(folders[0].name):
        return None
    beside = files.entries(files.root).files
    return folders[0] if all(Path(file).suffix.lower() in ("", ".md", ".pdf", ".zip") for file in beside) else None


def inner_sets(files: Files) -> list[Path]:
    """The subfolders that are whole sets, with their own description or their own label file, and not splits."""
    if _describes_a_set(files, files.root):
        return []
    folders = [folder for folder in files.subfolders(files.root) if folder.name.casefold() not in ROLE_FOLDERS]
    sets = [folder for folder in folders if _holds_a_set(files, folder)]
    splits = splits_among([folder.name for folder in folders], [folder.name for folder in sets])
    return [folder for folder in sets if folder.name not in splits]


def _holds_a_set(files: Files, folder: Path) -> bool:
    places = [folder, *files.subfolders(folder)]
    is_described = any(_describes_a_set(files, place) for place in places)
    return is_described and bool(files.images(folder) or files.below(folder, *VIDEO_SUFFIXES))


def _describes_a_set(files: Files, folder: Path) -> bool:
    descriptions = {name_of(file).lower() for file in files.inside(folder, ".yaml", ".yml", ".data")}
    if descriptions & {"data.yaml", "data.yml", "dataset.yaml", "dataset.yml", "obj.data"}:
        return True
    annotations = files.child(folder, "annotations")
    documents = files.inside(folder, ".json", ".xml") + (files.inside(annotations, ".json") if annotations else [])
    return bool(files.child(folder, "ImageSets") or WHOLE_SET_KINDS & set(files.kinds(documents).values()))
