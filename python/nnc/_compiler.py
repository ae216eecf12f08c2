"""Provides plans by asking a child `nnc` process, which also decides which of them to keep."""

from __future__ import annotations

import binascii
import contextlib
import os
import threading
import warnings
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ._child import Child
from ._errors import Error, InvalidArgument
from ._model import Model
from ._native import Library, Mapped, Memory
from ._onnxruntime import TERMINATE_POLL_SECONDS, check_terminate
from ._ports import Array, Json, Port, Type, numpy_dtype
from ._runner import Plan, Plans, Progress, Runner

_NO_PLANS = Plans([], 0, 0)


class _Loaded(NamedTuple):
    plan: Plan
    record: tuple[int, ...]  # its nnc_plan
    wanted: tuple[str, ...]
    owners: object


def _describe(run: Progress) -> Json:
    needs = binascii.b2a_base64(run.needs, newline=False).decode()
    return {"inputs": _stored(run.inputs), "after": run.after, "needs": needs}


def _stored(types: Sequence[Type]) -> list[Json]:
    return [typ._asdict() for typ in types]


class Compiler:
    """Provides the plans of a model file."""

    def __init__(self, model: Model, overrides: Sequence[str] = (), run_options: object = None) -> None:
        self._model, self._overrides = model, overrides
        self._locks: dict[int, threading.Lock] = {}
        self._lists: dict[tuple[str, ...], Plans] = {}  # by the tensors that they give; () is the outputs
        self._bakes = True
        self._lasting: dict[str, Library] = {}
        self._runtime: Library | None = None
        self.quantization: Json | None = None
        self._start(run_options)
        self.inputs = [Port(port) for port in self._child.greeting["inputs"] or ()]
        self.outputs = [Port(port) for port in self._child.greeting["outputs"]]
        self.overridable = [Port(port) for port in self._child.greeting.get("overridable", ())]
        self.metadata: Json = self._child.greeting.get("metadata", {})
        self.runner = Runner(self.inputs, self._child.greeting["threads"])

    def overriding(self, names: Sequence[str], run_options: object) -> Compiler:
        """Returns a compiler of the same model that takes these initializers as further inputs."""
        return Compiler(self._model, names, run_options)

    def _start(self, run_options: object) -> None:
        self._child = Child(self._model, self._overrides, run_options)
        # The lists of an earlier child serve on, until a run needs more than one has.
        self._segments: dict[int, Memory | Mapped] = {}
        self._loaded: dict[int, _Loaded] = {}

    @property
    def _lock(self) -> threading.Lock:
        """Each process has its own, since a fork may copy one that is held."""
        return self._locks.setdefault(os.getpid(), threading.Lock())

    @contextlib.contextmanager
    def _turn(self, run_options: object) -> Iterator[None]:
        lock = self._lock
        while not lock.acquire(timeout=-1 if run_options is None else TERMINATE_POLL_SECONDS):
            check_terminate(run_options)
        try:
            yield
        finally:
            lock.release()

    def plans(self, wanted: tuple[str, ...]) -> Plans:
        return self._lists.get(wanted, _NO_PLANS)

    def prepare(self, inputs: Sequence[Type], run_options: object) -> list[Port]:
        with self._turn(run_options):
            reply = self._fetch((), {"op": "plan", "inputs": _stored(inputs)}, run_options)
        return [Port(port) for port in reply["outputs"]]

    def supply(
        self, wanted: tuple[str, ...], had: Plans, run: Progress, run_options: object
    ) -> tuple[Plans | None, bool]:
        with self._turn(run_options):
            if not self._child.is_usable():
                self._start(run_options)
            plans = self.plans(wanted)
            # The numbers of plans mean something only to the child that made them.
            if run.after and had.owner is not self._child:
                if plans is had:
                    del self._lists[wanted]
                return None, False
            if plans is not had:
                return plans, False
            if self._fetch(wanted, {"op": "plan", "outputs": wanted, **_describe(run)}, run_options).get("stale"):
                return None, False
            return self._lists[wanted], True

    def hear_of_heat(self, plans: Plans, run: Progress) -> None:
        if not self._bakes or plans is not self._lists.get(()) or not self._lock.acquire(blocking=False):
            return
        try:
            if plans.owner is self._child and self._child.is_usable():
                self._fetch((), {"op": "hot", **_describe(run)})
        except Error as error:
            self._bakes = False
            warnings.warn(
                f"cannot bake a shape that is much used, so it stays on the general plan: {error}", stacklevel=6
            )
        finally:
            self._lock.release()

    @contextlib.contextmanager
    def _exchange(self, request: Json, run_options: object = None) -> Iterator[Json]:
        """An exchange that is interrupted leaves the pipes out of step, so the next gets a new child."""
        if not self._child.is_usable():
            self._start(run_options)
        try:
            reply = self._child.ask(request, run_options)
            for segment in reply.get("freed", ()):
                self._segments.pop(segment, None)
            if "error" not in reply or "stale" in reply:
                yield reply
                return
        except BaseException:
            self._child.abandon()
            raise
        raise (InvalidArgument if reply.get("invalid") else Error)(reply["error"])

    def _fetch(self, wanted: tuple[str, ...], request: Json, run_options: object = None) -> Json:
        with self._exchange(request, run_options) as reply:
            if "plans" not in reply:
                return reply
            if self._runtime is None:
                self._runtime = Library(reply["runtime"])
                self.runner.attach(self._runtime, self._runtime.exports.chooser.contents)
            segments = [segment for plan in reply["plans"] for segment in plan.get("segments", ())]
            self._make_room([segment for segment in segments if segment["id"] not in self._segments])
            self._loaded |= {plan["number"]: self._load(plan, wanted) for plan in reply["plans"]}
            self._child.receive_weights(self._segments, run_options)
            self._list(reply["listed"])
        self.quantization = reply.get("quantization")
        if reply.get("only"):
            self._child.stop()
        return reply

    def _list(self, numbers: Sequence[int]) -> None:
        groups: dict[tuple[str, ...], list[_Loaded]] = {loaded.wanted: [] for loaded in self._loaded.values()}
        self._loaded = {number: self._loaded[number] for number in numbers}
        for loaded in self._loaded.values():
            groups[loaded.wanted].append(loaded)
        for wanted, group in groups.items():
            records = np.array([loaded.record for loaded in group], np.uint64)
            plans = Plans([loaded.plan for loaded in group], records.ctypes.data, len(wanted or self.outputs))
            plans.owner, plans.memory = self._child, (records, group)
            self._lists[wanted] = plans

    def _load(self, plan: Json, wanted: tuple[str, ...]) -> _Loaded:
        libraries = []
        for file in plan.get("libraries", ()):
            libraries.append(self._lasting.get(file["path"]) or Library(file["path"]))
            if file["shared"]:
                self._lasting[file["path"]] = libraries[-1]
        segments = [self._segments[segment["id"]] for segment in plan.get("segments", ())]
        arrays = (
            np.frombuffer(binascii.a2b_base64(plan["terms"]), np.int64).copy(),
            np.frombuffer(binascii.a2b_base64(plan.get("table", "")), np.int64).copy(),
            np.array([libraries[file].exports.kernels[index] for file, index in plan.get("kernels", ())], np.uint64),
            np.array([memory.address for memory in segments], np.uint64),
        )
        return _Loaded(
            Plan(plan["threads"], plan["first_call"], plan.get("labels", ()), plan["is_lean"], plan["state_bytes"]),
            tuple(array.ctypes.data if array.size else 0 for array in arrays),
            wanted,
            (arrays, segments, libraries),
        )

    def _make_room(self, segments: Sequence[Json]) -> None:
        """Also fills those that lie in files. The child sends the others, and any whose file is gone or damaged."""
        unread = []
        for segment in segments:
            if segment["id"] in self._segments:  # two of the plans have it
                continue
            memory: Memory | Mapped | None = None
            if place := segment.get("in_place"):
                memory = Mapped(self._model.descriptors[place["volume"]], place["offset"], place["size"])
            elif "file" in segment and (memory := self._read(segment)) is None:
                unread.append(segment["id"])
            self._segments[segment["id"]] = memory or Memory(segment["size"])
        if any("file" in segment for segment in segments):
            self._child.tell({"unread": unread})

    def _read(self, segment: Json) -> Memory | None:
        assert self._runtime is not None
        memory, checksum = Memory(segment["size"]), self._runtime.exports.functions.contents.checksum
        with contextlib.suppress(OSError), open(binascii.a2b_base64(segment["file"]), "rb", buffering=0) as file:
            if memory.fill(file, 0, checksum) == segment.get("checksum", 0):
                return memory
        return None

    def infer_outputs(self) -> list[Port]:
        with self._lock, self._exchange({"op": "outputs"}) as reply:
            return [Port(port) for port in reply["outputs"]]

    def tensor_names(self, inputs: Sequence[Type]) -> list[str]:
        with self._lock, self._exchange({"op": "tensors", "inputs": _stored(inputs)}) as reply:
            return list(reply.get("names", ()))

    def weight_names(self) -> list[str]:
        with self._lock, self._exchange({"op": "weights"}) as reply:
            return sorted(reply.get("names", ()))

    def weight(self, name: str) -> Array | None:
        with self._lock, self._exchange({"op": "weights", "outputs": [name]}) as reply:
            if (stored := reply.get("weight")) is None:
                return None
            return np.frombuffer(binascii.a2b_base64(stored["data"] or ""), numpy_dtype(stored["dtype"])).reshape(
                stored["shape"]
            )

    def close(self) -> None:
        with self._lock:
            self._child.stop()
