"""A random set is written in every format and layout, read back, and read again with one file changed."""

import shutil

import numpy as np
import pytest
from export_checks import boxes_of, opened
from exports import CLASSES, HEIGHT, WIDTH, WRITERS, random_frames
from support import picture, save

from uavlit import UserError
from uavlit.io.files import digest
from uavlit.io.names import folded

LAYOUTS = [pytest.param(name, writer, id=writer.__name__) for name, writers in WRITERS.items() for writer in writers]
# What the classes are called in VisDrone, and in a set that has lost its list of names.
OTHER_NAMES = dict(zip(["pedestrian", "people", "bicycle", "0", "1", "2"], 2 * CLASSES, strict=True))


def everything_in(root):
    """The split and the boxes of each usable frame, by its content; and all that is said of the set."""
    try:
        data_set = opened(root)
    except UserError as error:
        return {}, [str(error)]
    frames, said = {}, list(map(str, data_set.contents.problems))
    for split in data_set.contents.splits:
        said += data_set.contents.backgrounds[split]
        try:
            records = data_set.records(split)
        except UserError as error:
            said.append(str(error))
            continue
        said += map(str, records.problems)
        for frame in np.flatnonzero(records.faults == 0):
            boxes = sorted((OTHER_NAMES.get(name, name), *box) for name, *box in boxes_of(records, frame))
            frames[digest(records.paths[frame])] = split, boxes
    return frames, said


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("format_name", "writer"), LAYOUTS)
def test_the_same_boxes_come_back(tmp_path, format_name, writer, seed):
    frames = random_frames(seed)
    writer(root := tmp_path / "set", frames)
    truth = {}
    for frame in frames:
        for suffix in (".jpg", ".png"):
            frame.save(tmp_path / f"twin{suffix}")
            truth[digest(tmp_path / f"twin{suffix}")] = frame.split, frame.named_boxes
    found, said = everything_in(root)
    assert (opened(root).contents.format, said, len(found)) == (format_name, [], len(frames))
    assert found == {key: truth[key] for key in found}


def changes(root, random):
    """Makes one change after another, undoing each. Gives the files that it touched."""
    files = sorted(file for file in root.rglob("*") if file.is_file())
    images = [file for file in files if file.suffix.lower() in (".jpg", ".png")]
    for pool in (images, sorted(set(files) - set(images))):
        file = pool[random.integers(len(pool))]
        other = file.with_stem("Zurück 77")
        file.rename(other)
        yield file, other
        other.rename(root.parent / "removed")
        yield file, file
        (root.parent / "removed").rename(file)
        if pool is images:
            save(other, picture(999_999, (WIDTH, HEIGHT)))
        else:
            shutil.copy(file, other)
        yield other, other
        other.unlink()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("format_name", "writer"), LAYOUTS)
def test_a_renamed_removed_or_added_file_gives_the_right_boxes_or_is_named(tmp_path, format_name, writer, seed):
    writer(root := tmp_path / "set", random_frames(seed))
    truth = everything_in(root)[0]
    paths = {digest(file): file for file in root.rglob("*") if file.is_file()}
    for old, new in changes(root, np.random.default_rng(seed)):
        found, said = everything_in(root)
        text = "\n".join(said)
        assert found or said
        is_named = any(file.name in text for file in (old, new))
        if old.name == "labels.txt":  # MOT's classes are then MOTChallenge's
            assert all(
                sorted(box[1:] for box in found[key][1]) == sorted(box[1:] for box in truth[key][1]) for key in truth
            )
            continue
        for key, (_, boxes) in truth.items():
            if key in found and found[key][1] != boxes:  # only the loss of its own label file may empty a frame
                assert (found[key][1], old.exists() or new.exists(), str(paths[key]) in text) == ([], False, True), said
            elif (
                key not in found and not is_named and found
            ):  # a file that is gone is named by the files that it leaves
                is_gone_with_no_label = paths[key] == old and not boxes
                assert is_gone_with_no_label or paths[key].stem.casefold() in folded(text), (old, new, said)
        if new.exists() and new.suffix.lower() in (".jpg", ".png") and digest(new) not in truth:
            assert is_named, said
