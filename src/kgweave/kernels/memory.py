"""Keeping large buffers cheap."""

import ctypes
import os
import platform
from functools import cache

import psutil
from torch import Tensor

# Scores are made a block at a time; a block fits the cache, and glibc can recycle it.
BLOCK_FLOATS = 4_000_000
# A table this large is read where it lies, and never copied.
MAPPED_BYTES = 2**27

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3
_SLACK = 2**29
_HUGE_PAGE, _ADVISE_HUGE = 2**21, 14

_resident_after_trim = 0
_process = cache(psutil.Process)


@cache
def _glibc() -> ctypes.CDLL | None:
    is_glibc = platform.system() == "Linux" and platform.libc_ver()[0] == "glibc"
    return ctypes.CDLL(None) if is_glibc else None


def recycle_buffers() -> None:
    """Stop glibc from returning each freed buffer to the system, to be faulted in again."""
    if library := _glibc():
        library.mallopt(_MMAP_THRESHOLD, 32 * 2**20)
        library.mallopt(_TRIM_THRESHOLD, _SLACK)


def release_gaps() -> None:
    """Give back the heap's gaps whenever the process has grown much.

    glibc cannot reuse a freed aligned block for another of the same size once something small
    sits beside it, so a loop over blocks can otherwise grow by one block a turn.
    """
    global _resident_after_trim
    process = _process(os.getpid())
    if (library := _glibc()) and process.memory_info().rss > _resident_after_trim + _SLACK:
        library.malloc_trim(0)
        _resident_after_trim = process.memory_info().rss


def on_huge_pages(tensor: Tensor) -> Tensor:
    """A new tensor, before its first write. A large one then fills and is read at random faster."""
    if (library := _glibc()) and tensor.is_cpu and tensor.nbytes >= 2 * _HUGE_PAGE:
        skipped = -tensor.data_ptr() % _HUGE_PAGE
        start, length = tensor.data_ptr() + skipped, tensor.nbytes - skipped
        library.madvise(ctypes.c_void_p(start), ctypes.c_size_t(length), _ADVISE_HUGE)
    return tensor


def block_rows(width: int) -> int:
    """How many rows of `width` floats to work on at once."""
    width = max(width, 1)
    # Each block reads the whole table, so wide ones outgrow the cache rather than be thin.
    return min(max(BLOCK_FLOATS // width, min(32, 8 * BLOCK_FLOATS // width), 4), 1024)
