"""Metadata from tables and from file names."""

import pytest
from support import one_frame, read, write

from uavlit import UserError


@pytest.mark.parametrize(
    "table",
    [
        "image,altitude_m,site\nimages/train/a.jpg,12.5,Malmö\n",
        "\ufeffImage;Altitude (m);Site\r\na.jpg;12,5;Malmö\r\n;;\r\n",
        "sep=;\nFlights of May;;\n\nsite;IMAGE;altitude_m;\nMalmö;C:\\data\\A.JPG;12,5;\n",
        'image\taltitude_m\tsite\n a \t"12.5"\tMalmo\u0308\n',
        'image,altitude_m,site\ra.jpg,"12,5",Malmö\r',
    ],
)
def test_metadata_as_spreadsheets_save_it(tmp_path, table):
    write(one_frame(tmp_path) / "meta.csv", table)
    assert {key: values.tolist() for key, values in read(tmp_path).metadata.items()} == {
        "altitude_m": ["12.5"],
        "site": ["Malmö"],
    }


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("image;x\na.jpg;1,234", "line 2: 1,234"),
        ("image,x\na.jpg,12,5", "line 2: more cells"),
        ("image,x\na.jpg,1\na.jpg,2", "line 3: a.jpg is listed twice"),
        ("file,x\na.jpg,1", "column called 'image'"),
        ("image,x,X\na.jpg,1,2", "two columns"),
    ],
)
def test_ambiguous_metadata_is_refused(tmp_path, table, cause):
    write(one_frame(tmp_path) / "meta.csv", table)
    with pytest.raises(UserError, match=cause):
        read(tmp_path)


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ("1200,25", "1200.25"),
        ("1.200", "1.200"),
        ("0,125", "0.125"),
        ("-30 m", "-30"),
        ("45°", "45"),
        ("1.2.3", "1.2.3"),
        ("007", "007"),
    ],
)
def test_numbers_in_metadata(tmp_path, cell, value):
    write(one_frame(tmp_path) / "meta.csv", f"image;x\na.jpg;{cell}")
    assert read(tmp_path).metadata["x"].tolist() == [value]


@pytest.mark.parametrize("cell", ["1.200,25", "1 200", "high"])
def test_metres_that_are_no_plain_number_are_named(tmp_path, cell):
    write(one_frame(tmp_path) / "meta.csv", f"image;altitude_m\na.jpg;{cell}")
    [problem] = read(tmp_path).problems
    assert (problem.line, cell in problem.message) == (2, True)


def test_a_row_for_another_image_of_the_same_name_is_not_borrowed(tmp_path):
    one_frame(tmp_path, image="images/val/a.jpg", label_file="labels/val/a.txt")
    write(one_frame(tmp_path) / "meta.csv", "image,site\nimages/train/a.jpg,river")
    assert [read(tmp_path, split).metadata["site"].tolist() for split in ("train", "val")] == [["river"], [""]]


def test_metadata_from_file_names(tmp_path):
    one_frame(tmp_path, image="images/train/0_80_30.jpg", label_file="labels/train/0_80_30.txt")
    assert read(tmp_path, name_pattern=r"\d_(?P<altitude_m>\d+)").metadata["altitude_m"].tolist() == ["80"]
    with pytest.raises(UserError, match="matches no file name"):
        read(tmp_path, name_pattern=r"h(?P<altitude_m>\d+)")
