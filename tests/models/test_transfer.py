"""Starting from trained weights: ours, and YOLOv5's."""

import os
import sys
import types

import pytest
import torch
from support import make_yolo, train, weights
from torch import nn

import uavlit
from uavlit import UserError
from uavlit.config.model import ModelConfig
from uavlit.models import blocks
from uavlit.models.checkpoint import read_weights
from uavlit.models.necks.fusion import fusion_weights
from uavlit.models.parts import new_network
from uavlit.models.transfer import initial_network


@pytest.mark.parametrize("statistics", [True, False])
def test_a_frozen_backbone_stays_as_it_was(trained, spots, tmp_path, statistics):
    keys = {"init_from": trained / "last.ckpt", "transfer": "frozen_backbone", "frozen_statistics": statistics}
    train(spots, tmp_path, {"model": keys, "trainer.limit_val_batches": 1})
    before, after = weights(trained), weights(tmp_path)
    moved = {key for key in before if key.startswith("average.") and not torch.equal(before[key], after[key])}
    assert {key.rpartition(".")[2] for key in moved if ".backbone." in key} == (
        set() if statistics else {"running_mean", "running_var"}
    )
    assert "average.neck.top_down.8.lateral.conv.weight" in moved


def test_weights_carry_over_to_another_list_of_classes(trained):
    config = ModelConfig(size="n", strides=(8, 16), init_from=trained / "last.ckpt", fusion={"init": None})
    images = torch.randint(255, (1, 64, 64, 3), dtype=torch.uint8)
    old, new = (
        read_weights(trained / "last.ckpt").network()(images),
        initial_network(config, [*"abcde", "SPOT"]).eval()(images),
    )
    torch.testing.assert_close(new[..., [0, 1, 2, 3, 9]], old, atol=1e-4, rtol=1e-4)


def test_the_initial_fusion_overrides_the_saved_one(trained):
    config = ModelConfig(
        size="n", strides=(4, 8, 16), init_from=trained / "last.ckpt", fusion={"init": -0.25, "learn": False}
    )
    assert [weight.item() for weight in fusion_weights(initial_network(config, ["spot"]).neck).values()] == [-0.25] * 2


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"init_from": None, "transfer": "frozen_backbone"}, "no trained weights"),
        ({"init_from": __file__}, "damaged"),
    ],
)
def test_weights_that_cannot_be_used_are_explained(trained, keys, cause):
    with pytest.raises(UserError, match=cause):
        initial_network(ModelConfig(**{"init_from": trained / "last.ckpt"} | keys), ["spot"])


def release_file(network, names, path, monkeypatch):
    """A pickled module tree laid out as YOLOv5's. benchmarks/yolov5_parity.py checks a file from YOLOv5 itself."""
    package = types.ModuleType("their_models")
    package.Part = type("Part", (nn.Module,), {"__module__": "their_models"})
    monkeypatch.setitem(sys.modules, "their_models", package)

    def part(**members):
        made = package.Part()
        for name, member in members.items():
            setattr(made, name, member)
        return made

    def theirs(module):
        match module:
            case blocks.Conv():
                return part(conv=module.conv, bn=module.norm, act=nn.SiLU())
            case blocks.Bottleneck():
                return part(cv1=theirs(module.first), cv2=theirs(module.second))
            case blocks.C3():
                return part(
                    cv1=theirs(module.entry),
                    cv2=theirs(module.bypass),
                    cv3=theirs(module.mixer),
                    m=nn.Sequential(*map(theirs, module.chain)),
                )
        return part(cv1=theirs(module.entry), cv2=theirs(module.mixer), m=nn.MaxPool2d(5))

    layers = [theirs(layer) for layer in network.backbone.layers]
    for join in network.neck.top_down.values():
        layers += [theirs(join.lateral), nn.Upsample(), part(), theirs(join.block)]
    for join in network.neck.bottom_up.values():
        layers += [theirs(join.down), part(), theirs(join.block)]
    strides = torch.tensor(network.strides).float()
    head = part(
        m=nn.ModuleList(network.head.outputs.values()), anchors=nn.Buffer(network.head.anchors / strides[:, None, None])
    )
    torch.save({"model": part(model=nn.Sequential(*layers, head), stride=strides, names=names), "ema": None}, path)
    monkeypatch.delitem(sys.modules, "their_models")
    return path


def test_a_release_file_is_read_without_its_classes(tmp_path, monkeypatch):
    keys = {"size": "n", "strides": (8, 16, 32, 64), "head": "anchor"}
    network = new_network(ModelConfig(**keys, fusion={"learn": False}), 3)
    path = release_file(network, {0: "car", 1: "spot", 2: "dog"}, tmp_path / "release.pt", monkeypatch)
    loaded = read_weights(path)
    assert (loaded.card.classes, loaded.card.resize_to) == (("car", "spot", "dog"), 1280)
    torch.testing.assert_close(loaded.state, network.state_dict())
    data = make_yolo(tmp_path / "data", 4, 1)
    assert uavlit.validate(path, data)["objects"] == 2
    assert train(data, tmp_path / "run", {"model": keys | {"init_from": path}, "data.image_size": 128})["steps"] == 4


@pytest.mark.parametrize("function", [os.mkdir, exec])
def test_a_checkpoint_cannot_run_code(tmp_path, function):
    class Payload:
        def __reduce__(self):
            return function, (
                str(tmp_path / "ran") if function is os.mkdir else f"open({str(tmp_path / 'ran')!r}, 'w')",
            )

    torch.save({"model": Payload()}, tmp_path / "bad.pt")
    with pytest.raises(UserError, match="neither a uavlit checkpoint"):
        read_weights(tmp_path / "bad.pt")
    assert not (tmp_path / "ran").exists()


def test_a_checkpoint_from_a_later_release_says_so(tmp_path):
    torch.save({"format_version": 99}, tmp_path / "new.ckpt")
    with pytest.raises(UserError, match="Upgrade"):
        read_weights(tmp_path / "new.ckpt")


def test_a_one_class_set_keeps_the_scores_that_a_detector_of_several_gives_that_class(tmp_path, monkeypatch):
    theirs = new_network(ModelConfig(size="n", head="anchor", fusion={"learn": False}), 3).eval()
    release_file(theirs, ["bus", "person", "car"], tmp_path / "three.pt", monkeypatch)
    ours = initial_network(ModelConfig(size="n", head="anchor", init_from=tmp_path / "three.pt"), ["Person"]).eval()
    images = torch.randint(255, (1, 64, 64, 3), dtype=torch.uint8)
    torch.testing.assert_close(ours(images)[..., 4], read_weights(tmp_path / "three.pt").network()(images)[..., 5])


def test_starting_weights_bring_their_zoom_unless_the_objects_are_far_from_it(spots, tmp_path):
    for name, zoom, taken in [("near", 1.5, 1.5), ("far", 0.5, 2)]:
        train(spots, tmp_path / name, {"data.zoom": zoom, "trainer.max_steps": 1})
        keys = {"data.zoom": "auto", "model.init_from": tmp_path / name / "last.ckpt", "trainer.max_steps": 0}
        assert train(spots, tmp_path / f"{name} again", keys)["training"]["zoom"] == taken
