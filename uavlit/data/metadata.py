"""Per-frame metadata from a meta.csv or from file names."""

import csv
import io
import re
import unicodedata
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from uavlit.data.records import Problem, Records
from uavlit.errors import UserError
from uavlit.io.images import IMAGE_SUFFIXES
from uavlit.io.text import read_text

_ALIASES = {
    "altitude": "altitude_m",
    "height_above_takeoff_meter": "altitude_m",
    "gimbal_pitch": "pitch_deg",
    "gimbal_pitch_degrees": "pitch_deg",
}
_MISSING = {"", "na", "n/a", "#n/a", "nan", "null"}
# Such as 12,5 or 1.200,25 or 1 200 or 30 m. A lone point is a decimal one.
_NUMBER = re.compile(
    r"(?P<whole>[-+]?(?:\d+|\d{1,3}(?P<mark>[.,'\s])\d{3}(?:(?P=mark)\d{3})*))"
    r"(?:(?(mark)(?!(?P=mark)))[.,](?P<fraction>\d+))?(?:\s?(?:m|deg|°))?"
)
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
    # A row from another folder or machine still counts if its file name alone is unique.
    stems = Counter(key.rpartition("/")[2] for key in by_key)
    by_stem = {stem: row for key, row in by_key.items() if stems[stem := key.rpartition("/")[2]] == 1}
    matched = [_longest_tail(name, by_key) or by_stem.get(name.rpartition("/")[2]) for name in names]
    found = {
        key: np.array([row[column] if row else "" for row in matched])
        for column, key in enumerate(header)
        if key and column != key_column
    }
    if missing := [name for name, row in zip(records.names.tolist(), matched, strict=True) if row is None]:
        problem = Problem(str(table), None, f"{len(missing)} images have no row, such as {missing[0]}")
        records = replace(records, problems=(*records.problems, problem))
    return _with_fields(records, found)


def _with_fields(records: Records, found: dict[str, np.ndarray]) -> Records:
    laid_over = {key: np.where(values == "", records.metadata.get(key, ""), values) for key, values in found.items()}
    return replace(records, metadata=records.metadata | laid_over)


def _key(path: str) -> str:
    key = unicodedata.normalize("NFC", path).casefold().replace("\\", "/").removeprefix("./")
    return key.rpartition(".")[0] if key.endswith(IMAGE_SUFFIXES) else key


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
            candidates = ([field_name(cell) for cell in row] for row, _ in zip(reader, range(50), strict=False))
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
        cells = [_value(cell, table, line) for cell in row[: len(header)]] + [""] * (len(header) - len(row))
        if cells[header.index("image")]:
            cleaned.append((line, cells))
    return cleaned


def _value(cell: str, table: Path, line: int) -> str:
    """A number in any common spelling as Python spells it, and other text as it is."""
    if _MAYBE_THOUSANDS.fullmatch(cell):
        raise UserError(f"{table}, line {line}: {cell} may have a decimal or a thousands comma. Use a point, or none.")
    if number := _NUMBER.fullmatch(cell):
        return re.sub(r"[^-+\d]", "", number["whole"]) + (f".{number['fraction']}" if number["fraction"] else "")
    return "" if cell.casefold() in _MISSING else unicodedata.normalize("NFC", cell)
