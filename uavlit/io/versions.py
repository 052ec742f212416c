"""The version of what uavlit stores: checkpoints, ONNX files, and the folders of runs and sweeps."""

from pathlib import Path

from uavlit.errors import UserError

FORMAT_VERSION = 2


def check_format_version(version: int, path: Path) -> None:
    if version > FORMAT_VERSION:
        raise UserError(f"{path} has format version {version}. Upgrade uavlit to read it.")
