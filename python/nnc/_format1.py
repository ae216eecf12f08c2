"""Does the work of nnc_plans.c for a folder of format 1, whose library can run a table but not choose one."""

from __future__ import annotations

import binascii
import ctypes
from collections.abc import Sequence

from ._native import Library
from ._ports import CODES, Json
from ._runner import NEEDS_MEMORY, NO_PLAN, RECORD_BYTES, Run


def _words(types: Sequence[Json]) -> list[int]:
    return [word for typ in types for word in (CODES[typ["dtype"]], len(typ["shape"]), *typ["shape"])]


def _at(address: int) -> ctypes._Pointer[ctypes.c_int64]:
    return ctypes.cast(address, ctypes.POINTER(ctypes.c_int64))


class Chooser:
    """Each plan serves inputs of exactly one set of types, and perhaps of contents."""

    records = RECORD_BYTES  # they are only counted from here, never read

    def __init__(self, library: Library, plans: Sequence[Json], inputs: int) -> None:
        self._exports, self._inputs = library.exports, inputs
        self._execute = library.exports.functions.contents.execute
        self._kernels = ctypes.addressof(library.exports.kernels.contents)
        self._plans = [(plan, _words(plan["inputs"]), _words(plan["outputs"])) for plan in plans]

    def start(self, address: ctypes.c_void_p) -> int:
        run = Run.from_address(address.value or 0)
        given, tensors = _at(run.input_types), _at(run.tensors)
        for index, (plan, inputs, outputs) in enumerate(self._plans):
            # Each rank is compared before its extents, so this never reads past the run's types.
            if all(given[at] == word for at, word in enumerate(inputs)) and all(
                ctypes.string_at(tensors[value["input"]], len(contents)) == contents
                for value in plan.get("values", ())
                for contents in [binascii.a2b_base64(value["data"])]
            ):
                run.chosen, run.wanted_bytes = self.records + index * RECORD_BYTES, plan["arena_bytes"]
                return self._run(run, index, plan, outputs)
        return NO_PLAN

    proceed = start

    def _run(self, run: Run, index: int, plan: Json, outputs: list[int]) -> int:
        types, run.output_words = _at(run.output_types), len(outputs)
        if types[: len(outputs)] != outputs:
            run.has_outputs = 0
            for at, word in enumerate(outputs):
                types[at] = word
        if not run.has_outputs or run.arena_bytes < run.wanted_bytes:
            return NEEDS_MEMORY
        tensors = _at(run.tensors)[: self._inputs + len(plan["outputs"])]
        addresses = [run.arena, *tensors, *(run.weights + offset for offset in plan["segments"])]
        slots = (ctypes.c_int64 * len(addresses))(*addresses)
        run.table, run.kernels, run.slots = self._exports.tables[index], self._kernels, ctypes.addressof(slots)
        status: int = self._execute(ctypes.addressof(run))
        return status
