"""File names, as strings: a set may have a million of them, and making a Path of each takes seconds."""

import os
import unicodedata
from collections.abc import Sequence
from contextlib import suppress

from uavlit.io.text import decoded


def folder_of(path: str) -> str:
    return path.rpartition(os.sep)[0]


def name_of(path: str) -> str:
    """Whichever system wrote the path."""
    return path.replace("\\", "/").rpartition("/")[2]


def stem_of(path: str) -> str:
    name = name_of(path)
    return name.rpartition(".")[0] or name


def suffix_of(path: str) -> str:
    """In lower case, with its point. What a name without one gives is no suffix."""
    return path[path.rfind(".") :].lower()


def parts_of(path: str) -> list[str]:
    """The folders and the name in a path that any system wrote."""
    return [part for part in path.replace("\\", "/").split("/") if part not in ("", ".")]


def relative_name(path: str, root: os.PathLike[str]) -> str:
    return path.removeprefix(str(root)).replace("\\", "/").lstrip("/")


def folded(name: str) -> str:
    """The same for two spellings of a name that differ in letter case, or in how their accents are stored."""
    if name.isascii():
        return name.lower()
    with suppress(UnicodeEncodeError):
        name = decoded(name.encode(errors="surrogateescape"))  # an archive from Windows leaves names in its code page
    return unicodedata.normalize("NFC", name).casefold()  # macOS stores a letter and its accent apart


def common_tail(first: Sequence[str], second: Sequence[str]) -> int:
    """How many parts two paths share at their ends."""
    length = 0
    while length < min(len(first), len(second)) and first[-1 - length] == second[-1 - length]:
        length += 1
    return length
