"""OrtValue and IOBinding, as onnxruntime has them for the CPU."""

from __future__ import annotations

import ctypes
import math
from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from ._errors import Error, InvalidArgument
from ._ports import CODES, Array, numpy_dtype, onnx_type


def _check_device(device_type: str) -> None:
    if device_type != "cpu":
        raise InvalidArgument(f"nnc runs on the CPU, so it has no memory on {device_type!r}")


def _dtype_of(element_type: Any) -> np.dtype[Any]:
    """Takes NumPy's type, or ONNX's number for one."""
    if not isinstance(element_type, int):
        dtype: np.dtype[Any] = np.dtype(element_type)
        return dtype
    for name, code in CODES.items():
        if code == element_type:
            return numpy_dtype(name)
    raise InvalidArgument(f"element type number {element_type} is not supported")


class OrtValue:
    """An array. It shares the memory of the one that it was made from."""

    def __init__(self, array: Array) -> None:
        self._array = array

    @classmethod
    def ortvalue_from_numpy(cls, numpy_obj: Array, device_type: str = "cpu", device_id: int = 0) -> OrtValue:
        _check_device(device_type)
        return cls(np.asarray(numpy_obj, order="C"))

    @classmethod
    def ortvalue_from_shape_and_type(
        cls, shape: Sequence[int], element_type: Any, device_type: str = "cpu", device_id: int = 0
    ) -> OrtValue:
        _check_device(device_type)
        return cls(np.zeros(shape, _dtype_of(element_type)))

    @classmethod
    def from_dlpack(cls, data: Any) -> OrtValue:
        return cls.ortvalue_from_numpy(np.from_dlpack(data))

    def __dlpack__(self, **options: Any) -> Any:
        return self._array.__dlpack__(**options)

    def __dlpack_device__(self) -> Any:
        return self._array.__dlpack_device__()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self._array, dtype) if copy else np.asarray(self._array, dtype)

    def numpy(self) -> Array:
        return self._array

    def update_inplace(self, data: Array | OrtValue) -> None:
        given = np.asarray(data)
        if (given.dtype, given.size) != (self._array.dtype, self._array.size):
            raise InvalidArgument(f"cannot update {self._described()} from {OrtValue(given)._described()}")
        self._array[...] = given.reshape(self._array.shape)

    def _described(self) -> str:
        return f"{self._array.dtype}{self.shape()}"

    def data_ptr(self) -> int:
        return int(self._array.ctypes.data)

    def device_name(self) -> str:
        return "cpu"

    def shape(self) -> list[int]:
        return list(self._array.shape)

    def data_type(self) -> str:
        return onnx_type(self._array.dtype.name)

    def element_type(self) -> int:
        return CODES[self._array.dtype.name]

    def tensor_size_in_bytes(self) -> int:
        return self._array.nbytes

    def has_value(self) -> bool:
        return True

    def is_tensor(self) -> bool:
        return True

    def is_sparse_tensor(self) -> bool:
        return False

    def is_tensor_sequence(self) -> bool:
        return False


def _value_at(address: int, element_type: Any, shape: Sequence[int]) -> OrtValue:
    dtype = _dtype_of(element_type)
    size = math.prod(shape) * dtype.itemsize
    if size and not address:
        raise InvalidArgument("buffer_ptr is null")
    memory = memoryview((ctypes.c_char * size).from_address(address) if size else bytearray())
    return OrtValue(np.frombuffer(memory, dtype).reshape(shape))


class _Session(Protocol):
    def run(self, output_names: Sequence[str] | None, input_feed: Any, run_options: object = None) -> list[Any]: ...


class IOBinding:
    """Inputs and outputs that stay bound from run to run. An output is copied into memory that is bound to it."""

    def __init__(self, session: _Session) -> None:
        self._session = session
        self._inputs: dict[str, Array] = {}
        self._targets: dict[str, OrtValue | None] = {}
        self._results: dict[str, OrtValue] = {}

    def bind_cpu_input(self, name: str, arr_on_cpu: Array) -> None:
        self._inputs[name] = arr_on_cpu

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self._inputs[name] = ortvalue.numpy()

    def bind_input(
        self, name: str, device_type: str, device_id: int, element_type: Any, shape: Sequence[int], buffer_ptr: int
    ) -> None:
        _check_device(device_type)
        self.bind_ortvalue_input(name, _value_at(buffer_ptr, element_type, shape))

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        self._targets[name] = self._results[name] = ortvalue

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: Any = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        _check_device(device_type)
        if buffer_ptr is None:
            self._targets[name] = None
        elif element_type is None or shape is None:
            raise InvalidArgument(f"output {name!r} has a buffer_ptr, so it needs an element_type and a shape")
        else:
            self.bind_ortvalue_output(name, _value_at(buffer_ptr, element_type, shape))

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        self._targets.clear()
        self._results.clear()

    def synchronize_inputs(self) -> None:
        """Nothing is ever pending."""

    def synchronize_outputs(self) -> None:
        """Nothing is ever pending."""

    def get_outputs(self) -> list[OrtValue]:
        if missing := [name for name in self._targets if name not in self._results]:
            raise Error(f"no run has made the outputs {missing} yet")
        return [self._results[name] for name in self._targets]

    def copy_outputs_to_cpu(self) -> list[Array]:
        return [value.numpy().copy() for value in self.get_outputs()]

    def _run(self, run_options: object) -> None:
        if not self._targets:
            raise InvalidArgument("no output is bound")
        results = self._session.run(list(self._targets), self._inputs, run_options)
        for (name, target), result in zip(self._targets.items(), map(OrtValue, results), strict=True):
            if target is None:
                self._results[name] = result
            elif (target.data_type(), target.shape()) == (result.data_type(), result.shape()):
                target.update_inplace(result.numpy())
            else:
                raise InvalidArgument(f"output {name!r} is {result._described()}, and the memory bound to it is not")
