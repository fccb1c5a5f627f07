"""Settings of glibc's memory allocator. Other systems are left as they are."""

import ctypes
import platform

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8


def reuse_freed_memory() -> None:
    """Each freed tensor would go back to the kernel, and faulting it in again costs a third of the time."""
    _set(_M_MMAP_THRESHOLD, 32 * 2**20)
    _set(_M_TRIM_THRESHOLD, 256 * 2**20)


def share_one_heap() -> None:
    """Threads would each keep freed memory of their own, so that a server grows for hours."""
    _set(_M_ARENA_MAX, 1)


def _set(option: int, value: int) -> None:
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(option, value)
