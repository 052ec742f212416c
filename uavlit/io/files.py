"""Reading users' text, and writing files that are never seen half-written."""

import csv
import hashlib
import io
import json
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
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


def digest(path: Path | str) -> str:
    """Identifies a file by its content."""
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary path to write, which replaces `path` only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".partial-{path.name}")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_atomically(path: Path, content: str | bytes) -> None:
    with replacing(path) as partial:
        partial.write_bytes(content.encode() if isinstance(content, str) else content)


def write_json(path: Path, content: Any) -> None:
    write_atomically(path, json.dumps(content, indent=1, ensure_ascii=False, allow_nan=False) + "\n")


def write_csv(path: Path, rows: Sequence[Mapping[str, Any]]) -> None:
    """Writes rows that need not share their keys. Text stays text when a spreadsheet opens the file."""
    columns = list(dict.fromkeys(key for row in rows for key in row))
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(_not_a_formula, columns))
    writer.writerows([_not_a_formula(row.get(column)) for column in columns] for row in rows)
    write_atomically(path, text.getvalue())


def _not_a_formula(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip(" ").startswith(tuple("=+-@\t\r")) else cell
