"""Numbers, flags and shapes, as label files write them."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from uavlit.data.classes import pose_name
from uavlit.errors import UserError

Box = tuple[float, float, float, float]  # left, top, right, bottom
WRONG_VALUE = (KeyError, IndexError, TypeError, ValueError, AttributeError, ArithmeticError)
_IGNORE_FLAGS = ("iscrowd", "ignore", "ignored", "difficult")
_EMPTY_FIELD = re.compile(r"[,;]\s?[,;]\s?[^\s,;]")
_TRUE = (1, "1", "1.0", "true", "True", "TRUE")


def fields_of(row: str) -> list[str]:
    """Spaces or semicolons separate them, and then a comma is a decimal one. Failing that, commas do."""
    row = row.replace(";", " ").replace('"', " ")
    fields = row.split()
    if len(fields) < 5:
        return row.replace(",", " ").split()
    return [field.strip(",").replace(",", ".") for field in fields if field.strip(",")]


def numbers_in(row: str) -> list[float]:
    """Raises ValueError if a field is no number, or is empty and would shift those after it."""
    row = row.partition("#")[0]
    if _EMPTY_FIELD.search(row):
        raise ValueError("a field is empty")
    return list(map(float, fields_of(row)))


def is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True


def whole_number(value: Any) -> int:
    """Of 3, 3.0 or "3". Raises ValueError for 3.5."""
    if isinstance(value, int):
        return value
    if not float(value).is_integer():
        raise ValueError(f"{value} is not a whole number")
    return int(float(value))


def size_of(width: Any, height: Any) -> tuple[int, int]:
    """An image's stated size. What is not stated is 0."""
    size_wh = int(float(width or 0)), int(float(height or 0))
    if not 0 <= min(size_wh) <= max(size_wh) < 2**31:
        raise ValueError(f"no image has the size {width} x {height}")
    return size_wh


def is_true(value: Any) -> bool:
    return value in _TRUE


def ignored_and_pose(attributes: Mapping[str, Any]) -> tuple[bool, str]:
    """What a box's attributes say of it."""
    pose = attributes.get("pose")
    is_ignored = any(map(is_true, map(attributes.get, _IGNORE_FLAGS)))
    return is_ignored, pose_name(pose) if isinstance(pose, str) else ""


def hull(points: Sequence[Sequence[float]]) -> Box:
    """The upright box round some points."""
    xs, ys = [float(x) for x, _ in points], [float(y) for _, y in points]
    if not all(map(math.isfinite, xs + ys)):
        raise ValueError("a point is not a number")
    return min(xs), min(ys), max(xs), max(ys)


def around(x: float, y: float, half_width: float, half_height: float) -> Box:
    return x - half_width, y - half_height, x + half_width, y + half_height


def turned(box: Box, degrees: float, pivot: tuple[float, float] | None = None) -> Box:
    """The upright box round one that is turned clockwise, about its centre unless a pivot is given."""
    left, top, right, bottom = box
    if not degrees or right < left or bottom < top:
        return box
    pivot_x, pivot_y = pivot or ((left + right) / 2, (top + bottom) / 2)
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    corners = [(x - pivot_x, y - pivot_y) for x in (left, right) for y in (top, bottom)]
    return hull([(pivot_x + x * cos - y * sin, pivot_y + x * sin + y * cos) for x, y in corners])


def ellipse(x: float, y: float, radius_x: float, radius_y: float, degrees: float = 0) -> Box:
    """The upright box round an ellipse that is turned about its centre."""
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return around(x, y, math.hypot(radius_x * cos, radius_y * sin), math.hypot(radius_x * sin, radius_y * cos))


@contextmanager
def explaining(file: str, what: str) -> Iterator[None]:
    """For a block that takes a parsed file apart. `what` completes "the file is not ..."."""
    try:
        yield
    except KeyError as error:
        raise UserError(f"{file} is not {what}: {error} is missing from it, or from one of its entries.") from None
    except (*WRONG_VALUE, RecursionError) as error:
        raise UserError(f"{file} is not {what}: an entry has a value of the wrong kind ({error}).") from None
