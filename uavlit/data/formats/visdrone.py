"""VisDrone-DET: a text file per image, with rows of left, top, width, height, score and category."""

from uavlit.data.formats import layout
from uavlit.data.reading.files import Files
from uavlit.data.reading.kinds import MAX_LABEL_FILE_BYTES, Kind
from uavlit.data.reading.labels import Labels
from uavlit.data.reading.pairing import paired
from uavlit.data.reading.split_names import by_split
from uavlit.data.reading.values import WRONG_VALUE, numbers_in, whole_number
from uavlit.errors import UserError
from uavlit.io.names import stem_of
from uavlit.io.text import read_text

_CLASSES = "ignored pedestrian people bicycle car van truck tricycle awning-tricycle bus motor"
_IGNORED, _OTHERS = 0, 11


class VisDrone:
    def read(self, files: Files) -> dict[str, Labels]:
        found = {}
        for folder in [files.root, *files.subfolders(files.root)] if files.path.is_dir() else []:
            annotations = files.child(folder, "annotations")
            label_files = files.inside(annotations, ".txt") if annotations else []
            if label_files and files.usual_kind(label_files) is Kind.VISDRONE:
                found[folder.name] = folder, label_files
        splits = {}
        for name, split in by_split(found).items():
            folder, label_files = found[name]
            splits[split] = labels = Labels(files.root)
            labels.classes = dict(enumerate(_CLASSES.split()))
            images = layout.ImagesOfLabels(files.at(folder), paired(files.images(folder), label_files))
            with labels.reading():
                for file in images.in_use(label_files):
                    images.add_frame(labels, file, sequence=stem_of(file).partition("_")[0])
                    _add_boxes(labels, file)
        return splits


def _add_boxes(labels: Labels, file: str) -> None:
    try:
        rows = read_text(file, MAX_LABEL_FILE_BYTES).splitlines()
    except UserError as error:
        labels.reject_frame(str(error))
        return
    for line, row in enumerate(rows, 1):
        try:
            if values := numbers_in(row):
                left, top, width, height, score, category = values[:6]
                class_id = _IGNORED if category == _OTHERS else whole_number(category)
                labels.add_box((left, top, left + width, top + height), class_id, line, ignored=score == 0)
        except WRONG_VALUE:
            labels.reject_frame(f"'{row[:80]}' is not 'left,top,width,height,score,category,...'", line)
