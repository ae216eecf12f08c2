"""A model's inputs and outputs, and turning what callers pass into what compiled code reads."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ._errors import InvalidArgument

Array = np.ndarray[Any, np.dtype[Any]]
Json = dict[str, Any]

# The element types' numbers in ONNX, by which compiled code knows them.
CODES = {
    **{"float32": 1, "uint8": 2, "int8": 3, "uint16": 4, "int16": 5, "int32": 6, "int64": 7, "bool": 9},
    **{"float16": 10, "float64": 11, "uint32": 12, "uint64": 13, "bfloat16": 16},
}
_ONNX_NAMES = {"float32": "float", "float64": "double"}


class NodeArg(NamedTuple):
    """An input or output, as onnxruntime describes one. An open extent is its name, or None."""

    name: str
    type: str
    shape: list[int | str | None]


class Type(NamedTuple):
    """An element type, under nnc's name for it, and a shape."""

    dtype: str
    shape: tuple[int, ...]

    def __str__(self) -> str:
        return f"{self.dtype}[{','.join(map(str, self.shape))}]"


def onnx_type(dtype: str) -> str:
    return f"tensor({_ONNX_NAMES.get(dtype, dtype)})"


def types_of(stored: Sequence[Json]) -> tuple[Type, ...]:
    return tuple(Type(typ["dtype"], tuple(typ["shape"])) for typ in stored)


def numpy_dtype(name: str) -> np.dtype[Any]:
    """NumPy knows bfloat16 once ml_dtypes has been imported. Until then its bits are held in uint16."""
    try:
        return np.dtype(name)
    except TypeError:
        return np.dtype(np.uint16)


def hint(name: object, candidates: Sequence[str]) -> str:
    import difflib  # only a failure pays for it

    return "".join(f"; did you mean {near!r}?" for near in difflib.get_close_matches(str(name), candidates, 1))


class Port:
    """An input or output as the model declares it."""

    def __init__(self, stored: Json) -> None:
        self.name: str = stored["name"]
        self.dtype: str = stored.get("dtype", "undefined")
        self.any_rank: bool = stored.get("any_rank", False)
        self.resizable: bool = stored.get("resizable", False)  # the extents are only defaults
        self.dims: list[int | str | None] = [
            dim["extent"] if dim["extent"] >= 0 else dim.get("name") for dim in stored.get("dims", ())
        ]
        self.words: list[str] = stored.get("words", [])  # a port of strings holds their places in this
        self._class_type = "int64" if stored.get("classes_are_numbers") else "string"
        self.classes: list[int | str] = [  # a port of maps holds a column for each
            int(name) if self._class_type == "int64" else name for name in stored.get("classes", ())
        ]

    def describe(self) -> NodeArg:
        if self.classes:
            return NodeArg(self.name, f"seq(map({self._class_type},tensor(float)))", [])
        return NodeArg(self.name, onnx_type("string" if self.words else self.dtype), list(self.dims))

    def only_type(self) -> Type | None:
        """Returns the port's type, unless it takes more than one."""
        shape = tuple(dim for dim in self.dims if isinstance(dim, int))
        return None if self.any_rank or self.resizable or len(shape) < len(self.dims) else Type(self.dtype, shape)

    def accept(self, value: object) -> Array:
        """Returns the value as a dense, aligned array of the port's element type.

        One that is so already is not copied.
        """
        try:
            array = np.asarray(value)
        except (TypeError, ValueError) as error:
            raise InvalidArgument(f"input {self.name!r} is not an array: {error}") from error
        wanted = numpy_dtype(self.dtype)
        if array.dtype != wanted:
            array = self._convert(array, wanted, had_type=hasattr(value, "dtype"))
        self.check(array.shape)
        return array if array.flags.c_contiguous and array.flags.aligned else array.copy(order="C")

    def check(self, shape: tuple[int, ...]) -> None:
        if not self.any_rank and (
            len(shape) != len(self.dims)
            or not self.resizable
            and any(isinstance(dim, int) and dim != extent for dim, extent in zip(self.dims, shape, strict=True))
        ):
            declared = ",".join("?" if dim is None else str(dim) for dim in self.dims)
            raise InvalidArgument(
                f"input {self.name!r} is {Type(self.dtype, shape)}, but the model takes {self.dtype}[{declared}]"
            )

    def _convert(self, array: Array, wanted: np.dtype[Any], had_type: bool) -> Array:
        if array.dtype.name == wanted.name:
            return array.astype(wanted)  # from the other byte order
        problem = f"input {self.name!r} is {array.dtype}, but the model takes {self.dtype}"
        if wanted.name != self.dtype:
            raise InvalidArgument(f"{problem}: import ml_dtypes, or pass the bits as uint16")
        if array.dtype.kind not in "biuf":
            raise InvalidArgument(problem)
        with np.errstate(all="ignore"):
            converted = array.astype(wanted)
            if array.dtype.kind == "f" and wanted.kind not in "biu":
                kept = np.array_equal(np.isfinite(converted), np.isfinite(array))
            else:
                kept = np.array_equal(converted.astype(array.dtype), array) and np.array_equal(converted < 0, array < 0)
        if not kept:
            raise InvalidArgument(f"{problem}, which cannot hold its values")
        if had_type:
            warnings.warn(f"{problem}: converting it", stacklevel=7)
        return converted
