"""What is remembered of a large set's labels."""

import os

import pytest
from support import make_yolo, read, write

from uavlit import UserError
from uavlit.data import cache
from uavlit.data.formats import yolo


@pytest.fixture
def label(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(yolo, "_WORTH_REMEMBERING", 1)
    monkeypatch.setattr(cache, "_SETTLED_SECONDS", -1)
    return write(make_yolo(tmp_path / "data", 3, 1) / "labels/train/train000.txt", "0 .25 .5 .5 .5")


def test_unchanged_labels_are_not_parsed_again(label, tmp_path, monkeypatch):
    first = read(tmp_path / "data")
    monkeypatch.delattr(yolo, "_rows_in")
    again = read(tmp_path / "data")
    assert (again.boxes.tolist(), again.offsets.tolist()) == (first.boxes.tolist(), [0, 1, 3, 5])


def test_an_edit_that_keeps_size_and_modification_time_is_seen(label, tmp_path):
    assert read(tmp_path / "data").boxes[0].tolist() == [0, 16, 48, 48]
    before = label.stat()
    while label.stat().st_ctime_ns == before.st_ctime_ns:  # until the file system's clock has moved on
        write(label, "0 .75 .5 .5 .5")
        os.utime(label, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert read(tmp_path / "data").boxes[0].tolist() == [48, 16, 96, 48]


def test_a_malformed_row_is_reported_every_time(label, tmp_path):
    write(label, "0 a b c d")
    for _ in range(2):
        with pytest.raises(UserError, match="line 1"):
            read(tmp_path / "data")


def test_a_file_that_has_just_changed_is_not_trusted(tmp_path):
    assert cache.fingerprint([str(write(tmp_path / "a.txt", ""))]) is None
