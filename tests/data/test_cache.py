"""What is remembered of a large set."""

import os
import time

import numpy as np
import pytest
from support import make_yolo, picture, read, save, write

from uavlit import UserError
from uavlit.data import data_set, probe
from uavlit.data.formats import Labels

VOC = """<annotation><object><name>{}</name>
<bndbox><xmin>{}</xmin><ymin>2</ymin><xmax>50</xmax><ymax>20</ymax></bndbox></object></annotation>"""


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(data_set, "_WORTH_REMEMBERING", 0)
    return tmp_path / "cache/uavlit"


@pytest.fixture
def data(tmp_path):
    root = make_yolo(tmp_path / "data", 3, 1, metadata=True)
    write(root / "labels/train/train000.txt", "0 .25 .5 .5 .5\n0 .25 .5 .5 .5")
    return root


def contents(records):
    plain = {key: value.tolist() if isinstance(value, np.ndarray) else value for key, value in vars(records).items()}
    return plain | {"metadata": {key: values.tolist() for key, values in records.metadata.items()}}


def remembered_read(path, **keys):
    """Reads twice, and makes sure that the second time was from the cache."""
    time.sleep(0.1)  # until the file system's clock has moved on
    first = read(path, **keys)
    with pytest.MonkeyPatch.context() as patch:
        patch.delattr(Labels, "add_frame")
        assert contents(read(path, **keys)) == contents(first)
    return first


def test_metadata_and_problems_are_remembered_with_the_boxes(data):
    records = remembered_read(data)
    assert records.metadata
    assert [(problem.line, "repeats" in problem.message) for problem in records.problems] == [(2, True)]


def test_an_edit_that_keeps_size_and_modification_time_is_seen_and_replaces_the_entry(data, cache):
    assert remembered_read(data).boxes[0].tolist() == [0, 16, 48, 48]
    entries, label = sorted(cache.iterdir()), data / "labels/train/train000.txt"
    before = label.stat()
    write(label, label.read_text().replace(".25", ".75"))
    os.utime(label, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert remembered_read(data).boxes[0].tolist() == [48, 16, 96, 48]
    assert sorted(cache.iterdir()) == entries


@pytest.mark.parametrize(
    "edit",
    [
        lambda root: save(root / "images/train/new/deep/more.jpg"),
        lambda root: save(root / "images/train/train001.png"),
        lambda root: (root / "labels/train/train001.txt").unlink(),
        lambda root: (root / "labels/train/train001.txt").rename(root / "labels/train/train001.bak"),
        lambda root: write(root / "meta.csv", "image,wind\ntrain000,3"),
        lambda root: write(root / "data.yaml", (root / "data.yaml").read_text().replace("spot", "dot")),
    ],
)
@pytest.mark.parametrize("given", ["", "data.yaml"])
def test_every_kind_of_change_is_seen(data, edit, given, tmp_path, monkeypatch):
    before = contents(remembered_read(data / given))
    edit(data)
    after = contents(read(data / given))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "empty"))
    assert before != after == contents(read(data / given))


def test_a_description_among_other_work_is_followed_to_its_lists_and_links(data, tmp_path):
    project, label = tmp_path / "project", data / "labels/train/train000.txt"
    target = label.rename(tmp_path / "elsewhere.txt")
    label.symlink_to(target)
    (data / "labels/train/loop").symlink_to("loop")
    images = sorted((data / "images/train").iterdir())
    write(project / "train.txt", f"{images[0]}\n{images[1]}")
    write(project / "data.yaml", "train: train.txt")
    assert len(remembered_read(project)) == 2
    write(project / "train.txt", str(images[0]))
    assert len(remembered_read(project)) == 1
    write(target, "0 .75 .5 .5 .5")
    assert remembered_read(project).boxes.tolist() == [[48, 16, 96, 48]]
    write(project / "classes.txt", "kite")
    assert remembered_read(project).classes == ("kite",)


def test_runs_kept_beside_the_data_are_no_change_but_flights_called_runs_are(data, monkeypatch):
    write(data / "runs/first/.run_id", "1")
    save(data / "images/train/runs/1/a.jpg")
    assert len(remembered_read(data)) == 4
    save(data / "images/train/runs/2/b.jpg")
    assert len(remembered_read(data)) == 5
    write(data / "runs/second/.run_id", "2")
    monkeypatch.delattr(Labels, "add_frame")
    assert len(read(data)) == 5


def test_voc_follows_its_origin_and_the_classes_of_other_splits(tmp_path):
    for split in ("train", "val"):
        save(tmp_path / f"voc/{split}/a.jpg")
        write(tmp_path / f"voc/{split}/a.xml", VOC.format("drone", 5))
    assert [remembered_read(tmp_path / "voc", voc_origin=origin).boxes[0, 0] for origin in (0, 1)] == [5, 4]
    write(tmp_path / "voc/val/a.xml", VOC.format("bird", 5))
    assert remembered_read(tmp_path / "voc", voc_origin=1).classes == ("bird", "drone")


def test_a_malformed_row_is_reported_every_time(data):
    write(data / "labels/train/train000.txt", "0 a b c d")
    time.sleep(0.1)
    for _ in range(2):
        with pytest.raises(UserError, match="line 1"):
            read(data)


def test_a_damaged_entry_is_read_afresh(data, cache):
    before = contents(remembered_read(data))
    for entry in cache.iterdir():
        entry.write_bytes(entry.read_bytes()[:300])
    assert contents(read(data)) == before


def test_an_edit_made_while_reading_is_seen_next_time(data, monkeypatch):
    checked = data_set.checked_records

    def edited_meanwhile(labels):
        records = checked(labels)
        write(data / "labels/train/train000.txt", "0 .75 .5 .5 .5")
        return records

    time.sleep(0.1)
    with monkeypatch.context() as patch:
        patch.setattr(data_set, "checked_records", edited_meanwhile)
        assert read(data).boxes[0, 0] == 0
    assert read(data).boxes[0, 0] == 48


def test_files_that_are_left_over_are_remembered_and_named_each_time(data, caplog):
    write(data / "labels/train/lost.txt", "0 .5 .5 .1 .1")
    remembered_read(data)
    assert caplog.text.count("lost.txt") == 2
    (data / "labels/train/lost.txt").unlink()
    read(data)
    assert caplog.text.count("lost.txt") == 2


def test_a_split_that_was_not_remembered_is_read_beside_one_that_was(data):
    remembered_read(data)
    assert remembered_read(data, split="val").names.tolist() == ["images/val/val000.png"]


def test_a_description_above_a_splits_own_folder_is_watched(data):
    assert remembered_read(data / "images/train").classes == ("spot",)
    write(data / "data.yaml", "names: [kite]")
    assert read(data / "images/train").classes == ("kite",)


def test_processes_find_what_threads_do(tmp_path, monkeypatch):
    files = [str(save(tmp_path / f"{seed}.png", picture(seed))) for seed in range(9)] + [str(tmp_path / "missing.png")]
    monkeypatch.setattr(probe, "recalled", lambda name: None)
    by_threads = probe.probe(files)
    monkeypatch.setattr(probe, "_WORTH_PROCESSES", 1)
    assert (probe.probe(files) == by_threads).all()
    assert (by_threads["fault"] > 0).tolist() == [False] * 9 + [True]
