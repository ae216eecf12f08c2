"""Writes ONNX's backend tests of single operators into a folder, in the layout that its releases used to ship."""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.backend.test.case.node import collect_testcases


def write_tensors(folder: Path, role: str, values: list[Any]) -> None:
    """Leaves out sequences and optional values, since nnc refuses a model that has them as ports."""
    for number, value in enumerate(values):
        if isinstance(value, (np.ndarray, np.generic)):
            value = numpy_helper.from_array(np.asarray(value))
        if isinstance(value, onnx.TensorProto):
            (folder / f"{role}_{number}.pb").write_bytes(value.SerializeToString())


def main(root: Path) -> None:
    for case in collect_testcases():
        for number, (inputs, outputs) in enumerate(case.data_sets or ()):
            folder = root / case.name / f"test_data_set_{number}"
            folder.mkdir(parents=True)
            write_tensors(folder, "input", list(inputs))
            write_tensors(folder, "output", list(outputs))
        assert case.model is not None
        onnx.save(case.model, root / case.name / "model.onnx")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
