"""Calls compiled code. The layouts here mirror nnc_runtime.h."""

from __future__ import annotations

import contextlib
import ctypes
import io
import itertools
import mmap
import os
import threading
import weakref
from collections.abc import Callable, Mapping, Sequence
from ctypes import addressof
from typing import Any

import numpy as np
from numpy import empty, ndarray

from ._errors import Error, InvalidArgument
from ._onnxruntime import check_terminate
from ._ports import Array, Type, numpy_dtype

_HUGE_PAGE = 2 << 20
_HUGE_FROM = 256 << 10
_CHECKSUM_BLOCK = 256 << 10

# Python handles signals only between calls of C, so a long run comes back this often.
_PAUSE_NANOSECONDS = 100_000_000
_PAUSED = -1

_FAULTS = {1: "an index is out of range", 3: "an integer is divided by zero", 4: "a sequence length is out of range"}

# The quickest public way to an array's address. It refuses one that is read-only or not dense.
_view = (ctypes.c_char * 0).from_buffer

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

    def __init__(self, size: int) -> None:
        used, slack = max(size, 1), 0
        if size >= _HUGE_FROM:
            used, slack = -(-size // _HUGE_PAGE) * _HUGE_PAGE, _HUGE_PAGE
        try:
            mapping = mmap.mmap(-1, used + slack, flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)
        except OSError as error:
            raise MemoryError(f"cannot get {size >> 20} MiB of memory") from error
        base = addressof(_view(mapping))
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


class _Exports(ctypes.Structure):
    _fields_ = (
        ("functions", ctypes.POINTER(_Functions)),
        ("kernels", ctypes.POINTER(ctypes.c_void_p)),
        ("plans", ctypes.POINTER(ctypes.c_void_p)),
        ("runs_here", ctypes.CFUNCTYPE(ctypes.c_int)),
    )


class _Frame(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_void_p) for name in ("plan", "kernels", "slots", "pool", "times", "trace")),
        ("cancelled", ctypes.c_int64),
        ("failed_call", ctypes.c_int64),
        ("pause_after", ctypes.c_int64),
        ("paused_at", ctypes.c_void_p),
        ("runs", ctypes.POINTER(ctypes.c_uint64)),
        ("run_number", ctypes.c_uint64),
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


class Executable:
    """A table of calls, with all that it refers to."""

    def __init__(
        self,
        *,
        table: int,
        kernels: int,
        segments: Sequence[int],
        arena_bytes: int,
        threads: int,
        labels: Sequence[str],
        owners: object,
    ) -> None:
        self.table, self.kernels, self.segments, self.owners = table, kernels, segments, owners
        self.arena_bytes, self.threads, self.labels = arena_bytes, threads, labels


class Signature:
    """An executable's inputs and outputs, each with its slot, in the form that a run checks fastest."""

    def __init__(
        self, executable: Executable, keys: Sequence[object], inputs: Sequence[Type], outputs: Sequence[Type]
    ) -> None:
        self.executable = executable
        self.inputs = [
            (slot, key, typ.shape, dtype, dtype.itemsize - 1)
            for slot, (key, typ) in enumerate(zip(keys, inputs, strict=True), 1)
            for dtype in [numpy_dtype(typ.dtype)]
        ]
        self.outputs = [(slot, typ.shape, numpy_dtype(typ.dtype)) for slot, typ in enumerate(outputs, 1 + len(inputs))]


class _Workspace:
    """The memory of one run at a time."""

    def __init__(self, runs: ctypes.c_uint64) -> None:
        self.frame = _Frame(pause_after=_PAUSE_NANOSECONDS, runs=ctypes.pointer(runs))
        self.address = ctypes.c_void_p(addressof(self.frame))
        self.arena: Memory | None = None
        self.slots = np.zeros(0, np.uint64).data
        self.signature: Signature | None = None

    def bind(self, signature: Signature, pool: int | None) -> None:
        executable, self.signature = signature.executable, None
        if self.arena is None:
            self.arena = Memory(executable.arena_bytes)
        elif len(self.arena.bytes) < executable.arena_bytes:
            # Shapes that grow a little at every run must not cost a new arena each. Untouched pages are free.
            self.arena = Memory(executable.arena_bytes * 3 // 2)
        tensors = [0] * (len(signature.inputs) + len(signature.outputs))
        self.slots = np.array([self.arena.address, *tensors, *executable.segments], np.uint64).data
        frame = self.frame
        frame.plan, frame.kernels, frame.slots, frame.pool = (
            executable.table,
            executable.kernels,
            addressof(_view(self.slots)),
            pool,
        )
        self.signature = signature


class Runner:
    """A pool of threads, and as many arenas as there have been runs at once."""

    def __init__(self, runtime: Library, threads: int) -> None:
        self._functions = runtime.exports.functions.contents
        self._execute = self._functions.execute
        self._threads = threads
        self._runs = ctypes.c_uint64()
        self._pools: list[int | None] = []
        self._idle: list[_Workspace] = []

    @property
    def checksum(self) -> Checksum:
        """The library of a folder of format 1 has none."""
        function: Checksum = self._functions.checksum
        return function

    def _pool(self) -> int | None:
        if not self._pools:
            pool = self._functions.create_pool(self._threads)
            weakref.finalize(self, self._functions.destroy_pool, pool).atexit = False
            self._pools.append(pool)
        return self._pools[0]

    def run(self, signature: Signature, feed: Mapping[Any, Any], run_options: object) -> list[Array] | None:
        """Returns the outputs, or None unless the inputs are dense, aligned arrays of exactly the signature's types.

        The smallest models take about ten microseconds, so every step here counts.
        """
        try:
            workspace = self._idle.pop()
        except IndexError:
            workspace = _Workspace(self._runs)
        try:
            if workspace.signature is not signature:
                workspace.bind(signature, self._pool() if signature.executable.threads > 1 else None)
            slots = workspace.slots
            held = []  # the feed may change, or make its arrays on demand
            for slot, key, shape, dtype, low_bits in signature.inputs:
                array = feed.get(key)
                if type(array) is not ndarray or array.shape != shape or array.dtype != dtype:
                    return None
                try:
                    address = addressof(_view(array))  # type: ignore[arg-type, unused-ignore]
                except (TypeError, ValueError):
                    if not array.flags.c_contiguous:
                        return None
                    address = array.ctypes.data
                if address & low_bits and array.size:
                    return None
                slots[slot] = address
                held.append(array)
            outputs = []
            for slot, shape, dtype in signature.outputs:
                array = empty(shape, dtype)
                try:
                    slots[slot] = addressof(_view(array))  # type: ignore[arg-type, unused-ignore]
                except ValueError:  # bfloat16 has no buffer format
                    slots[slot] = array.ctypes.data
                outputs.append(array)
            status = self._execute(workspace.address)
            while status == _PAUSED:
                check_terminate(run_options)
                status = self._functions.resume(workspace.address)
            if status:
                label = signature.executable.labels[workspace.frame.failed_call]
                raise InvalidArgument(f"node {label!r}: {_FAULTS[status]}")
            return outputs
        finally:
            self._idle.append(workspace)
