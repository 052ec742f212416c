"""`uavlit export`"""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from uavlit.commands.arguments import PathLike, required
from uavlit.config.shipped import weights_path
from uavlit.data.migration import with_frames_of_version_1
from uavlit.errors import UserError, explained_os_errors
from uavlit.inference.onnx_export import export_onnx
from uavlit.io.outputs import Guard, made_from
from uavlit.models.checkpoint import read_weights


@explained_os_errors()
def export(
    ckpt: PathLike | None = None,
    out: PathLike | None = None,
    size: Sequence[int] | None = None,
    half: bool = False,
    overwrite: bool = False,
    allow: Collection[str] = (),
) -> Path:
    """Writes a detector as one ONNX file, and returns its path.

    Args:
        ckpt: A checkpoint or a YOLOv5 release file. By default the shipped detector.
        out: The file to write. Its name ends in .onnx.
        size: A fixed height and width of the input. By default it takes any size.
        half: Stores float16 weights.
        overwrite: Replaces a file that uavlit did not write, or could not write again.
        allow: The class_path of each part of your own that the checkpoint may import.
    """
    checkpoint, target = weights_path(ckpt), Path(required(out, "out")).expanduser()
    if target.suffix.lower() != ".onnx" or checkpoint.suffix.lower() == ".onnx":
        raise UserError("Export goes from a checkpoint (--ckpt) to a file whose name ends in .onnx (--out).")
    guard = Guard("export", overwrite)
    guard.check(target)
    weights = read_weights(checkpoint)
    weights = replace(weights, card=with_frames_of_version_1(weights.card, weights.settings, checkpoint.parent))
    with guard.writing(made_from(checkpoint), target):
        export_onnx(weights, target, size, half, allow)
    return target
