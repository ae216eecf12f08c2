"""The `nnc` process that plans for a session. The protocol is described in compiler/internal/pyserver."""

from __future__ import annotations

import contextlib
import errno
import fcntl
import io
import json
import os
import struct
import subprocess
import weakref
from collections.abc import Mapping, Sequence
from typing import IO, cast

from ._errors import Error, InvalidArgument
from ._native import Mapped, Memory
from ._ports import Json

_PROTOCOL = 1
_CHUNK_HEADER = struct.Struct("=3q")


def program() -> str:
    packaged = os.path.join(os.path.dirname(__file__), "bin", "nnc")
    return packaged if os.path.exists(packaged) else "nnc"


def command_line(flags: Mapping[str, object], model: str) -> list[str]:
    """Spells the flags that are not None, and the model, which must exist."""
    if not model.startswith("zoo:") and not os.path.exists(model):
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), model)
    texts = {name: os.fspath(value) if isinstance(value, os.PathLike) else value for name, value in flags.items() if value is not None}
    return [*(f"-{name}={text}" for name, text in texts.items()), "--", model]


def cannot_start(error: OSError) -> Error:
    return Error(f"cannot start nnc, which must be on PATH unless this package was installed with pip: {error}")


def _stop(process: subprocess.Popen[bytes], owner: int) -> None:
    if os.getpid() != owner:
        return
    # It ends cleanly on this signal, and writes its logs. A closed pipe would not do: a fork may hold the pipe open.
    process.terminate()
    for pipe in (process.stdin, process.stdout):
        with contextlib.suppress(OSError):
            cast(IO[bytes], pipe).close()
    process.wait()


class Child:
    """One running planner. Only one thread may use it at a time."""

    def __init__(self, arguments: Sequence[str], folder: str) -> None:
        try:
            # In a session of its own, it does not hear a Ctrl-C that the caller may survive.
            self._process = subprocess.Popen(
                [program(), "serve-python", *arguments], stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd=folder, start_new_session=True
            )
        except FileNotFoundError as error:
            raise cannot_start(error) from error
        self._owner = os.getpid()
        self._requests, self._replies = cast(IO[bytes], self._process.stdin), cast(io.BufferedReader, self._process.stdout)
        self.stop = weakref.finalize(self, _stop, self._process, self._owner)
        with contextlib.suppress(OSError):  # weights pass quicker through a larger pipe, if the system allows one
            fcntl.fcntl(self._replies, fcntl.F_SETPIPE_SZ, 1 << 20)
        self.greeting = self._receive()
        if self.greeting["protocol"] != _PROTOCOL:
            raise Error("the nnc program and the nnc package are from different releases")
        if "error" in self.greeting:
            raise Error(self.greeting["error"])

    def is_usable(self) -> bool:
        return self.stop.alive and self._owner == os.getpid() and self._process.poll() is None

    def ask(self, request: Json) -> Json:
        with contextlib.suppress(BrokenPipeError):  # the missing reply will tell
            self._requests.write(json.dumps(request).encode() + b"\n")
            self._requests.flush()
        return self._receive()

    def _receive(self) -> Json:
        line = self._replies.readline()
        if not line.endswith(b"\n"):
            raise self._ended()
        reply: Json = json.loads(line)
        if "usage" in reply:
            raise InvalidArgument(reply["usage"])
        return reply

    def receive_weights(self, segments: Mapping[int, Memory | Mapped]) -> None:
        while True:
            header = self._replies.read(_CHUNK_HEADER.size)
            if len(header) < _CHUNK_HEADER.size:
                raise self._ended()
            segment, offset, size = _CHUNK_HEADER.unpack(header)
            if segment == 0:
                return
            if self._replies.readinto(segments[segment].bytes[offset : offset + size]) < size:
                raise self._ended()

    def _ended(self) -> Error:
        return Error(f"nnc ended with status {self._process.wait()}; its messages are on standard error")
