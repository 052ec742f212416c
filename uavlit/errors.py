"""Errors that are shown without a traceback."""

import errno
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class UserError(Exception):
    """Something the user can put right. The message names the file or key, the cause and the way out."""


@contextmanager
def explained_os_errors() -> Iterator[None]:
    """A full disk or a missing permission is for the user to put right too."""
    try:
        yield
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


def some_of(items: Iterable[object], most: int = 3) -> str:
    """The first few items, and how many more there are."""
    texts = [str(item) for item in items]
    more = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + more
