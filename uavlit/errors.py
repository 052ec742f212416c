"""Errors that are shown without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class UserError(Exception):
    """Something the user can put right. The message names the file or key, the cause and the way out."""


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
