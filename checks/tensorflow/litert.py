"""Holds nnc's TensorFlow Lite models to LiteRT's reference kernels."""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
from ai_edge_litert.interpreter import Interpreter, OpResolverType

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "python"))

import nnc

Array = npt.NDArray[Any]


def reference(path: Path) -> Any:
    interpreter = Interpreter(str(path), experimental_op_resolver_type=OpResolverType.BUILTIN_REF)
    interpreter.allocate_tensors()
    return interpreter


def invoke(interpreter: Any, feed: dict[str, Array]) -> list[Array]:
    for port in interpreter.get_input_details():
        interpreter.set_tensor(port["index"], feed[port["name"]])
    interpreter.invoke()
    return [interpreter.get_tensor(port["index"]) for port in interpreter.get_output_details()]


def draw(interpreter: Any, seed: int) -> dict[str, Array]:
    """Codes take their whole range, floats lie from -1 to 1, and other integers are 0, 1 or 2."""
    random, feed = np.random.default_rng(seed), {}
    for port in interpreter.get_input_details():
        dtype, shape = port["dtype"], port["shape"]
        if port["quantization"][0]:
            feed[port["name"]] = random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)
        else:
            drawn = (
                random.uniform(-1, 1, shape) if np.issubdtype(dtype, np.floating) else random.integers(3, size=shape)
            )
            feed[port["name"]] = np.asarray(drawn, dtype)
    return feed


def assert_near(got: list[Array], want: list[Array], codes: int = 0, tolerance: float = 1e-4) -> None:
    """Integers may differ by so many codes, and floats by a share of the largest."""
    assert [(y.dtype, y.shape) for y in got] == [(y.dtype, y.shape) for y in want]
    for place, (y, expected) in enumerate(zip(got, want, strict=True)):
        most = tolerance * np.abs(expected).max(initial=0) if expected.dtype.kind == "f" else codes
        np.testing.assert_allclose(y.astype(float), expected.astype(float), 0, most, err_msg=f"output {place}")


def assert_matches(path: Path, codes: int = 0, tolerance: float = 1e-4, runs: int = 3) -> None:
    """Several runs follow one another, so that any state is compared too."""
    interpreter, session = reference(path), nnc.InferenceSession(path, threads=1)
    for ports, details in (
        (session.get_inputs(), interpreter.get_input_details()),
        (session.get_outputs(), interpreter.get_output_details()),
    ):
        assert [port.name for port in ports] == [port["name"] for port in details]
    for seed in range(runs):
        feed = draw(interpreter, seed)
        assert_near(session.run(None, feed), invoke(interpreter, feed), codes, tolerance)
