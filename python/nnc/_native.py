"""Loads compiled code and its weights. The layouts here mirror nnc_runtime.h."""

from __future__ import annotations

import contextlib
import ctypes
import io
import itertools
import mmap
import os
import threading
import weakref
from collections.abc import Callable
from ctypes import addressof

import numpy as np

from ._errors import Error

_HUGE_PAGE = 2 << 20
_HUGE_FROM = 256 << 10
_CHECKSUM_BLOCK = 256 << 10

# The quickest public way to an array's address. It refuses one that is read-only or not dense.
view = (ctypes.c_char * 0).from_buffer

Checksum = Callable[[int, int, int], int]  # of the bytes at an address, from one offset to another


def memory_file(name: str) -> int:
    """Returns the descriptor of a new file that has no path. Many builds of Python lack os.memfd_create."""
    close_on_exec = 1
    descriptor: int = ctypes.CDLL(None, use_errno=True).memfd_create(name.encode(), close_on_exec)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return descriptor


_serials = itertools.count()


def copy_code(name: str, contents: bytes, user: object) -> str:
    """Returns a path from which a library loads, whatever becomes of its file. It lasts as long as the user."""
    try:
        descriptor = memory_file(name)
        # A debugger opens the path too: it needs the descriptor to last, and would find its own /proc/self.
        weakref.finalize(user, os.close, descriptor)
        with open(descriptor, "wb", closefd=False) as file:
            file.write(contents)
        process = os.readlink("/proc/self")
    except OSError as error:
        raise Error(f"cannot load compiled code: {error}") from error
    # Given a path that it has seen, the system's loader returns the old code. So each gets a spelling of its own.
    spelling = f"{next(_serials):b}".replace("0", "/").replace("1", "./")
    return f"/proc/{process}/fd/{spelling}{descriptor}"


class Memory:
    """A zeroed block. A large one asks for huge pages, which spare the TLB."""

    def __init__(self, size: int, may_round_up: bool = True) -> None:
        used, slack = max(size, 1), 0
        if size >= _HUGE_FROM and may_round_up:
            used, slack = -(-size // _HUGE_PAGE) * _HUGE_PAGE, _HUGE_PAGE
        try:
            mapping = mmap.mmap(-1, used + slack, flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)
        except OSError as error:
            raise MemoryError(f"cannot get {size >> 20} MiB of memory") from error
        base = addressof(view(mapping))
        start = -base % slack if slack else 0
        if slack:
            with contextlib.suppress(OSError):  # only a hint
                mapping.madvise(mmap.MADV_HUGEPAGE, start, used)
        self.address = base + start
        self.bytes = memoryview(mapping)[start : start + size]

    def fill(self, file: io.FileIO, start: int, checksum: Checksum | None) -> int | None:
        """Copies a file's bytes, from start on, to the same places here.

        Unlike a mapping, that outlives any change to the file.
        Returns their checksum, or None if they cannot all be read.
        """
        contents, step = self.bytes[start:], 2 * _CHECKSUM_BLOCK
        size = len(contents)
        # Clearing and filling fresh pages is the cost, and a few threads can share it.
        threads = max(min(len(os.sched_getaffinity(0)), 4, size // (4 * _HUGE_PAGE)), 1)
        share = -(-size // (threads * _HUGE_PAGE)) * _HUGE_PAGE
        sums: list[int] = []

        def read(part: int) -> None:
            total = 0
            with contextlib.suppress(OSError, ValueError):  # an interruption closes the file
                for begin in range(part * share, min((part + 1) * share, size), step):
                    at, end = begin, min(begin + step, size)
                    while at < end and (count := os.preadv(file.fileno(), [contents[at:end]], start + at)):
                        at += count
                    if at < end:
                        return
                    if checksum:  # while the bytes are still in the processor's cache
                        total += checksum(self.address + start, begin, end)
                sums.append(total)

        helpers = [threading.Thread(target=read, args=(part,)) for part in range(1, threads)]
        for helper in helpers:
            helper.start()
        read(0)
        for helper in helpers:
            helper.join()
        return sum(sums) % 2**64 if len(sums) == threads else None


class Mapped:
    """A part of a file, of which only the pages that are used take memory."""

    def __init__(self, descriptor: int, offset: int, size: int) -> None:
        before = offset % mmap.ALLOCATIONGRANULARITY
        mapping = mmap.mmap(descriptor, before + size, access=mmap.ACCESS_READ, offset=offset - before)
        self.bytes = memoryview(mapping)[before:]
        self.address: int = np.frombuffer(self.bytes, np.uint8).ctypes.data


class _Functions(ctypes.Structure):
    _fields_ = (
        ("execute", ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p)),
        ("create_pool", ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_int)),
        ("destroy_pool", ctypes.CFUNCTYPE(None, ctypes.c_void_p)),
        ("resume", ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p)),
        ("checksum", ctypes.CFUNCTYPE(ctypes.c_uint64, ctypes.c_void_p, ctypes.c_uint64, ctypes.c_uint64)),
    )


class _Chooser(ctypes.Structure):
    _fields_ = (
        ("start", ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p)),
        ("proceed", ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p)),
        ("copy_needs", ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p, ctypes.c_void_p)),
    )


class _Exports(ctypes.Structure):
    _fields_ = (
        ("functions", ctypes.POINTER(_Functions)),
        ("kernels", ctypes.POINTER(ctypes.c_void_p)),
        ("tables", ctypes.POINTER(ctypes.c_void_p)),
        ("runs_here", ctypes.CFUNCTYPE(ctypes.c_int)),
        ("chooser", ctypes.POINTER(_Chooser)),
        ("plans", ctypes.c_void_p),
    )


class Library:
    """A shared library that nnc built. One that holds the runtime stays loaded, since threads may be running in it."""

    def __init__(self, path: str, symbol: str = "nnc_library") -> None:
        try:
            if not os.access(path, os.X_OK):  # no code can be mapped from a file system that is mounted noexec
                with open(path, "rb") as file:
                    path = copy_code(os.path.basename(path), file.read(), self)
            library = ctypes.CDLL(path)
            self.exports = _Exports.in_dll(library, symbol)
        except (OSError, ValueError) as error:
            raise Error(f"cannot load compiled code: {error}") from error
        if not self.exports.functions:
            weakref.finalize(self, ctypes.CDLL(None).dlclose, ctypes.c_void_p(library._handle)).atexit = False
