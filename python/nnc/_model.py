"""What a session was opened with.

It is kept so that every planner that the session starts sees the same, whatever happens to the files.
"""

from __future__ import annotations

import binascii
import contextlib
import errno
import os
import weakref
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ._errors import InvalidArgument
from ._ports import Json

_BYTES_LABEL = "the model's bytes"
_POLICY_PARTS = ("saved_model.pb", "saved_model.pbtxt", "output_spec.json", "variables", "assets")


def require(path: str) -> None:
    if not path.startswith("zoo:") and not os.path.exists(path):
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), path)


def _close(descriptors: list[int]) -> None:
    while descriptors:
        os.close(descriptors.pop())


def _read(path: str, name: str) -> dict[str, bytes]:
    """Returns the regular files at or below a path, by their names below name.

    The planner reports what cannot be read.
    """
    files: dict[str, bytes] = {}
    with contextlib.suppress(OSError):
        if os.path.isfile(path):
            with open(path, "rb") as file:
                files[name] = file.read()
        elif os.path.isdir(path):
            for entry in os.listdir(path):
                files |= _read(os.path.join(path, entry), os.path.join(name, entry))
    return files


class Model:
    """The first planner makes a copy of the model's own files, which stays open here. The other files are small."""

    def __init__(self, path_or_bytes: str | bytes, flags: Mapping[str, Any], external_folder: str) -> None:
        self.descriptors: list[int] = []
        weakref.finalize(self, _close, self.descriptors).atexit = False
        self._source: str | None = None
        self._external_folder = external_folder
        if isinstance(path_or_bytes, str):
            require(path_or_bytes)
            self.path = path_or_bytes
        else:
            import tempfile

            if flags["weights"]:
                raise InvalidArgument(
                    "bytes are an ONNX model, which holds its own weights; open a Caffe or Caffe2 model by its path"
                )
            self.path = _BYTES_LABEL
            with tempfile.TemporaryFile() as file:
                file.write(path_or_bytes)
                self.descriptors.append(os.dup(file.fileno()))
        try:
            self._folder = os.getcwd()
        except FileNotFoundError:
            self._folder = os.devnull  # below which nothing lies, as in a folder that has been deleted
        self._flags = dict(flags)
        if flags["training-log"]:
            self._flags["training-log"] = os.path.join(self._folder, flags["training-log"])
        if flags["cc"] and os.sep in os.fspath(flags["cc"]):
            self._flags["cc"] = os.path.join(self._folder, flags["cc"])
        self._is_first = True
        self._names: dict[str, str] = {}  # by flag
        self._contents: dict[str, bytes] = {}  # by name
        for flag in ("load-profile", "replay"):
            if flags[flag] and os.path.isfile(flags[flag]):
                self._remember(flag, os.fspath(flags[flag]), ())
        if flags["trained-model"]:
            policy = os.path.join(self._folder, flags["trained-model"])
            self._remember("trained-model", policy if os.path.isdir(policy) else os.path.dirname(policy), _POLICY_PARTS)

    def _remember(self, flag: str, path: str, parts: Sequence[str]) -> None:
        name = self._names[flag] = os.path.join(flag, os.path.basename(os.path.normpath(path)))
        for part in parts:
            self._contents |= _read(os.path.join(path, part), os.path.join(name, part))
        if not parts:
            self._contents |= _read(path, name)

    def folder(self) -> str:
        return self._folder if os.path.isdir(self._folder) else os.sep

    @contextlib.contextmanager
    def flags(self) -> Iterator[Mapping[str, object]]:
        """Gives the flags for a planner, which reads their files as it starts.

        The first gets the user's own, for its messages.
        """
        is_first, self._is_first = self._is_first, False
        if is_first or not self._names:
            yield self._flags
            return
        import tempfile

        with tempfile.TemporaryDirectory(prefix="nnc-") as folder:
            for name, contents in self._contents.items():
                path = os.path.join(folder, name)
                os.makedirs(os.path.dirname(path), exist_ok=True)
                with open(path, "wb") as file:
                    file.write(contents)
            yield self._flags | {flag: os.path.join(folder, name) for flag, name in self._names.items()}

    def opening(self) -> Json:
        folder = binascii.b2a_base64(os.fsencode(self._external_folder), newline=False).decode()
        return {"source": self._source, "files": self.descriptors, "external_folder": folder}

    def keep(self, source: str, descriptors: Sequence[int]) -> None:
        """Takes over the copy that the first planner has made."""
        _close(self.descriptors)
        self._source = source
        self.descriptors.extend(descriptors)
