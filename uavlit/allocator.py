"""Spares the process needless work on its memory."""

import ctypes
import gc
import importlib
import platform
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # from malloc.h


def keep_freed_memory() -> None:
    """glibc hands every large tensor back to the kernel, and faulting it in again takes an eighth of a step."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_MMAP_THRESHOLD, 32 * 2**20)  # the most that glibc allows
        libc.mallopt(_TRIM_THRESHOLD, 512 * 2**20)


@contextmanager
def imported_for_good(name: str) -> Iterator[ModuleType]:
    """Importing torch and Lightning makes a million objects that all stay. The collector skips them in this block."""
    if name in sys.modules or not gc.isenabled():
        yield importlib.import_module(name)
        return
    gc.disable()
    try:
        module = importlib.import_module(name)
    finally:
        gc.enable()
    gc.freeze()
    try:
        yield module
    finally:
        gc.unfreeze()
