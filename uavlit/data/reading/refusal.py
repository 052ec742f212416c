"""What to say of a path that no reader can read."""

from collections import Counter

from uavlit.data.reading.files import Files
from uavlit.data.reading.kinds import BY_SUFFIX, FOREIGN_KINDS, LABEL_SUFFIXES, PER_IMAGE_KINDS, READ_KINDS, Kind
from uavlit.errors import UserError
from uavlit.io.images import is_image
from uavlit.io.listing import why_unreadable
from uavlit.io.video import VIDEO_SUFFIXES, is_video

_EXPORT = (
    "Export the labels as COCO, YOLO or Pascal VOC, with the images, or give a reader of your own (docs/formats.md)."
)


class UnlabelledError(UserError):
    """The path holds images or videos, and nothing that could be their labels."""


def foreign_labels(files: Files) -> dict[str, Kind]:
    """The label files of formats that uavlit does not read."""
    return {file: kind for file, kind in _kinds(files).items() if kind in FOREIGN_KINDS}


def refusal(files: Files) -> UserError:
    if files.path.is_file() and (is_image(files.path.name) or is_video(files.path.name)):
        return UnlabelledError(f"{files.path} has no labels. Give a folder that holds both, or use `uavlit predict`.")
    return UserError(reason) if (reason := _by_content(files)) else _without_labels(files)


def _kinds(files: Files) -> dict[str, Kind]:
    if files.path.is_file():
        return {str(files.path): files.kind(str(files.path))}
    return files.kinds(files.below(files.root, *LABEL_SUFFIXES, *BY_SUFFIX))


def _by_content(files: Files) -> str | None:
    kinds = _kinds(files)
    example = {kind: file for file, kind in reversed(kinds.items())}
    if foreign := list(foreign_labels(files).values()):
        [(kind, _)] = Counter(foreign).most_common(1)
        return f"{example[kind]} seems to hold {kind}, which uavlit does not read. {_EXPORT}"
    if Kind.DAMAGED in example:
        return files.errors[next(file for file in kinds if file in files.errors)]
    if Kind.ARCHIVE in example:
        return f"{example[Kind.ARCHIVE]} is a packed archive, such as a zip file. Unpack it, and give the folder."
    if Kind.RESULTS in example:
        return (
            f"{example[Kind.RESULTS]} holds a detector's results, not labels. Give it to `uavlit score` as "
            "--predictions, with a labelled set as --data."
        )
    for kind in sorted(READ_KINDS & example.keys()):
        if files.path.is_file() and kind in PER_IMAGE_KINDS:
            return f"{files.path} holds {kind} for one image. Give the folder of the whole set."
        return f"{example[kind]} holds {kind}, but not in a layout that uavlit knows. See docs/formats.md."
    return None


def _without_labels(files: Files) -> UserError:
    path = files.path
    if path.is_file():
        return UserError(f"{path} is not a COCO file, a data.yaml or another label file that uavlit knows. {_EXPORT}")
    media = files.images(path) or files.below(path, *VIDEO_SUFFIXES)
    if not media:
        unreadable = [f" {file}: {why}." for file in files.below(path) if (why := why_unreadable(file))]
        return UserError(f"{path} holds no images, videos or labels that uavlit can read.{''.join(unreadable[:1])}")
    others = [file for file in files.below(path, *LABEL_SUFFIXES) if files.is_named_after_an_image(file)]
    if others := others or files.below(path, ".json", ".xml"):
        return UserError(f"{others[0]} is in no label format that uavlit knows. {_EXPORT}")
    return UnlabelledError(
        f"{path} has no label files for {media[0]} and its like. {_EXPORT} "
        "An image with no objects may have an empty text file of its own name."
    )
