"""The `nnc` process that plans for a session. The protocol is described in compiler/internal/tools/pyserver."""

from __future__ import annotations

import contextlib
import fcntl
import importlib.util
import io
import json
import os
import select
import socket
import struct
import subprocess
import weakref
from collections.abc import Mapping, Sequence
from typing import IO, cast

from ._errors import Error, InvalidArgument
from ._model import Model
from ._native import Mapped, Memory
from ._onnxruntime import TERMINATE_POLL_SECONDS, check_terminate
from ._ports import Json

_PROTOCOL = 3
_PATIENCE_SECONDS = 2
_CHUNK_HEADER = struct.Struct("=3q")


def program() -> str:
    packaged = os.path.join(os.path.dirname(__file__), "bin", "nnc")
    return packaged if os.path.exists(packaged) else "nnc"


def environment() -> dict[str, str] | None:
    """Ends PATH with the folder of the C compiler that the extra `cc` installs, so that any other comes first."""
    package = importlib.util.find_spec("ziglang")
    if package is None or package.origin is None:
        return None
    folders = [*filter(None, os.get_exec_path()), os.path.dirname(package.origin)]
    return {**os.environ, "PATH": os.pathsep.join(folders)}


def command_line(flags: Mapping[str, object], model: str) -> list[str]:
    """Spells the flags that are not None, and the model."""
    texts = {
        name: os.fspath(value) if isinstance(value, os.PathLike) else value
        for name, value in flags.items()
        if value is not None
    }
    return [*(f"-{name}={text}" for name, text in texts.items()), "--", model]


def cannot_start(error: OSError) -> Error:
    return Error(f"cannot start nnc, which must be on PATH unless this package was installed with pip: {error}")


def _stop(process: subprocess.Popen[bytes], owner: int, patience: float | None = None) -> None:
    if os.getpid() != owner:
        return
    # It ends cleanly on this signal, and writes its logs. A closed pipe would not do: a fork may hold the pipe open.
    process.terminate()
    for pipe in (process.stdin, process.stdout):
        with contextlib.suppress(OSError):
            cast(IO[bytes], pipe).close()
    try:
        process.wait(patience)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()


def _receive_descriptors(channel: socket.socket) -> list[int]:
    most = 253  # that Linux passes in a message
    _, descriptors, flags, _ = socket.recv_fds(channel, 1, most)
    for descriptor in descriptors:
        os.set_inheritable(descriptor, False)
        if flags & socket.MSG_CTRUNC:
            os.close(descriptor)
    if flags & socket.MSG_CTRUNC:
        raise Error("cannot keep the model's copy: this process has too many files open")
    return descriptors


class Child:
    """One running planner. Only one thread may use it at a time."""

    def __init__(self, model: Model, overrides: Sequence[str], run_options: object) -> None:
        ours, theirs = socket.socketpair()
        with ours, theirs, model.flags() as flags:
            arguments = [*(f"-override={name}" for name in overrides), *command_line(flags, model.path)]
            self._launch(arguments, model.folder(), [*model.descriptors, theirs.fileno()])
            try:
                if self._receive(run_options).get("protocol") != _PROTOCOL:
                    raise Error("the nnc program and the nnc package are from different releases")
                self.greeting = self.ask({**model.opening(), "socket": theirs.fileno()}, run_options)
                if "error" in self.greeting:
                    raise Error(self.greeting["error"])
                if "source" in self.greeting:
                    model.keep(self.greeting["source"], _receive_descriptors(ours))
            except BaseException:
                self.abandon()
                raise

    def _launch(self, arguments: Sequence[str], folder: str, descriptors: Sequence[int]) -> None:
        try:
            # In a session of its own, it does not hear a Ctrl-C that the caller may survive.
            self._process = subprocess.Popen(
                [program(), "serve-python", *arguments],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                cwd=folder,
                env=environment(),
                pass_fds=descriptors,
                start_new_session=True,
            )
        except FileNotFoundError as error:
            raise cannot_start(error) from error
        self._owner = os.getpid()
        self._requests, self._replies = (
            cast(IO[bytes], self._process.stdin),
            cast(io.BufferedReader, self._process.stdout),
        )
        self.stop = weakref.finalize(self, _stop, self._process, self._owner)
        with contextlib.suppress(OSError):  # weights pass quicker through a larger pipe, if the system allows one
            fcntl.fcntl(self._replies, fcntl.F_SETPIPE_SZ, 1 << 20)

    def abandon(self) -> None:
        """Stops it for a caller who has been interrupted, and so does not wait for a step that cannot be."""
        if self.stop.detach():
            _stop(self._process, self._owner, _PATIENCE_SECONDS)

    def is_usable(self) -> bool:
        return self.stop.alive and self._owner == os.getpid() and self._process.poll() is None

    def tell(self, message: Json) -> None:
        with contextlib.suppress(BrokenPipeError):  # the missing reply will tell
            self._requests.write(json.dumps(message).encode() + b"\n")
            self._requests.flush()

    def ask(self, request: Json, run_options: object) -> Json:
        self.tell(request)
        return self._receive(run_options)

    def _receive(self, run_options: object) -> Json:
        if run_options is not None:
            # All that came before has been read, so nothing waits in the buffer.
            pipe = select.poll()
            pipe.register(self._replies, select.POLLIN)
            while not pipe.poll(TERMINATE_POLL_SECONDS * 1000):
                check_terminate(run_options)
        line = self._replies.readline()
        if not line.endswith(b"\n"):
            raise self._ended()
        reply: Json = json.loads(line)
        if "usage" in reply:
            raise InvalidArgument(reply["usage"])
        return reply

    def receive_weights(self, segments: Mapping[int, Memory | Mapped], run_options: object) -> None:
        while True:
            check_terminate(run_options)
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
