"""Loads a folder made by `nnc -o`. It needs neither nnc nor a C compiler."""

from __future__ import annotations

import binascii
import json
import os
from collections.abc import Sequence

from ._errors import Error, InvalidArgument
from ._native import Library, Memory, copy_code
from ._ports import Array, Json, Port, Type, types_of
from ._runner import Plan, Plans, Progress, Runner

_MANIFEST = "nnc.json"
_VERSION = 2
_WEIGHTS_HEADER = 64
_INPUTS_SHOWN = 6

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
        self.metadata: Json = manifest.get("metadata", {})
        self._manifest = manifest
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
        self._weights = self._read_weights(os.path.join(folder, manifest["name"] + ".weights"), manifest)
        described = [
            Plan(
                saved["threads"],
                saved.get("first_call", 0),
                [(call["nodes"] or [call["kernel"]])[0] for call in saved["calls"] or ()],
                saved.get("is_lean", False),
                saved.get("state_bytes", 0),
            )
            for saved in manifest["plans"]
        ]
        self.runner = Runner(self.inputs, threads)
        if manifest["version"] == 1:
            from ._format1 import Chooser

            chooser = Chooser(self._library, manifest["plans"], len(self.inputs))
            self.runner.attach(self._library, chooser)
            records = chooser.records
        else:
            self.runner.attach(self._library, self._library.exports.chooser.contents)
            records = self._library.exports.plans
        self._plans = Plans(described, records, len(self.outputs), self._weights.address)
        self._plans.memory = self._weights

    def _read_weights(self, path: str, manifest: Json) -> Memory:
        checksum = self._library.exports.functions.contents.checksum if manifest["version"] > 1 else None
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

    def plans(self, wanted: tuple[str, ...]) -> Plans:
        if wanted:
            names = [port.name for port in self.outputs]
            raise InvalidArgument(
                f"a saved folder gives only its outputs {names}, not {[name for name in wanted if name not in names]}"
            )
        return self._plans

    def supply(self, wanted: tuple[str, ...], had: Plans, run: Progress, run_options: object) -> tuple[Plans, bool]:
        for port, typ in zip(self.inputs, run.inputs, strict=True):
            for dim, extent in zip(port.dims, typ.shape, strict=False):
                low, high = self._manifest.get("ranges", {}).get(dim, (extent, extent))
                if not low <= extent <= high:
                    raise InvalidArgument(
                        f"input {port.name!r} is {typ}, but the model was saved for {dim!r} from {low} to {high}"
                    )
        offers: list[str] = []
        for saved in self._manifest["plans"]:
            if self._manifest["version"] == 1:
                contents = " with certain contents" if saved.get("values") else ""
                offers.append(self._list(types_of(saved["inputs"])) + contents)
            elif "takes" in saved:
                offers.append(saved["takes"])
        given = self._list(run.inputs) + (" with these contents" if run.after else "")
        raise InvalidArgument(
            f"the saved model has no plan for {given}; it takes {'; or '.join(dict.fromkeys(offers))}"
        )

    def _list(self, types: Sequence[Type]) -> str:
        texts = [f'"{port.name}" {typ}' for port, typ in zip(self.inputs, types, strict=True)]
        return ", ".join(texts if len(texts) <= _INPUTS_SHOWN else [*texts[:_INPUTS_SHOWN], "..."])

    def hear_of_heat(self, plans: Plans, run: Progress) -> None:
        pass

    def prepare(self, inputs: Sequence[Type], run_options: object) -> list[Port]:
        return self.outputs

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
