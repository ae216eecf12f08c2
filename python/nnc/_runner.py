"""Hands runs to the C runtime, and gives it what it asks for. The layouts here mirror nnc_plans.h."""

from __future__ import annotations

import ctypes
import weakref
from _thread import allocate_lock
from array import array as words
from collections.abc import Mapping, Sequence
from ctypes import addressof
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy import empty, ndarray

from ._errors import InvalidArgument
from ._native import Library, Memory, view
from ._onnxruntime import check_terminate
from ._ports import CODES, Array, Port, Type, numpy_dtype

# Python handles signals only between calls of C, so a long run comes back this often.
_PAUSE_NANOSECONDS = 100_000_000

_PAUSED, NO_PLAN, NEEDS_MEMORY, _HOT = -1, -2, -3, -4
_FAULTS = {1: "an index is out of range", 3: "an integer is divided by zero", 4: "a sequence length is out of range"}

RECORD_BYTES = 32  # of an nnc_plan
_HEAT_WORDS = 3 * 64
_TYPE_WORDS = 2 + 32  # at the highest rank
_DTYPES = {code: name for name, code in CODES.items()}

_Output = tuple[int, tuple[int, ...], np.dtype[Any]]  # its place among the tensors, its shape and its type


class Run(ctypes.Structure):
    """An nnc_run, which begins with an nnc_frame. Every field is one word, and a null pointer is 0."""

    _fields_ = tuple(
        (name, ctypes.c_int64)
        for names in (
            "table kernels slots pool times trace cancelled failed_call pause_after paused_at runs run_number",
            "runtime plans plan_count weights input_types tensors arena arena_bytes output_types has_outputs heat",
            "done chosen wanted_bytes kept_bytes output_words spent_key spent_runs spent_nanoseconds",
        )
        for name in names.split()
    )


class Plan(NamedTuple):
    """What Python must know of a plan."""

    threads: int
    first_call: int
    labels: Sequence[str]  # of its calls
    is_lean: bool = False  # its arena must not be rounded up
    state_bytes: int = 0


class Plans:
    """A list that runs choose from. It never changes."""

    def __init__(self, described: Sequence[Plan], records: int, outputs: int, weights: int = 0) -> None:
        self.described, self.records, self.outputs, self.weights = described, records, outputs, weights
        self.state_bytes = max((plan.state_bytes for plan in described), default=0)
        self.owner: object = None  # whoever numbered them
        self.memory: object = None  # that the records point into


class Progress(NamedTuple):
    """How far a run has come, with all that chose its plans."""

    inputs: list[Type]
    after: int  # the number of the last plan that it has run, or 0
    needs: bytes  # the contents that its stages have needed


class Supplier(Protocol):
    """Wanted names the tensors that a run must give. It is empty for the model's outputs."""

    def plans(self, wanted: tuple[str, ...]) -> Plans: ...

    def supply(
        self, wanted: tuple[str, ...], had: Plans, run: Progress, run_options: object
    ) -> tuple[Plans | None, bool]:
        """Returns other plans, or None if the run must start again, and whether one was made for this very run."""

    def hear_of_heat(self, plans: Plans, run: Progress) -> None:
        """Hears of a run whose shapes have been much used."""


def _address_of(buffer: words[int]) -> int:
    return buffer.buffer_info()[0]


class _Workspace:
    """The memory of one run at a time."""

    def __init__(self, runs: ctypes.c_uint64) -> None:
        self._heat = words("q", [0]) * _HEAT_WORDS
        self.run = Run(pause_after=_PAUSE_NANOSECONDS, runs=addressof(runs), heat=_address_of(self._heat))
        self.address = ctypes.c_void_p(addressof(self.run))
        self.plans: Plans | None = None
        self.tensors = self._input_types = self._output_types = words("q")
        self.shapes: list[tuple[int, ...]] | None = None
        # The next run on the same shapes is likely to give the same.
        self.outputs: list[_Output] = []
        self._arena: Memory | None = None
        self.holds_state = False

    def bind(self, plans: Plans, inputs: int, pool: int) -> None:
        run, self.plans, self.shapes = self.run, None, None
        run.has_outputs, self.outputs = 0, []
        self.tensors = self.tensors[:inputs] + words("q", [0]) * (inputs + plans.outputs)
        self._output_types = words("q", [0]) * (plans.outputs * _TYPE_WORDS)
        run.plans, run.plan_count, run.weights, run.pool = plans.records, len(plans.described), plans.weights, pool
        run.tensors, run.output_types = _address_of(self.tensors), _address_of(self._output_types)
        self.plans = plans

    def reshape(self, codes: Sequence[int], shapes: list[tuple[int, ...]]) -> None:
        self.run.has_outputs, self.outputs, self.shapes = 0, [], None
        types: list[int] = []
        for code, shape in zip(codes, shapes, strict=True):
            types += code, len(shape), *shape
        self._input_types = words("q", types)
        self.run.input_types, self.shapes = _address_of(self._input_types), shapes

    def read_outputs(self, first_place: int) -> None:
        types, at = self._output_types[: self.run.output_words].tolist(), 0
        outputs: list[_Output] = []
        dtypes: dict[int, np.dtype[Any]] = {}
        while at < len(types):
            code, end = types[at], at + 2 + types[at + 1]
            if code not in dtypes:
                dtypes[code] = numpy_dtype(_DTYPES[code])
            outputs.append((first_place + len(outputs), tuple(types[at + 2 : end]), dtypes[code]))
            at = end
        self.outputs = outputs

    def allocate_outputs(self) -> list[Array]:
        outputs, tensors = [], self.tensors
        for place, shape, dtype in self.outputs:
            array = empty(shape, dtype)
            try:
                tensors[place] = addressof(view(array))  # type: ignore[arg-type, unused-ignore]
            except ValueError:  # bfloat16 has no buffer format
                tensors[place] = array.ctypes.data
            outputs.append(array)
        return outputs

    def provide_arena(self) -> None:
        run, old = self.run, self._arena
        if old is None or run.arena_bytes < run.wanted_bytes:
            # Shapes that grow a little at every run must not cost a new arena each. Untouched pages are free.
            is_lean = self.plans is not None and any(plan.is_lean for plan in self.plans.described)
            arena = Memory(run.wanted_bytes * 3 // 2 if old and not is_lean else run.wanted_bytes, not is_lean)
            if old:
                arena.bytes[: run.kept_bytes] = old.bytes[: run.kept_bytes]
            run.arena_bytes = -1
            self._arena, run.arena, run.arena_bytes = arena, arena.address, len(arena.bytes)


class Runner:
    """A pool of threads, and as many arenas as there have been runs at once."""

    def __init__(self, inputs: Sequence[Port], threads: int) -> None:
        self._ports, self._threads = inputs, threads
        self._codes = [CODES[port.dtype] for port in inputs]
        self._inputs = [
            (place, port.name, dtype, dtype.itemsize - 1)
            for place, port in enumerate(inputs)
            for dtype in [numpy_dtype(port.dtype)]
        ]
        self._start: Any = lambda run: NO_PLAN
        self._runs = ctypes.c_uint64()
        self._state_lock = allocate_lock()
        self._lasting = words("q", [0])  # the count of runs, and then the state
        self._pools: list[int] = []
        self._idle: list[_Workspace] = []

    def attach(self, runtime: Library, chooser: Any) -> None:
        """Until this is called there can be no plans."""
        self._functions, self._chooser, self._start = runtime.exports.functions.contents, chooser, chooser.start

    def _bind(self, workspace: _Workspace, plans: Plans) -> None:
        if not self._pools and any(plan.threads > 1 for plan in plans.described):
            pool = self._functions.create_pool(self._threads)
            weakref.finalize(self, self._functions.destroy_pool, pool).atexit = False
            self._pools.append(pool or 0)
        if plans.described:
            workspace.run.runtime = addressof(self._functions)
        workspace.bind(plans, len(self._inputs), self._pools[0] if self._pools else 0)

    def _hold_state(self, workspace: _Workspace, plans: Plans) -> None:
        """Runs of a model with state take turns."""
        if not workspace.holds_state:
            workspace.holds_state = self._state_lock.acquire()
        self._lasting.extend([0] * (1 + (plans.state_bytes + 7) // 8 - len(self._lasting)))
        workspace.run.runs = _address_of(self._lasting)

    def reset_state(self) -> None:
        with self._state_lock:
            self._lasting = words("q", [0])

    def run(
        self,
        supplier: Supplier,
        wanted: tuple[str, ...],
        feed: Mapping[str, Any],
        run_options: object,
        is_accepted: bool = False,
    ) -> list[Array] | None:
        """Returns the outputs, or None unless the inputs are dense, aligned arrays of the right element types.

        The smallest models take about ten microseconds, so every step here counts.
        """
        try:
            workspace = self._idle.pop()
        except IndexError:
            workspace = _Workspace(self._runs)
        try:
            plans = supplier.plans(wanted)
            if workspace.plans is not plans:
                self._bind(workspace, plans)
            if plans.state_bytes:
                self._hold_state(workspace, plans)
            tensors, shapes = workspace.tensors, []
            held = []  # the feed may change, or make its arrays on demand
            for place, name, dtype, low_bits in self._inputs:
                array = feed.get(name)
                if type(array) is not ndarray or array.dtype != dtype and not is_accepted:
                    return None
                try:
                    address = addressof(view(array))  # type: ignore[arg-type, unused-ignore]
                except (TypeError, ValueError):
                    if not array.flags.c_contiguous:
                        return None
                    address = array.ctypes.data
                if address & low_bits and array.size:
                    return None
                tensors[place] = address
                shapes.append(array.shape)
                held.append(array)
            if shapes != workspace.shapes:
                workspace.reshape(self._codes, shapes)
            outputs = workspace.allocate_outputs()
            if status := self._start(workspace.address):
                return self._finish(workspace, status, outputs, supplier, wanted, run_options)
            return outputs
        finally:
            if workspace.holds_state:
                workspace.holds_state = False
                self._state_lock.release()
            self._idle.append(workspace)

    def _finish(
        self,
        workspace: _Workspace,
        status: int,
        outputs: list[Array],
        supplier: Supplier,
        wanted: tuple[str, ...],
        run_options: object,
    ) -> list[Array]:
        run, plans, shapes = workspace.run, workspace.plans, workspace.shapes
        assert plans is not None and shapes is not None
        used, supplied_after = [plans], None  # the run points into all that it has used
        while status not in (0, _HOT):
            check_terminate(run_options)
            starts_again = False
            if status == NEEDS_MEMORY:
                workspace.provide_arena()
                if run.output_words and not run.has_outputs:
                    workspace.read_outputs(len(shapes))
                    outputs = workspace.allocate_outputs()
                    run.has_outputs = 1
            elif status == NO_PLAN:
                for port, shape in zip(self._ports, shapes, strict=True):
                    port.check(shape)
                progress = self._progress(workspace, shapes)
                if progress.after == supplied_after:
                    raise InvalidArgument(f"the sizes for inputs of shapes {shapes} are past all limits")
                others, is_for_run = supplier.supply(wanted, plans, progress, run_options)
                supplied_after = progress.after if is_for_run else None
                starts_again = others is None or not progress.after or others.owner is not plans.owner
                used.append(plans := others or supplier.plans(wanted))
                self._bind(workspace, plans)
                if plans.state_bytes:
                    self._hold_state(workspace, plans)
                workspace.reshape(self._codes, shapes)
            elif status != _PAUSED:
                plan = plans.described[(run.chosen - plans.records) // RECORD_BYTES]
                raise InvalidArgument(f"node {plan.labels[run.failed_call - plan.first_call]!r}: {_FAULTS[status]}")
            status = (self._start if starts_again else self._chooser.proceed)(workspace.address)
        if status == _HOT:
            supplier.hear_of_heat(plans, self._progress(workspace, shapes))
        return outputs

    def _progress(self, workspace: _Workspace, shapes: Sequence[tuple[int, ...]]) -> Progress:
        inputs = [Type(port.dtype, shape) for port, shape in zip(self._ports, shapes, strict=True)]
        if not workspace.run.done:
            return Progress(inputs, 0, b"")
        needs = ctypes.create_string_buffer(self._chooser.copy_needs(workspace.address, None))
        self._chooser.copy_needs(workspace.address, needs)
        terms = ctypes.c_int64.from_address(workspace.run.done).value
        return Progress(inputs, ctypes.c_int64.from_address(terms).value, needs.raw)
