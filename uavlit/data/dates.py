"""The day on which a frame was taken, however a spreadsheet, a camera or a logger spells it."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta

import numpy as np

_EXCEL_EPOCH, _UNIX_EPOCH = datetime(1899, 12, 30), datetime(1970, 1, 1)
_EXCEL_SERIALS = (20_000, 80_000)  # 1954 to 2119
_ONE_FLIGHT = timedelta(hours=3)  # frames this close in time stay together across midnight, in any time zone


def days_of(stamps: np.ndarray) -> np.ndarray:
    """(n,) a number that the frames of one day share. Stamps that are no dates are grouped by their text."""
    distinct, places = np.unique(stamps, return_inverse=True)
    texts = distinct.tolist()
    day_first = _is_day_first(texts)
    moments = {place: moment for place, text in enumerate(texts) if (moment := _parsed(text, day_first))}
    days, before = np.arange(len(texts)), None
    for place in sorted(moments, key=moments.__getitem__):
        if before is not None and _is_one_day(moments[before], moments[place]):
            days[place] = days[before]
        before = place
    return days[places]


def _is_one_day(earlier: datetime, later: datetime) -> bool:
    return earlier.date() == later.date() or later - earlier < _ONE_FLIGHT


def _is_day_first(texts: Sequence[str]) -> bool:
    """As in 1.3.2024, or in a column that has 25/3/2024."""
    found = (re.match(r"(\d\d?)([./-])\d\d?\2\d", text) for text in texts)
    return any(match[2] == "." or int(match[1]) > 12 for match in found if match)


def _parsed(text: str, day_first: bool) -> datetime | None:
    text = re.sub(r"^(\d{4})[:/.](\d\d)[:/.](\d\d)", r"\1-\2-\3", text.strip())  # EXIF has colons
    text = re.sub(r"^((?:19|20)\d{6})[_ -]?(\d{6}|\d{4})$", r"\1T\2", text)
    with suppress(ValueError, OverflowError):
        if re.fullmatch(r"\d{5}(\.\d*)?|\d{9,}(\.\d*)?", text):
            return _from_number(float(text))
        with suppress(ValueError):
            return datetime.fromisoformat(text).replace(tzinfo=None)
        from dateutil.parser import parse

        year_first = re.match(r"\d{4}", text) is not None
        return parse(text, default=_UNIX_EPOCH, dayfirst=day_first and not year_first, ignoretz=True)
    return None


def _from_number(number: float) -> datetime:
    """A spreadsheet's serial number, or Unix time in seconds or in a thousandth, millionth or billionth of one."""
    if _EXCEL_SERIALS[0] < number < _EXCEL_SERIALS[1]:
        return _EXCEL_EPOCH + timedelta(days=number)
    while number > 1e11:
        number /= 1000
    return _UNIX_EPOCH + timedelta(seconds=number)
