"""Loads a folder made by `nnc -o`. It needs neither nnc nor a C compiler."""

from __future__ import annotations

import binascii
import ctypes
import json
import os
from collections.abc import Sequence

from ._errors import Error, InvalidArgument
from ._native import Executable, Library, Memory, Runner, copy_code
from ._plans import Key, Plan
from ._ports import Array, Json, Port, Type, types_of

_MANIFEST = "nnc.json"
_VERSION = 2
_FIRST_VERSION_WITH_CHECKSUM = 2
_WEIGHTS_HEADER = 64

# By their contents. They stay loaded, so opening a folder again must not add another.
_libraries: dict[bytes, Library] = {}


def _load_copy(name: str, contents: bytes, user: object) -> Library:
    """The system maps a library's file, so one that is written over would change or crash the code that runs."""
    if contents not in _libraries:
        _libraries[contents] = Library(copy_code(f"lib{name}.so", contents, user), name + "_nnc_exports")
    return _libraries[contents]


def _read_manifest(folder: str) -> Json:
    path = os.path.join(folder, _MANIFEST)
    if not os.path.exists(path):
        raise Error(f"{folder} is a folder, but not one that nnc saved: it has no {_MANIFEST}")
    with open(path, "rb") as file:
        data = file.read()
    try:
        manifest: Json = json.loads(data)
        if manifest["version"] > _VERSION:
            raise Error(
                f"{path} has format version {manifest['version']}, and this package reads up to {_VERSION}: upgrade nnc"
            )
        # The library trusts the sizes here, so they must be the ones that it was built with.
        before, _, after = data.removeprefix(b"\xef\xbb\xbf").strip().rpartition(b',"crc32":')
        if after != b"%d}" % binascii.crc32(before):
            raise ValueError("it has been changed")
    except (ValueError, KeyError, TypeError) as error:
        raise Error(f"{path} is damaged: {error}") from error
    return manifest


class Folder:
    """Provides the plans of a saved folder."""

    def __init__(self, folder: str, threads: int) -> None:
        manifest = _read_manifest(folder)
        self.inputs = [Port(port) for port in manifest["inputs"]]
        self.outputs = [Port(port) for port in manifest["outputs"]]
        self._saved: list[Json] = manifest["plans"]
        self._plans: dict[Key, Plan] = {}
        if manifest["arch"] != os.uname().machine:
            raise Error(f"{folder} was compiled for {manifest['arch']}, and this machine is {os.uname().machine}")

        path = os.path.join(folder, f"lib{manifest['name']}.so")
        with open(path, "rb") as file:
            contents = file.read()
        # The system's loader crashes on a library that is cut short.
        if binascii.crc32(contents) != manifest["library_crc32"]:
            raise Error(f"{path} is damaged, or is not the library that {_MANIFEST} describes")
        self._library = _load_copy(manifest["name"], contents, self)
        if not self._library.exports.runs_here():
            raise Error(
                f"{folder} was compiled for {manifest['isa']}, which this processor lacks; "
                "compile it for another -target"
            )
        self.runner = Runner(self._library, threads)
        self._weights = self._read_weights(os.path.join(folder, manifest["name"] + ".weights"), manifest)

    def _read_weights(self, path: str, manifest: Json) -> Memory:
        checksum = self.runner.checksum if manifest["version"] >= _FIRST_VERSION_WITH_CHECKSUM else None
        with open(path, "rb", buffering=0) as file:
            header = file.read(_WEIGHTS_HEADER)
            if os.fstat(file.fileno()).st_size != manifest["weight_bytes"] or not header.startswith(
                manifest["id"].encode()
            ):
                raise Error(f"{path} is cut short, or belongs to another library")
            weights = Memory(manifest["weight_bytes"])
            found = weights.fill(file, _WEIGHTS_HEADER, checksum)
        if found is None:
            raise Error(f"cannot read all of {path}")
        if checksum and found != int.from_bytes(header[-8:], "little"):
            raise Error(f"{path} is damaged: its checksum does not match")
        return weights

    def plan(self, key: Key, previous: Plan | None, needed: Sequence[Array], run_options: object) -> Plan:
        if key not in self._plans:
            self._plans[key] = self._find(key, previous)
        return self._plans[key]

    def _find(self, key: Key, previous: Plan | None) -> Plan:
        if key.outputs:
            names = [port.name for port in self.outputs]
            raise InvalidArgument(
                f"a saved folder gives only its outputs {names}, "
                f"not {[name for name in key.outputs if name not in names]}"
            )
        for index, saved in enumerate(self._saved):
            values = saved.get("values", [])
            contents = tuple(binascii.a2b_base64(value["data"]) for value in values)
            if types_of(saved["inputs"]) != key.inputs or contents[: len(key.known)] != key.known:
                continue
            if len(values) > len(key.known):
                return Plan(key, (), [values[len(key.known)]["input"]], (), None)
            return Plan(key, range(len(key.inputs)), (), types_of(saved["outputs"]), self._executable(index, saved))
        if previous is not None:
            raise InvalidArgument(
                f"the saved model has no plan for these contents of input {self.inputs[previous.needs[0]].name!r}"
            )
        offered = "; or ".join(self._list(types_of(saved["inputs"])) for saved in self._saved)
        raise InvalidArgument(f"the saved model has no plan for {self._list(key.inputs)}; it takes {offered}")

    def _executable(self, index: int, saved: Json) -> Executable:
        exports = self._library.exports
        return Executable(
            table=exports.plans[index],
            kernels=ctypes.addressof(exports.kernels.contents),
            segments=[self._weights.address + offset for offset in saved["segments"]],
            arena_bytes=saved["arena_bytes"],
            threads=saved["threads"],
            labels=[(call["nodes"] or [call["kernel"]])[0] for call in saved["calls"] or ()],
            owners=self._weights,
        )

    def _list(self, types: Sequence[Type]) -> str:
        return ", ".join(f"{port.name!r} {typ}" for port, typ in zip(self.inputs, types, strict=True))

    def is_final(self, plan: Plan) -> bool:
        return True

    def report(self, plan: Plan, seconds: float) -> None:
        pass

    def infer_outputs(self) -> list[Port]:
        return self.outputs

    def tensor_names(self, inputs: Sequence[Type]) -> list[str]:
        return [port.name for port in self.outputs]

    def weight_names(self) -> list[str]:
        raise Error("a saved folder holds its weights only in packed form; open the original model to read them")

    def weight(self, name: str) -> Array | None:
        return None

    def close(self) -> None:
        pass
