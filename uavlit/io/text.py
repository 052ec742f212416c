"""Reading users' text."""

import codecs
import json
import os
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from bs4.dammit import EncodingDetector, UnicodeDammit

from uavlit.errors import UserError

MAX_TEXT_BYTES = 2**31
_WITHOUT_TEXT = (b"", codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


def decoded(content: bytes) -> str:
    """By its byte-order mark, or else by the first of these encodings that fits."""
    encodings = ["utf-8", EncodingDetector.find_declared_encoding(content) or "utf-8", "windows-1252"]
    return UnicodeDammit(content, user_encodings=encodings).unicode_markup or ""


def read_text(path: Path | str, max_bytes: int = MAX_TEXT_BYTES) -> str:
    """The text of a file in UTF-8, UTF-16 or Windows-1252."""
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123  (making a Path costs as much as reading a label file)
        if (size := os.fstat(file.fileno()).st_size) > max_bytes:
            raise UserError(f"{path} is larger than {max_bytes >> 20} MiB, the limit for this kind of file.")
        content = file.read(size) if 0 < size < 2**20 else file.readall()  # the first saves three system calls
    text = "" if content in _WITHOUT_TEXT else decoded(content)
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise UserError(f"{path}, line {line}: this is not text, as it holds a NUL byte. Save the file as UTF-8.")
    return text


def read_json(path: Path | str, max_bytes: int = MAX_TEXT_BYTES) -> Any:
    try:
        return json.loads(read_text(path, max_bytes))
    except json.JSONDecodeError as error:
        raise UserError(f"{path}, line {error.lineno}: this is not valid JSON ({error.msg}).") from None
    except ValueError:
        raise UserError(f"{path} holds a number with thousands of digits. Correct it.") from None
    except RecursionError:
        raise UserError(f"{path} is nested too deeply to be a label file.") from None


def read_xml(path: Path | str, max_bytes: int = MAX_TEXT_BYTES) -> ElementTree.Element:
    text = read_text(path, max_bytes)
    if "<!ENTITY" in text:  # a few of them can stand for gigabytes, and no labelling tool writes any
        raise UserError(f"{path} defines XML entities, which uavlit does not expand. Write their text in place.")
    try:
        return ElementTree.fromstring(text.lstrip())
    except ElementTree.ParseError as error:
        raise UserError(f"{path}: this is not a readable XML file ({error}).") from None


def read_lines(path: Path | str) -> list[str]:
    """Those that are not empty, without the spaces round them."""
    return [line.strip() for line in read_text(path).splitlines() if line.strip()]
