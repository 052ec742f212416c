"""Per-frame metadata from a meta.csv or from file names."""

import csv
import io
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, zip_longest
from pathlib import Path

import numpy as np

from uavlit.data.reading.values import is_number
from uavlit.data.records import Problem, Records
from uavlit.errors import UserError
from uavlit.io.images import is_image
from uavlit.io.names import folded, name_of
from uavlit.io.text import read_text

_ALIASES = {
    "altitude": "altitude_m",
    "height_above_takeoff_meter": "altitude_m",
    "gimbal_pitch": "pitch_deg",
    "gimbal_pitch_degrees": "pitch_deg",
}
_MOST_TITLE_ROWS = 50
_MISSING = {"", "na", "n/a", "#n/a", "nan", "null"}
_NUMBER = re.compile(r"([-+]?\d+(?:[.,]\d+)?)\s?(?:m|deg|°)?")  # such as 12,5 or 30 m
_MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")


def field_name(heading: str) -> str:
    """Turns a heading such as Altitude (m) into altitude_m."""
    name = re.sub(r"\W+", "_", unicodedata.normalize("NFC", heading).casefold()).strip("_")
    return _ALIASES.get(name, name)


def with_name_fields(records: Records, pattern: str | None) -> Records:
    """Adds the pattern's named groups, searched for in each file name and then in its path within the set."""
    if pattern is None:
        return records
    regex = re.compile(pattern)
    matches = [regex.search(name.rpartition("/")[2]) or regex.search(name) for name in records.names.tolist()]
    if not any(matches):
        raise UserError(f"name_pattern '{pattern}' matches no file name, such as {records.names[0]}.")
    found = {key: np.array([(match[key] or "") if match else "" for match in matches]) for key in regex.groupindex}
    return _with_fields(records, found)


def with_table(records: Records, table: Path) -> Records:
    """Adds the columns of a CSV file whose `image` column holds paths, file names or stems."""
    header, rows = _read_table(table)
    key_column = header.index("image")
    by_key: dict[str, list[str]] = {}
    for line, row in rows:
        if by_key.setdefault(_key(row[key_column]), row) != row:
            raise UserError(f"{table}, line {line}: {row[key_column]} is listed twice, with different values.")
    names = [_key(path) for path in records.paths.tolist()]
    stems = Counter(map(name_of, by_key))
    by_stem = {name_of(key): row for key, row in by_key.items() if stems[name_of(key)] == 1}

    def moved_row(name: str) -> list[str] | None:
        """One from another machine counts if its file name is unique. One for another image of the set does not."""
        row = by_stem.get(name_of(name))
        return None if row is None or os.path.exists(table.parent / row[key_column]) else row  # noqa: PTH110

    matched = [_longest_tail(name, by_key) or moved_row(name) for name in names]
    found = {
        key: np.array([row[column] if row else "" for row in matched])
        for column, key in enumerate(header)
        if key and column != key_column
    }
    problems = list(_not_numbers(table, header, rows))
    if missing := [name for name, row in zip(records.names.tolist(), matched, strict=True) if row is None]:
        problems.append(Problem(str(table), None, f"{len(missing)} images have no row, such as {missing[0]}"))
    return _with_fields(replace(records, problems=(*records.problems, *problems)), found)


def _not_numbers(table: Path, header: list[str], rows: list[tuple[int, list[str]]]) -> Iterator[Problem]:
    """The first such cell in each column of metres or degrees."""
    for column, key in enumerate(header):
        if key.endswith(("_m", "_deg")):
            wrong = ((line, row[column]) for line, row in rows if row[column] and not is_number(row[column]))
            for line, cell in islice(wrong, 1):
                yield Problem(str(table), line, f"{key} is '{cell}', which stays text. Write it as in 1200.5")


def _with_fields(records: Records, found: dict[str, np.ndarray]) -> Records:
    laid_over = {key: np.where(values == "", records.metadata.get(key, ""), values) for key, values in found.items()}
    return replace(records, metadata=records.metadata | laid_over)


def _key(path: str) -> str:
    key = folded(path).replace("\\", "/").removeprefix("./")
    return key.rpartition(".")[0] if is_image(key) else key


def _longest_tail(path: str, by_key: dict[str, list[str]]) -> list[str] | None:
    while path and path not in by_key:
        path = path.partition("/")[2]
    return by_key.get(path)


def _read_table(table: Path) -> tuple[list[str], list[tuple[int, list[str]]]]:
    """The header, which is the first row with an `image` cell, and the numbered rows below it."""
    text = read_text(table)
    for separator in ",;\t|":
        reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
        try:
            candidates = ([field_name(cell) for cell in row] for row in islice(reader, _MOST_TITLE_ROWS))
            if header := next((cells for cells in candidates if "image" in cells and len(cells) > 1), None):
                rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
                return header, _cleaned(table, header, rows)
        except csv.Error as error:
            raise UserError(f"{table}, line {reader.line_num}: this is not a CSV table ({error}).") from None
    raise UserError(f"{table} needs a header row with a column called 'image' and at least one more.")


def _cleaned(table: Path, header: list[str], rows: list[tuple[int, list[str]]]) -> list[tuple[int, list[str]]]:
    if twice := [key for key, count in Counter(header).items() if key and count > 1]:
        raise UserError(f"{table} has two columns called '{twice[0]}'. Rename one.")
    cleaned = []
    for line, row in rows:
        if any(row[len(header) :]):
            raise UserError(
                f"{table}, line {line}: more cells than the header has. Quote values that hold a separator."
            )
        named = list(zip_longest(header, row[: len(header)], fillvalue=""))
        if dict(named)["image"]:
            cells = [cell if key == "image" else _value(cell, table, line) for key, cell in named]
            cleaned.append((line, cells))
    return cleaned


def _value(cell: str, table: Path, line: int) -> str:
    """A number with a decimal point and without its unit, and other text as it is."""
    if _MAYBE_THOUSANDS.fullmatch(cell):
        raise UserError(f"{table}, line {line}: {cell} may have a decimal or a thousands comma. Use a point, or none.")
    if number := _NUMBER.fullmatch(cell):
        return number[1].replace(",", ".")
    return "" if cell.casefold() in _MISSING else unicodedata.normalize("NFC", cell)
