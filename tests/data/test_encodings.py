"""Text in other encodings, and images in other formats."""

import unicodedata

import numpy as np
import pytest
from export_checks import FIRST, FRAMES, boxes_of
from exports import (
    WRITERS,
    coco_content,
    voc_xml,
)
from PIL import Image
from support import make_yolo, one_frame, read, write

import uavlit
from uavlit.config.schema import SourceConfig
from uavlit.data.frames import read_frame
from uavlit.data.sources import read_training
from uavlit.io.images import is_image, read_image
from uavlit.io.text import read_text


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-be", "cp1252", "utf-8-sig"])
def test_text_in_the_encodings_of_windows(tmp_path, encoding):
    for name, writers in WRITERS.items():
        writers[0](tmp_path / name, FRAMES)
        before = uavlit.inspect(tmp_path / name)
        for file in (tmp_path / name).rglob("*.*"):
            if not is_image(file.name):
                text = file.read_text("utf-8").replace("\\u00e9", "é").replace("\n", "\r\n")
                file.write_bytes((("\ufeff" if encoding == "utf-16-be" else "") + text).encode(encoding))
        assert uavlit.inspect(tmp_path / name) == before
    (tmp_path / "empty.txt").write_bytes("".encode(encoding))
    assert read_text(tmp_path / "empty.txt") == ""


def test_a_description_of_any_name_in_utf_16_and_xml_in_its_declared_encoding(tmp_path):
    (one_frame(tmp_path / "yolo", description=None) / "mine.yaml").write_bytes("names: [drône]".encode("utf-16"))
    assert read(tmp_path / "yolo").classes == ("drône",)
    FIRST.save(tmp_path / "voc/f0.jpg")
    text = '<?xml version="1.0" encoding="windows-1251"?>' + voc_xml(FIRST).replace("piéton", "человек")
    (tmp_path / "voc/f0.xml").write_bytes(text.encode("cp1251"))
    assert read(tmp_path / "voc").classes == ("Car", "человек")


def test_a_file_name_in_windows_1252_matches_its_labels(tmp_path):
    content = coco_content(FRAMES[:1])
    content["images"][0]["file_name"] = "Växjö.jpg"
    FIRST.save(tmp_path / "V\udce4xj\udcf6.jpg")
    assert boxes_of(read(write(tmp_path / "labels.json", content)), 0) == FIRST.named_boxes


def test_every_still_format_that_pillow_opens_is_an_image():
    no_stills = {"BUFR", "EPS", "FLI", "GRIB", "HDF5", "IPTC", "MPEG", "WMF"}
    opened_by_pillow = {
        suffix for suffix, name in Image.registered_extensions().items() if name in Image.OPEN.keys() - no_stills
    }
    assert [suffix for suffix in opened_by_pillow if not is_image(suffix)] == []


@pytest.mark.parametrize("suffix", [".jfif", ".gif", ".avif", ".jp2", ".ppm", ".TGA", ".pcx", ".qoi", ".sgi", ".dds"])
def test_other_still_formats_give_their_pixels(tmp_path, suffix):
    pixels = np.zeros((40, 60, 3), np.uint8)
    pixels[:, :30, 0] = 255
    Image.fromarray(pixels).save(tmp_path / f"a{suffix}")
    write(tmp_path / "a.txt", "0 .25 .5 .5 1")
    records = read(tmp_path)
    assert records.boxes.tolist() == [[0, 0, 30, 40]]
    np.testing.assert_allclose(read_frame(records, 0)[20, [10, 50]], [[255, 0, 0], [0, 0, 0]], atol=8)


@pytest.mark.parametrize("suffix", [".pgm", ".jp2"])
def test_sixteen_bits_in_other_formats_keep_their_contrast(tmp_path, suffix):
    counts = np.full((32, 32), 7700, np.uint16)
    counts[10:14, 10:14] = 7900
    Image.fromarray(counts).save(tmp_path / f"a{suffix}")
    assert read_image(tmp_path / f"a{suffix}")[[11, 20], 11, 0].tolist() == [255, 0]


def test_a_class_is_one_however_its_accents_are_stored(tmp_path):
    names = "piéton", unicodedata.normalize("NFD", "Piéton")
    sets = [make_yolo(tmp_path / str(seed), 2, 0, seed, [name]) for seed, name in enumerate(names)]
    assert read_training(SourceConfig(path=sets), with_val=False)[0].classes == ("piéton",)
    assert read(sets[1], class_map={"piéton": "person"}).classes == ("person",)
