"""Reading users' text."""

import json
import os
from pathlib import Path
from typing import Any

from uavlit.errors import UserError

MAX_TEXT_BYTES = 2**31


def read_text(path: Path | str, max_bytes: int = MAX_TEXT_BYTES) -> str:
    """A UTF-8 file's text, without any byte-order mark."""
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123  (making a Path costs as much as reading a label file)
        if (size := os.fstat(file.fileno()).st_size) > max_bytes:
            raise UserError(f"{path} is larger than {max_bytes >> 20} MiB, the limit for this kind of file.")
        content = file.read(size) if 0 < size < 2**20 else file.readall()  # the first saves three system calls
    try:
        return content.decode("utf-8").removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise UserError(f"{path}, line {line}: this is not UTF-8 text. Save the file as UTF-8.") from None


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise UserError(f"{path}, line {error.lineno}: this is not valid JSON ({error.msg}).") from None
    except RecursionError:
        raise UserError(f"{path} is nested too deeply to be a label file.") from None
