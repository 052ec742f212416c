"""Errors that are shown without a traceback."""

import errno
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

TERMINATED = 143  # the exit code after SIGTERM


class UserError(Exception):
    """Something the user can put right. The message names the file or key, the cause and the way out."""


class IncompleteError(UserError):
    """Some of the footage could not be searched. `results` is what the call would have returned for the rest."""

    def __init__(self, message: str, results: object = None) -> None:
        super().__init__(message)
        self.results = results


@contextmanager
def explained_os_errors() -> Iterator[None]:
    """A full disk, a missing permission or a library that is not installed is for the user to put right too."""
    try:
        yield
    except ModuleNotFoundError as error:
        package = (error.name or "").partition(".")[0]
        if package in ("", "uavlit"):
            raise
        instead = " Without it, give --ckpt an .onnx file from `uavlit export`." if package == "torch" else ""
        raise UserError(f"This needs the package '{package}', which is not installed.{instead}") from None
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise UserError(
                f"The disk is full ({error.strerror}). What was saved before is whole. Free some space, then run the "
                "command again, with --resume if it has that."
            ) from None
        if error.filename is None:
            raise
        raise UserError(f"{error.filename}: {error.strerror}.") from None


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence offering the known word closest to a mistyped one, or else all of them."""
    choices = sorted(known)
    if closest := get_close_matches(word.lower(), choices, n=1):
        return f"Did you mean '{closest[0]}'?"
    return f"Choose from: {some_of(choices, 30)}." if choices else "There are none."


def some_of(items: Iterable[object], most: int = 3, separator: str = ", ") -> str:
    """The first few items, and how many more there are."""
    texts = [str(item) for item in items]
    more = f" and {len(texts) - most} more" if len(texts) > most else ""
    return separator.join(texts[:most]) + more
