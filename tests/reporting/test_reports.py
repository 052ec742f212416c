import json
from html.parser import HTMLParser

import pytest
from support import command, found, make_coco, make_yolo, rows_of, save, truth_of, write

import uavlit
from uavlit.config.schema import EvalConfig
from uavlit.evaluation.diagnosis import diagnose
from uavlit.reporting.findings import findings


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = [], [], ""
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, text):
        self.text += text


def test_a_runs_report_stands_alone(trained):
    page = Page(trained / "report.html")
    assert page.links
    assert all(link.startswith("data:") for link in page.links)
    for wanted in (
        "on 24 objects in 12 frames",
        "GFLOPs",
        "Fusion weights",
        "altitude_m by pitch_deg",
        "with and without fusion",
    ):
        assert wanted in page.text


def test_it_opens_with_the_weakest_slice():
    heights = [30] * 40 + [90] * 20
    detections = [found((0, 0, 9, 9, 0.9))] * 44 + [found()] * 16
    metrics = diagnose(truth_of([[(0, 0, 9, 9)]] * 60, altitude_m=heights), detections, EvalConfig(resamples=0)).metrics
    assert findings(metrics)[1] == "It is weakest where altitude_m is 90: 20.8 on 20 objects."


def test_several_runs_show_their_differences(trained, spots, tmp_path):
    uavlit.score(spots, write(tmp_path / "none.json", []), out=tmp_path / "blind")
    assert command("report", trained, tmp_path / "blind", "--out", tmp_path / "both.html")[0] == 0
    ap50 = json.loads((trained / "metrics.json").read_text())["ap50"]
    assert f"AP50 changes by -{100 * ap50:.1f} points." in Page(tmp_path / "both.html").text


def test_users_text_stays_text(tmp_path):
    boxes = [{"category_id": label, "bbox": [20 * label, 5, 10, 10]} for label in (1, 2)]
    file = make_coco(tmp_path / "data", [boxes], {1: "<script>", 2: "=1+1"}, "val")
    save(tmp_path / "data/images/val/<script>.png")
    write(file, file.read_text().replace("val0.png", "<script>.png"))
    uavlit.score(file, write(tmp_path / "none.json", []), out=tmp_path / "<script>")
    uavlit.inspect(file, out=tmp_path / "seen")
    for folder in ("<script>", "seen"):
        page = Page(tmp_path / folder / "report.html")
        assert "script" not in page.tags
        assert "<script>" in page.text
    assert [row["value"] for row in rows_of(tmp_path / "<script>/slices.csv") if row["by"] == "class"] == [
        "<script>",
        "'=1+1",
    ]


def test_inspect_counts(spots):
    code, printed, _ = command("inspect", spots, "--json")
    seen = json.loads(printed)
    assert (code, seen["format"], seen["classes"], seen["problems"]) == (0, "yolo", ["spot"], [])
    assert {name: (split["images"], split["boxes"], split["ignored"]) for name, split in seen["splits"].items()} == {
        "train": (24, 48, 0),
        "val": (12, 24, 0),
    }
    assert sum(seen["splits"]["train"]["sizes"].values()) == 48
    assert seen["metadata"]["altitude_m"] == {"30": 12, "60": 12, "90": 12}


@pytest.mark.parametrize(("sides", "outside"), [((5, 17), "0%"), ((20, 30), "100%")])
def test_inspect_compares_a_real_and_a_synthetic_set(spots, tmp_path, sides, outside):
    printed = command("inspect", spots, make_yolo(tmp_path / "set", 20, 0, sides=sides), "--out", tmp_path / "page")[1]
    assert f"\n{outside} of the real objects lie outside the synthetic sizes" in printed
    assert len(Page(tmp_path / "page/report.html").links) == 2
