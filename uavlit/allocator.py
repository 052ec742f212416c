"""Spares the process needless work on its memory."""

import ctypes
import gc
import platform
from collections.abc import Iterator
from contextlib import contextmanager

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # from malloc.h


def keep_freed_memory() -> None:
    """glibc hands every large tensor back to the kernel, and faulting it in again takes an eighth of a step."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_MMAP_THRESHOLD, 32 * 2**20)  # the most that glibc allows
        libc.mallopt(_TRIM_THRESHOLD, 512 * 2**20)


@contextmanager
def collecting_rarely() -> Iterator[None]:
    """Imports and large JSON files make millions of objects that all stay, and looking them over takes seconds."""
    usual = gc.get_threshold()
    gc.set_threshold(20_000, 50)
    try:
        yield
    finally:
        gc.set_threshold(*usual)
