"""Writes a network, with its decoder and its card, as one ONNX file."""

import json
import logging
import warnings
from collections.abc import Collection, Sequence
from pathlib import Path

import torch

from uavlit.errors import UserError
from uavlit.io.files import replacing
from uavlit.io.images import PADDING_GREY
from uavlit.io.process import log_level
from uavlit.io.versions import FORMAT_VERSION
from uavlit.models.checkpoint import Weights


def export_onnx(weights: Weights, out: Path, size_hw: Sequence[int] | None, half: bool, allow: Collection[str]) -> None:
    card, network = weights.card, weights.network(allow).folded()
    if size_hw and min(size_hw) < 2 * card.stride:
        raise UserError(f"--size must be at least {2 * card.stride} on each side.")
    height, width = (-(-side // card.stride) * card.stride for side in size_hw or (3 * card.stride, 5 * card.stride))
    example = torch.zeros(1 if size_hw else 2, height, width, 3, dtype=torch.uint8)
    dimension = torch.export.Dim
    any_size = {0: dimension("batch"), 1: card.stride * dimension("rows"), 2: card.stride * dimension("columns")}
    with log_level(logging.ERROR, "torch.onnx"), warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            network.half() if half else network,
            (example,),
            input_names=["images"],
            output_names=["candidates"],
            dynamic_shapes=None if size_hw else (any_size,),
            opset_version=18,
            verbose=False,
        )
    assert program is not None
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with the paths of this machine
    resizing = f"to a longer side of {card.resize_to}" if card.resize_to else f"by a zoom of {card.zoom:.5g}"
    program.model.metadata_props.update(
        format_version=str(FORMAT_VERSION),
        card=card.model_dump_json(),
        classes=json.dumps(card.classes),
        eval=json.dumps(weights.settings.get("eval", {})),
        preprocessing=f"uint8 RGB, (batch, height, width, 3), resized {resizing}, "
        f"padded right and below with {PADDING_GREY} to multiples of {card.stride}",
        output="(batch, candidates, 4 + classes): left, top, right, bottom in input pixels, then scores. Apply NMS.",
    )
    with replacing(out) as partial:
        program.save(partial, external_data=False)
