"""VisDrone-DET: a text file per image, with rows of left, top, width, height, score and category."""

from functools import partial
from pathlib import Path

from uavlit.config.schema import SourceConfig
from uavlit.data.formats import layout
from uavlit.data.formats.labels import MAX_LABEL_FILE_BYTES, Labels, Splits, numbers_in
from uavlit.errors import UserError
from uavlit.io.listing import list_images
from uavlit.io.text import read_text

_CLASSES = "ignored pedestrian people bicycle car van truck tricycle awning-tricycle bus motor"
_IGNORED, _OTHERS = 0, 11


def find(path: Path, source: SourceConfig) -> Splits:
    folders = [path] if _label_files(path) else [folder for folder in layout.subfolders(path) if _label_files(folder)]
    named = layout.by_split(folders, [folder.name for folder in folders])
    return {split: partial(_read, path, folder) for split, folder in named.items()}


def _label_files(folder: Path) -> list[Path]:
    annotations = layout.child(folder, "annotations")
    return layout.files(annotations, ".txt") if annotations else []


def _read(root: Path, folder: Path) -> Labels:
    labels = Labels(root)
    labels.classes = dict(enumerate(_CLASSES.split()))
    image_folder = layout.child(folder, "images") or folder / "images"
    images = {layout.stem(image): image for image in list_images(image_folder)}
    files = _label_files(folder)
    if images and not any(file.stem in images for file in files):
        raise UserError(f"The labels in {folder} match no image: {files[0].name} needs an image of the same name.")
    for file in files:
        image = images.get(file.stem, str(image_folder / f"{file.stem}.jpg"))
        sequence = file.stem.partition("_")[0]
        labels.add_frame(image, layout.relative_name(image, root), str(file), metadata={"sequence": sequence})
        for line, row in enumerate(read_text(file, MAX_LABEL_FILE_BYTES).splitlines(), 1):
            try:
                if values := numbers_in(row):
                    left, top, width, height, score, category = values[:6]
                    class_id = _IGNORED if category == _OTHERS else int(category)
                    labels.add_box((left, top, left + width, top + height), class_id, line, ignored=score == 0)
            except (ValueError, OverflowError):
                labels.reject_frame(f"'{row[:80]}' is not 'left,top,width,height,score,category,...'", line)
    return labels
