"""Runs an exported network with ONNX Runtime."""

import json
from pathlib import Path
from typing import Any

from uavlit.config.card import ModelCard
from uavlit.errors import UserError
from uavlit.inference.detector import Engine
from uavlit.io.process import environment
from uavlit.io.versions import check_format_version


def import_onnxruntime() -> Any:
    """Its telemetry starts with it, so that has to be turned off first."""
    with environment({"ORT_DISABLE_TELEMETRY": "1"}):
        import onnxruntime

        onnxruntime.disable_telemetry_events()  # Windows' own kind, which takes no notice of the variable
    return onnxruntime


def onnx_engine(path: Path, device: str | None) -> tuple[Engine, ModelCard, dict[str, Any]]:
    onnxruntime = import_onnxruntime()
    has_gpu = "CUDAExecutionProvider" in onnxruntime.get_available_providers()
    kind, _, number = (device or ("cuda" if has_gpu else "cpu")).partition(":")
    if kind != "cpu" and not (kind == "cuda" and has_gpu):
        raise UserError(f"ONNX Runtime cannot use '{device}' here. A GPU needs the onnxruntime-gpu package.")
    providers: list[Any] = [("CUDAExecutionProvider", {"device_id": number or 0})] if kind == "cuda" else []
    options = onnxruntime.SessionOptions()
    options.enable_mem_pattern = False  # it would keep a plan, and its memory, for every frame size
    try:
        session = onnxruntime.InferenceSession(path, options, [*providers, "CPUExecutionProvider"])
    except Exception as error:  # its errors have no common class
        raise UserError(f"{path} is not a readable ONNX file: {error}") from None
    metadata = session.get_modelmeta().custom_metadata_map
    if "card" not in metadata:
        raise UserError(
            f"{path} was not written by `uavlit export`. For another detector's output, use `uavlit score`."
        )
    check_format_version(int(metadata["format_version"]), path)
    _, height, width, _ = session.get_inputs()[0].shape
    fixed = (width, height) if isinstance(width, int) else None
    engine = Engine(
        lambda images: session.run(None, {"images": images})[0],
        batch_pixels=1 if fixed else 8_000_000 if kind == "cuda" else 700_000,
        fixed_size_wh=fixed,
    )
    return engine, ModelCard.model_validate_json(metadata["card"]), {"eval": json.loads(metadata["eval"])}
