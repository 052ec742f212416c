"""Pascal VOC: an XML file per image."""

from functools import partial
from pathlib import Path
from xml.etree import ElementTree

from uavlit.config.schema import SourceConfig
from uavlit.data.classes import known_pose
from uavlit.data.formats import layout
from uavlit.data.formats.labels import MAX_LABEL_FILE_BYTES, Labels, Splits
from uavlit.data.records import Problem
from uavlit.errors import UserError
from uavlit.io.listing import list_images
from uavlit.io.text import read_text

_Object = dict[str, str]  # the text of each tag


def find(path: Path, source: SourceConfig) -> Splits:
    groups = {layout.UNSPLIT: (path, _label_files(path))}
    if groups[layout.UNSPLIT][1]:
        groups = {split: (path, files) for split, files in _listed_splits(path).items()} or groups
    else:
        folders = [folder for folder in layout.subfolders(path) if layout.split_in(folder.name)]
        named = layout.by_split(folders, [folder.name for folder in folders])
        groups = {split: (folder, files) for split, folder in named.items() if (files := _label_files(folder))}

    def read(folder: Path, files: list[Path]) -> Labels:
        # Anew for each split: one that borrowed them would seem too quick to be worth remembering.
        class_ids = _class_ids([file for _, listed in groups.values() for file in listed])
        return _read(path, folder, files, class_ids, source.voc_origin)

    return {split: partial(read, folder, files) for split, (folder, files) in groups.items()}


def _class_ids(files: list[Path]) -> dict[str, int]:
    """VOC has names only. They are numbered over all splits, so that the splits agree."""
    fields = (field for file in files for entry in _parsed(file)[1] for field in entry)
    names = {(field.text or "").strip() for field in fields if field.tag.lower() == "name"}
    return {name: number for number, name in enumerate(sorted(names - {""}))}


def _label_files(folder: Path) -> list[Path]:
    return layout.files(layout.child(folder, "Annotations", "xml", "xmls") or folder, ".xml")


def _listed_splits(root: Path) -> dict[str, list[Path]]:
    sets = layout.child(root, "ImageSets")
    listings = layout.files(layout.child(sets, "Main") or sets, ".txt") if sets else []
    by_stem = {file.stem: file for file in _label_files(root)}
    folder = next(iter(by_stem.values())).parent
    return {
        str(layout.split_in(listing.stem)): [
            by_stem.get(row) or by_stem.get(layout.stem(row)) or folder / f"{row}.xml"
            for row in dict.fromkeys(filter(None, map(str.strip, read_text(listing).splitlines())))
        ]
        for listing in listings
        if listing.stem.isalpha() and layout.split_in(listing.stem)  # not the lists per class, such as car_train.txt
    }


def _parsed(file: Path) -> tuple[_Object, list[ElementTree.Element], str]:
    """The image's fields, its objects, and what is wrong with the file if it has neither."""
    try:
        if file.stat().st_size > MAX_LABEL_FILE_BYTES:
            return {}, [], f"the file is larger than {MAX_LABEL_FILE_BYTES >> 20} MiB, the limit"
        root = ElementTree.fromstring(file.read_bytes().lstrip())
    except (ElementTree.ParseError, OSError, ValueError, LookupError) as error:
        return {}, [], f"this is not a readable XML file ({error})"
    if root.tag.lower() != "annotation":
        return {}, [], "this is not a VOC file, whose outer tag is <annotation>"
    return _fields(root, "size"), [entry for entry in root if entry.tag.lower() == "object"], ""


def _fields(element: ElementTree.Element, also: str) -> _Object:
    inner = [field for part in element if part.tag.lower() == also for field in part]
    return {field.tag.lower(): (field.text or "").strip() for field in [*element, *inner]}


def _read(root: Path, folder: Path, files: list[Path], class_ids: dict[str, int], origin: int) -> Labels:
    labels = Labels(root)
    labels.classes = {number: name for name, number in class_ids.items()}
    image_folder = layout.child(folder, "JPEGImages", "images", "img") or folder
    images = {layout.stem(image).casefold(): image for image in list_images(image_folder)}
    if images and not any(file.stem.casefold() in images for file in files):
        raise UserError(f"The labels in {folder} match no image: {files[0].name} needs an image of the same name.")
    for file in files:
        fields, objects, fault = _parsed(file)
        image = images.get(file.stem.casefold(), str(image_folder / f"{file.stem}.jpg"))
        width, height = (int(side) if (side := fields.get(key, "")).isdecimal() else 0 for key in ("width", "height"))
        labels.add_frame(image, layout.relative_name(image, root), str(file), size_wh=(width, height))
        if fault:
            labels.reject_frame(fault)
        for number, element in enumerate(objects, 1):
            entry = _fields(element, "bndbox")
            try:
                left, top, right, bottom = (
                    float(entry[key].replace(",", ".")) for key in ("xmin", "ymin", "xmax", "ymax")
                )
                class_id = class_ids[entry["name"]]
            except (KeyError, ValueError):
                labels.reject_frame(f"object {number} needs a name and a bndbox with xmin, ymin, xmax and ymax")
                continue
            ignored = entry.get("difficult", "").lower() in ("1", "1.0", "true")
            box = (left - origin, top - origin, right, bottom)
            labels.add_box(box, class_id, ignored=ignored, pose=known_pose(entry.get("pose", "")))
    unlabelled = images.keys() - {file.stem.casefold() for file in _label_files(folder)}
    labels.problems += [
        Problem(images[stem], None, "this image has no XML file and is not used") for stem in sorted(unlabelled)
    ]
    return labels
