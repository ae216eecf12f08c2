"""Provides plans by asking a child `nnc` process, and keeps a bounded set of them."""

from __future__ import annotations

import binascii
import contextlib
import os
import threading
import time
import warnings
from collections import OrderedDict
from collections.abc import Iterator, Sequence

import numpy as np

from ._child import Child
from ._errors import Error, InvalidArgument
from ._model import Model
from ._native import Executable, Library, Mapped, Memory, Runner
from ._onnxruntime import TERMINATE_POLL_SECONDS, check_terminate
from ._plans import Key, Plan
from ._ports import Array, Json, Port, Type, numpy_dtype, types_of

# The same limits as the Go API's: a budget in bytes, and the use at which a plan on shared kernels is specialised.
_PLAN_BUDGET = 96 << 20
_HOT_RUNS = 16
_HOT_SECONDS = 0.5
_POLL_SECONDS = 0.25


class _Standing:
    """What the set knows of one of its plans."""

    def __init__(self, plan: Plan, described: Json, child: Child) -> None:
        self.plan, self.child = plan, child
        self.number: int = described["id"]
        self.cost: int = described["cost"]
        self.may_improve: bool = described["shared"]
        self.runs, self.seconds, self.asked_at = 0, 0.0, 0.0


def _stored(types: Sequence[Type]) -> list[Json]:
    return [typ._asdict() for typ in types]


class Compiler:
    """Provides the plans of a model file."""

    def __init__(self, model: Model, overrides: Sequence[str] = (), run_options: object = None) -> None:
        self._model, self._overrides = model, overrides
        self._locks: dict[int, threading.Lock] = {}
        self._plans: OrderedDict[Key, _Standing] = OrderedDict()  # the least recently used first
        self._cost = 0
        self._specialised = 0
        self._lasting: dict[str, Library] = {}
        self._runner: Runner | None = None
        self.quantization: Json | None = None
        self._start(run_options)
        self.inputs = [Port(port) for port in self._child.greeting["inputs"] or ()]
        self.outputs = [Port(port) for port in self._child.greeting["outputs"]]
        self.overridable = [Port(port) for port in self._child.greeting.get("overridable", ())]

    def overriding(self, names: Sequence[str], run_options: object) -> Compiler:
        """Returns a compiler of the same model that takes these initializers as further inputs."""
        return Compiler(self._model, names, run_options)

    def _start(self, run_options: object) -> None:
        self._child = Child(self._model, self._overrides, run_options)
        self._segments: dict[int, Memory | Mapped] = {}
        self._released: list[int] = []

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

    @property
    def runner(self) -> Runner:
        assert self._runner is not None
        return self._runner

    def plan(self, key: Key, previous: Plan | None, needed: Sequence[Array], run_options: object) -> Plan | None:
        # A run whose plan is here must not wait for one that is being compiled.
        with contextlib.suppress(KeyError):
            self._plans.move_to_end(key)
            return self._plans[key].plan
        with self._turn(run_options):
            if key in self._plans:
                return self._plans[key].plan
            if previous is None:
                return self._fetch(
                    key, {"op": "first", "inputs": _stored(key.inputs), "outputs": key.outputs}, run_options
                )
            before = self._plans.get(previous.key)
            if before is None or before.child is not self._child or not self._child.is_usable():
                self._drop(previous.key)
                return None
            values = [
                {
                    "dtype": x.dtype.name,
                    "shape": x.shape,
                    "data": binascii.b2a_base64(x.tobytes(), newline=False).decode(),
                }
                for x in needed
            ]
            return self._fetch(key, {"op": "next", "plan": before.number, "needed": values}, run_options)

    @contextlib.contextmanager
    def _exchange(self, request: Json, run_options: object = None) -> Iterator[Json]:
        """An exchange that is interrupted leaves the pipes out of step, so the next gets a new child."""
        if not self._child.is_usable():
            self._start(run_options)
        try:
            request["release"], self._released = self._released, []
            reply = self._child.ask(request, run_options)
            for segment in reply.get("freed", ()):
                self._segments.pop(segment, None)
            if "error" not in reply:
                yield reply
                return
        except BaseException:
            self._child.abandon()
            raise
        raise (InvalidArgument if reply.get("invalid") else Error)(reply["error"])

    def _fetch(self, key: Key, request: Json, run_options: object = None) -> Plan | None:
        with self._exchange(request, run_options) as reply:
            described = reply.get("plan")
            if described is None:
                return None
            executable = self._load(described["code"]) if "code" in described else None
            self._child.receive_weights(self._segments, run_options)
        self.quantization = described.get("quantization")
        plan = Plan(
            key, described.get("reads", ()), described.get("needs", ()), types_of(described["outputs"]), executable
        )
        self._drop(key)
        self._plans[key] = _Standing(plan, described, self._child)
        self._cost += described["cost"]
        while self._cost > _PLAN_BUDGET and len(self._plans) > 1 + len(key.known):
            self._drop(list(self._plans)[0])
        if described["only"]:
            self._child.stop()
        return plan

    def _drop(self, key: Key) -> None:
        if (standing := self._plans.pop(key, None)) is not None:
            self._cost -= standing.cost
            if standing.child is self._child:
                self._released.append(standing.number)

    def _load(self, code: Json) -> Executable:
        if self._runner is None:
            self._runner = Runner(Library(code["runtime"]), self._child.greeting["threads"])
        libraries = []
        for file in code["libraries"]:
            libraries.append(self._lasting.get(file["path"]) or Library(file["path"]))
            if file["shared"]:
                self._lasting[file["path"]] = libraries[-1]
        self._make_room([segment for segment in code["segments"] if segment["id"] not in self._segments])
        segments = [self._segments[segment["id"]] for segment in code["segments"]]
        table = np.frombuffer(binascii.a2b_base64(code["table"]), np.int64)
        kernels = np.array(
            [libraries[library].exports.kernels[index] for library, index in code.get("kernels", ())], np.uint64
        )
        return Executable(
            table=table.ctypes.data,
            kernels=kernels.ctypes.data,
            segments=[memory.address for memory in segments],
            arena_bytes=code["arena_bytes"],
            threads=code["threads"],
            labels=code["labels"],
            owners=(table, kernels, segments, libraries),
        )

    def _make_room(self, segments: Sequence[Json]) -> None:
        """Also fills those that lie in files. The child sends the others, and any whose file is gone or damaged."""
        unread = []
        for segment in segments:
            memory: Memory | Mapped | None = None
            if place := segment.get("in_place"):
                memory = Mapped(self._model.descriptors[place["volume"]], place["offset"], place["size"])
            elif "file" in segment and (memory := self._read(segment)) is None:
                unread.append(segment["id"])
            self._segments[segment["id"]] = memory or Memory(segment["size"])
        if any("file" in segment for segment in segments):
            self._child.tell({"unread": unread})

    def _read(self, segment: Json) -> Memory | None:
        memory = Memory(segment["size"])
        with contextlib.suppress(OSError), open(binascii.a2b_base64(segment["file"]), "rb", buffering=0) as file:
            if memory.fill(file, 0, self.runner.checksum) == segment.get("checksum", 0):
                return memory
        return None

    def infer_outputs(self) -> list[Port]:
        with self._lock, self._exchange({"op": "outputs"}) as reply:
            return [Port(port) for port in reply["outputs"]]

    def is_final(self, plan: Plan) -> bool:
        standing = self._plans.get(plan.key)
        return standing is not None and standing.plan is plan and not standing.may_improve

    def report(self, plan: Plan, seconds: float) -> None:
        standing = self._plans.get(plan.key)
        if standing is None or not standing.may_improve:
            return
        standing.runs += 1
        standing.seconds += seconds
        hot_seconds = _HOT_SECONDS * (self._specialised + 1) ** 2
        if (
            standing.runs < _HOT_RUNS
            or standing.seconds < hot_seconds
            or time.monotonic() - standing.asked_at < _POLL_SECONDS
        ):
            return
        if not self._lock.acquire(blocking=False):
            return
        try:
            standing.asked_at = time.monotonic()
            if standing.child is not self._child or not self._child.is_usable():
                self._drop(plan.key)
            elif self._fetch(plan.key, {"op": "specialise", "plan": standing.number}):
                self._specialised += 1
        except Error as error:
            standing.may_improve = False
            warnings.warn(
                f"cannot specialise a shape that is much used, so it stays on shared kernels: {error}", stacklevel=4
            )
        finally:
            self._lock.release()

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
