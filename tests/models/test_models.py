import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import loss_terms
from torchvision.ops import complete_box_iou

from uavlit import UserError
from uavlit.boxes import IGNORE, PADDING
from uavlit.config.model import ModelConfig
from uavlit.models.blocks import convolved_in_blocks
from uavlit.models.cells import cell_table
from uavlit.models.heads.anchor import AnchorHead
from uavlit.models.heads.anchor_free import AnchorFreeHead
from uavlit.models.heads.anchor_sizes import fitted_anchors, matched_share, preset_anchors
from uavlit.models.losses.anchor import AnchorLoss
from uavlit.models.losses.anchor_free import AnchorFreeLoss
from uavlit.models.losses.iou import complete_iou
from uavlit.models.necks.fusion import fusion_weights
from uavlit.models.parts import new_loss, new_network

P5, P6 = (8, 16, 32), (8, 16, 32, 64)


def loss_of(head):
    return AnchorLoss(head) if isinstance(head, AnchorHead) else AnchorFreeLoss(head.strides, head.classes)


def gradient(head, rows, size=64, seed=0):
    """Of the loss with respect to a head's outputs, and the cell of each."""
    torch.manual_seed(seed)
    maps = [torch.zeros(1, 8, size // stride, size // stride) for stride in head.strides]
    outputs = (0.1 * torch.randn_like(head(maps))).requires_grad_()
    padding = [0, 0, 1, 1, PADDING] + [0] * (len(rows[0]) - 5 if rows else 0)
    sum(loss_of(head)(outputs, torch.tensor([[*rows, padding]], dtype=torch.float32), size).values()).backward()
    table = cell_table(maps, head.strides)
    return outputs.grad[0], table.repeat_interleave(outputs.shape[1] // len(table), 0)


@pytest.mark.parametrize(
    ("size", "strides", "with_80_classes", "with_one"),
    [
        ("n", P5, 1_872_157, 1_765_270),
        ("s", P5, 7_235_389, 7_022_326),
        ("m", P5, 21_190_557, 20_871_318),
        ("n", P6, 3_246_940, 3_094_312),
        ("s", P6, 12_626_620, 12_322_312),
        ("m", P6, 35_731_932, 35_275_944),
    ],
)
def test_with_fixed_fusion_the_parameters_are_yolov5s(size, strides, with_80_classes, with_one):
    config = ModelConfig(size=size, strides=strides, head="anchor", fusion={"learn": False})
    with torch.device("meta"):
        counts = [
            sum(parameter.numel() for parameter in new_network(config, classes).parameters()) for classes in (80, 1)
        ]
    assert counts == [with_80_classes, with_one]


@pytest.mark.parametrize(("layers", "frozen"), [(10, 1_121_376), (None, 1_582_432)])
def test_freezing_ten_layers_leaves_the_end_of_a_p6_backbone_free(layers, frozen):
    network = new_network(ModelConfig(size="n", strides=P6), 1)
    network.freeze_backbone(layers, statistics=True)
    assert sum(parameter.numel() for parameter in network.parameters() if not parameter.requires_grad) == frozen


@pytest.mark.parametrize(
    "keys",
    [
        {"strides": (4, 8, 16)},
        {"strides": (4, 8, 16, 32, 64), "head": "anchor"},
        {"backbone": "plain", "strides": (4, 8)},
        {"backbone": "plain", "strides": P6, "head": "anchor"},
        {"backbone": "resnet18", "strides": P6},
        {"backbone": "mobilenetv3_small_050", "strides": (4, 8, 16)},
        {"backbone": "vit_tiny_patch16_224", "backbone_args": {"dynamic_img_size": True, "depth": 3}},
    ],
    ids=str,
)
def test_any_backbone_learns_and_predicts_on_other_sizes(keys):
    network = new_network(ModelConfig(size="n", **keys), 2)
    images = torch.randint(255, (2, 128, 128, 3), dtype=torch.uint8)
    loss_terms(network, images, torch.tensor([[[10.0, 10, 30, 40, 1]]] * 2)).sum().backward()
    assert all(weight.grad.abs() > 0 for weight in fusion_weights(network.neck).values())
    wide = torch.randint(255, (1, 64, 192, 3), dtype=torch.uint8)
    assert network.eval()(wide).shape[2] == 6
    torch.testing.assert_close(network.folded()(wide), network(wide), atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize(
    ("name", "cause"), [("resnet81", "Did you mean"), ("vit_tiny_patch16_224", "dynamic_img_size")]
)
def test_an_unusable_backbone_is_explained(name, cause):
    with pytest.raises(UserError, match=cause):
        new_network(ModelConfig(backbone=name), 1)


def test_fusion_of_zero_cuts_the_finest_output_off_from_the_deeper_maps():
    neck = new_network(ModelConfig(size="n"), 1).neck.eval()
    maps = [torch.randn(1, width, side, side) for width, side in [(64, 8), (128, 4), (256, 2)]]
    changed = [maps[0], maps[1] + 5, maps[2] + 5]
    assert not torch.equal(neck(maps)[0], neck(changed)[0])
    fusion_weights(neck)["8"].data.zero_()
    assert torch.equal(neck(maps)[0], neck(changed)[0])


def test_the_stem_in_blocks_is_the_same_convolution():
    pixels, weight = torch.randn(2, 3, 12, 20), torch.randn(8, 3, 6, 6)
    torch.testing.assert_close(
        convolved_in_blocks(pixels, weight), torch.conv2d(pixels, weight, stride=2, padding=2), atol=1e-4, rtol=1e-4
    )


@given(st.lists(st.floats(1, 50), min_size=8, max_size=8))
def test_complete_iou_is_torchvisions(numbers):
    parts = torch.tensor(numbers, dtype=torch.float64).view(4, 1, 2)
    corners = [torch.cat([centre - size / 2, centre + size / 2], -1) for centre, size in (parts[:2], parts[2:])]
    assert complete_iou(*parts).item() == pytest.approx(complete_box_iou(*corners).item(), abs=1e-5)


@given(st.floats(0, 1), st.floats(0, 1), st.floats(0.1, 60), st.floats(0.1, 60))
def test_every_box_however_tiny_gets_a_cell(x, y, width, height):
    left, top = x * (64 - width), y * (64 - height)
    grad, _ = gradient(AnchorFreeHead([8] * 3, P5, 1), [[left, top, left + width, top + height, 0]])
    assert 1 <= (grad[:, :4] != 0).any(1).sum() <= 6
    assert grad.isfinite().all()


@pytest.mark.parametrize(
    ("centre", "cells"),
    [
        ((26, 30), {(3, 3), (2, 3), (3, 4)}),
        ((28, 28), {(3, 3)}),
        ((24, 28), {(3, 3), (2, 3), (4, 3)}),
        ((3, 61), {(0, 7)}),
    ],
)
def test_anchors_take_the_centre_cell_and_its_nearer_neighbours(centre, cells):
    x, y = centre
    grad, table = gradient(AnchorHead([8] * 3, P5, 1), [[x - 2, y - 2, x + 2, y + 2, 0]])
    positive = (grad[:, :4] != 0).any(1)
    assert {(column, row) for column, row, _ in table[positive].tolist()} == cells
    assert positive.sum() == len(cells)  # a 4 x 4 box fits the 10 x 13 anchor only


def test_the_anchor_loss_on_a_case_worked_out_on_paper():
    head = AnchorHead([8] * 3, P5, 2)
    head.anchors[:] = 1000
    head.anchors[0, 0] = 10
    # Zero outputs predict the 10 x 10 anchor in mid-cell: a quarter of this box, with its centre and shape.
    box, objectness, naming = loss_of(head)(
        torch.zeros(1, 3 * (64 + 16 + 4), 7), torch.tensor([[[18.0, 18, 38, 38, 1]]]), 64
    ).values()
    assert box == pytest.approx(0.05 * 0.75)
    assert objectness == pytest.approx(0.01 * (4 + 1 + 0.4) * np.log(2))
    assert naming == pytest.approx(0.5 * 2 / 80 * np.log(2))


@pytest.mark.parametrize("kind", [AnchorFreeHead, AnchorHead])
def test_nothing_is_taught_inside_an_ignore_region(kind):
    grad, table = gradient(kind([8] * 3, P5, 1), [[33, 10, 35, 12, IGNORE]])
    silent = {tuple(cell) for cell in table[(grad == 0).all(1)].tolist()}
    assert silent == {(4, 1, 8), (2, 0, 16), (1, 0, 32)}


def test_a_window_teaches_nothing_of_a_class_that_its_source_does_not_label():
    person, left_half_lacks_cars = [8, 8, 24, 24, 0, 0, 0], [0, 0, 32, 64, IGNORE, 0, 1]
    grad, table = gradient(AnchorFreeHead([8] * 3, P5, 2), [person, left_half_lacks_cars])
    is_left = table[:, 0] * table[:, 2] < 32
    assert (grad[:, 4] != 0).all()
    assert ((grad[:, 5] == 0) == is_left).all()


def test_the_anchor_head_keeps_its_objectness_where_it_sees_a_class_that_is_not_labelled():
    head = AnchorHead([8] * 3, P5, 2)
    outputs = torch.zeros(1, 3 * (64 + 16 + 4), 7)
    outputs[0, 0, 5], outputs[0, 1, 6] = 20, 20  # one anchor takes itself for a person, and one for a car
    terms = loss_of(head)(outputs.requires_grad_(), torch.tensor([[[0.0, 0, 64, 64, IGNORE, 0, 1]]]), 64)
    sum(terms.values()).backward()
    as_person, as_car = outputs.grad[0, :2, 4]
    assert as_person > 0
    assert as_car < 1e-6 * as_person


@pytest.mark.parametrize(
    ("head", "gain", "term"), [("anchor_free", "class_gain", "class"), ("anchor", "box_gain", "box")]
)
def test_a_gain_is_a_key(head, gain, term):
    network = new_network(ModelConfig(size="n", head=head), 1)
    arguments = (
        network.raw_outputs(torch.zeros(2, 64, 64, 3, dtype=torch.uint8)),
        torch.tensor([[[9.0, 9, 20, 20, 0]]] * 2),
        64,
    )
    once, thrice = (new_loss(ModelConfig(head=head, loss={gain: value}), network, 1)(*arguments) for value in (1, 3))
    assert {name: (thrice[name] / once[name]).item() for name in once if once[name]} == pytest.approx(
        {name: 3 if name == term else 1 for name in once if once[name]}
    )


@pytest.mark.parametrize("head", ["anchor_free", "anchor"])
def test_mixed_precision_keeps_boxes_and_losses_in_float32(head):
    network = new_network(ModelConfig(size="n", head=head), 1)
    with torch.autocast("cpu", torch.bfloat16):
        loss = loss_terms(
            network, torch.zeros(1, 320, 320, 3, dtype=torch.uint8), torch.tensor([[[5.0, 5, 305, 305, 0]]])
        )
        boxes = network.eval()(torch.zeros(1, 32, 3040, 3, dtype=torch.uint8))[0]
    assert loss.dtype == torch.float32
    assert loss.isfinite().all()
    per_row = boxes[: 380 * (3 if head == "anchor" else 1) : 3 if head == "anchor" else 1, 0]
    assert per_row[360:370].diff().tolist() == pytest.approx([8] * 9, abs=0.2)  # bfloat16 has steps of 16 out here


def test_anchors_are_fitted_only_when_the_presets_miss_boxes():
    random, presets = np.random.default_rng(0), preset_anchors(P5)
    assert fitted_anchors(random.uniform(10, 60, (200, 2)), presets) is presets
    tiny = random.uniform(1.5, 5, (200, 2))
    assert matched_share(tiny, presets) < 0.5
    assert matched_share(tiny, fitted_anchors(tiny, presets)) == 1
