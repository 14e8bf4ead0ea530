"""Keeping a daemon's memory from growing with the number of messages that it has carried."""

import ctypes
import platform
import sys

_M_ARENA_MAX = -8
_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def keep_flat() -> None:
    """Call it before any thread starts."""
    # glibc gives threads separate heaps, and one cannot use what another has freed. Work moves
    # between the runner's threads, so in time every heap grows to fit the largest piece of it.
    if _GLIBC:
        _GLIBC.mallopt(_M_ARENA_MAX, 1)
    # pathlib interns each name, such as a message's lock file's, and 3.12 never frees such strings.
    if sys.version_info[:2] == (3, 12):
        sys.intern = str


def trim() -> None:
    """Give freed memory back to the system, which glibc does by itself only at its heap's end."""
    if _GLIBC:
        _GLIBC.malloc_trim(0)
