"""Keeps freed memory in the process while a network runs on the processor."""

import ctypes
import platform

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # from malloc.h


def keep_freed_memory() -> None:
    """glibc hands every large tensor back to the kernel, and faulting it in again takes an eighth of a step."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_MMAP_THRESHOLD, 32 * 2**20)  # the most that glibc allows
        libc.mallopt(_TRIM_THRESHOLD, 512 * 2**20)
