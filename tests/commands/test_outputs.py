"""uavlit replaces only what it wrote itself and could write again, and never reads that as data."""

import shutil

import pytest
from support import TINY, command, make_yolo, picture, save, train, write, write_video

import uavlit
from uavlit import UserError


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def place(trained, tmp_path, monkeypatch):
    """The current folder, with a data set, a run, two memory cards and files of the user's own."""
    monkeypatch.chdir(tmp_path)
    make_yolo(tmp_path / "data", 2, 2, seed=7)
    shutil.copytree(trained, "run")
    for card in (1, 2):
        (tmp_path / f"card{card}").mkdir()
        write_video(tmp_path / f"card{card}/DJI_0001.mp4", [picture(card)] * card)
        save(tmp_path / f"card{card}/train000.png")
    for name in ("mine.json", "mine.jsonl", "mine.onnx", "mine.html", "theirs/predictions.json", "notes/history.csv"):
        write(tmp_path / name, "[]")
    return tmp_path


PREDICT = "predict --ckpt run/last.ckpt --source"
VALIDATE = "validate --ckpt run/last.ckpt --data data --out"


@pytest.mark.parametrize(
    "line",
    [
        f"{PREDICT} card1 --out mine.json",
        f"{PREDICT} card1 --out mine.jsonl",
        f"{PREDICT} card1 --out run/predictions.json",
        f"{PREDICT} card1 --out new.json --draw data/images/train",
        f"{PREDICT} card2/DJI_0001.mp4 --out new.json --draw card1",
        f"{VALIDATE} theirs",
        f"{VALIDATE} run",
        f"{VALIDATE} data",
        f"{VALIDATE} data/labels/val",
        "score --data data --predictions mine.json --out run",
        "export --ckpt run/last.ckpt --out mine.onnx",
        "inspect data --out run",
        "report run run --out run",
        "report run --out mine.html",
        "fit --config conf/cpu.yaml --data.real.path data --out notes",
        "fit --config conf/cpu.yaml --data.real.path data --out data",
        "sweep --config sweeps/demo.yaml --out run",
    ],
)
def test_nothing_of_the_users_is_replaced(place, line):
    before = contents(place)
    code, _, message = command(*line.split())
    assert (code, message.count("\n")) == (2, 1)
    assert {path: content for path, content in contents(place).items() if path.name != ".lock"} == {
        path: content for path, content in before.items() if path.name != ".lock"
    }


def test_the_source_is_never_drawn_over_even_through_a_link_and_with_overwrite(place):
    (place / "picks").mkdir()
    (place / "picks/val000.png").symlink_to(place / "data/images/val/val000.png")
    with pytest.raises(UserError, match="the source itself"):
        uavlit.predict("run/last.ckpt", "picks", draw="data/images/val", overwrite=True)


@pytest.mark.parametrize(
    "line",
    [f"{PREDICT} card1 --out found.json --draw drawn", f"{VALIDATE} checked", "inspect data --out seen", "report run"],
)
def test_a_command_can_be_run_again(place, line):
    assert [command(*line.split())[0] for _ in range(3)] == [0, 0, 0]


def test_overwrite_replaces_a_file_and_it_is_then_ours(place):
    assert command(*f"{PREDICT} data/images/val --out mine.json --overwrite".split())[0] == 0
    assert "val000.png" in (place / "mine.json").read_text()
    assert command(*f"{PREDICT} card1 --out mine.json".split())[0] == 0


def test_a_result_that_was_edited_or_whose_card_was_swapped_is_kept(place):
    for name in ("edited.json", "swapped.json"):
        uavlit.predict("run/last.ckpt", "card1/DJI_0001.mp4", name)
    write(place / "edited.json", "corrected by hand")
    with pytest.raises(UserError, match="was changed after"):
        uavlit.predict("run/last.ckpt", "card1", "edited.json")
    shutil.copy(place / "card2/DJI_0001.mp4", place / "card1")
    with pytest.raises(UserError, match="cannot be made again"):
        uavlit.predict("run/last.ckpt", "card1/DJI_0001.mp4", "swapped.json")


def test_a_failed_command_does_not_make_a_file_ours(place):
    with pytest.raises(UserError, match="at least"):
        uavlit.export("run/last.ckpt", "mine.onnx", size=(8, 8), overwrite=True)
    with pytest.raises(UserError, match="--overwrite"):
        uavlit.export("run/last.ckpt", "mine.onnx")


def test_our_own_pictures_never_become_data(trained, tmp_path, monkeypatch):
    for number in range(10):
        save(tmp_path / f"data/{number}.png", picture(number))
        write(tmp_path / f"data/{number}.txt", "0 .5 .5 .2 .2")
    write(tmp_path / "data/classes.txt", "spot")
    monkeypatch.chdir(tmp_path / "data")
    for _ in range(2):
        metrics = uavlit.fit(TINY, {"data.real.path": ".", "eval.gallery": 2})
        assert (metrics["training"]["real_frames"], metrics["images"]) == (8, 2)
        uavlit.validate(trained / "last.ckpt", ".", out="checked")
        uavlit.predict(trained / "last.ckpt", save(tmp_path / "new.png"), "found.json", draw="drawn")
    assert uavlit.inspect(".")["problems"] == []
    assert train(".", tmp_path / "elsewhere")["training"]["real_frames"] == 8
