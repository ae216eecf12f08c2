"""The `nnc` process that runs episodes. The protocol is described in cmd/internal/gym."""

from __future__ import annotations

import json
import os
import socket
import subprocess
import sys
import threading
import weakref
from collections.abc import Sequence
from typing import IO, Any, cast

from .._child import cannot_start, environment, program
from .._errors import Error, InvalidArgument

_PROTOCOL = 1
_PATIENCE_SECONDS = 10
_WRONG_USAGE = 2


def _stop(process: subprocess.Popen[bytes], control: socket.socket, owner: int) -> None:
    control.close()
    if os.getpid() == owner:
        process.terminate()  # a fork may hold the socket open
        try:
            process.wait(_PATIENCE_SECONDS)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()


class Server:
    """It ends with the last environment that uses it."""

    def __init__(self, arguments: Sequence[str], folder: str) -> None:
        self._control, theirs = socket.socketpair()
        try:
            # In a session of its own, it does not hear a Ctrl-C that the caller may survive.
            self._process = subprocess.Popen(
                [program(), "serve-gym", *arguments],
                stdin=theirs.fileno(),
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                cwd=folder,
                env=environment(),
                start_new_session=True,
            )
        except OSError as error:
            self._control.close()
            raise cannot_start(error) from error
        finally:
            theirs.close()
        weakref.finalize(self, _stop, self._process, self._control, os.getpid())
        self._last_words: list[str] = []
        self._relay = threading.Thread(target=_relay, args=(self._process.stderr, self._last_words), daemon=True)
        self._relay.start()
        with cast(IO[bytes], self._process.stdout) as output:
            line = output.readline()
        if not line:
            raise self.ended()
        self.greeting: dict[str, Any] = json.loads(line)
        if self.greeting.get("protocol") != _PROTOCOL:
            raise Error("the nnc program and the nnc package are from different releases")

    def is_running(self) -> bool:
        return self._process.poll() is None

    def connect(self) -> socket.socket:
        ours, theirs = socket.socketpair()
        with theirs:
            socket.send_fds(self._control, [b"\n"], [theirs.fileno()])
        return ours

    def ended(self) -> Error:
        status = self._process.wait()
        self._relay.join(1)  # what it started may hold the pipe open
        kind = InvalidArgument if status == _WRONG_USAGE and not hasattr(self, "greeting") else Error
        return kind(f"nnc ended with status {status}: {''.join(self._last_words).strip()}")


def _relay(messages: IO[bytes], last_words: list[str]) -> None:
    with messages:
        for line in messages:
            last_words[:] = [*last_words[-4:], line.decode(errors="replace")]
            print(last_words[-1], end="", file=sys.stderr)


_running: weakref.WeakValueDictionary[tuple[object, ...], Server] = weakref.WeakValueDictionary()


class Connection:
    """One environment's socket, to a server that it shares with this process's others of the same arguments."""

    def __init__(self, arguments: Sequence[str], folder: str) -> None:
        self._owner = os.getpid()
        key = (self._owner, folder, *arguments)
        server = _running.get(key)
        if server is None or not server.is_running():
            server = _running[key] = Server(arguments, folder)
        self.server = server
        self._socket = server.connect()
        self._replies = self._socket.makefile("rb")

    def is_ours(self) -> bool:
        """A forked process must leave it to its parent."""
        return self._owner == os.getpid()

    def is_usable(self) -> bool:
        return self.is_ours() and self.server.is_running()

    def send(self, request: dict[str, Any]) -> None:
        try:
            self._socket.sendall(json.dumps(request).encode() + b"\n")
        except ConnectionError:
            raise self.server.ended() from None

    def receive(self) -> dict[str, Any]:
        try:
            line = self._replies.readline()
        except ConnectionError:
            line = b""
        if not line.endswith(b"\n"):
            raise self.server.ended()
        return dict(json.loads(line))

    def receive_bytes(self, size: int) -> bytes:
        data = self._replies.read(size)
        if len(data) < size:
            raise self.server.ended()
        return data

    def close(self) -> None:
        self._replies.close()
        self._socket.close()
