"""A model with its feeds, stored in the layout of ONNX's backend tests."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray
from onnx import numpy_helper

Array = NDArray[Any]


@dataclass
class GraphCase:
    model: onnx.ModelProto
    runs: list[list[Array]]

    def write(self, folder: Path) -> None:
        """Stores the model, and each run's inputs with the outputs of ONNX Runtime's unoptimised kernels."""
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.intra_op_num_threads = 1
        options.log_severity_level = 3
        session = onnxruntime.InferenceSession(self.model.SerializeToString(), options)
        folder.mkdir(parents=True, exist_ok=True)
        onnx.save(self.model, folder / "model.onnx")
        for number, inputs in enumerate(self.runs):
            feeds = {port.name: x for port, x in zip(session.get_inputs(), inputs, strict=True)}
            data = folder / f"test_data_set_{number}"
            data.mkdir(exist_ok=True)
            for role, arrays in (("input", inputs), ("output", session.run(None, feeds))):
                for i, array in enumerate(arrays):
                    onnx.save_tensor(numpy_helper.from_array(np.asarray(array)), data / f"{role}_{i}.pb")


def parsed(text: str, *runs: list[Any], opset: int = 18) -> GraphCase:
    """Takes a graph and its functions in ONNX's text syntax. The functions are in the domain `local`."""
    header = f'<ir_version: 9, opset_import: ["": {opset}, "local": 1]>'
    text = text.replace("FUNCTION", f'<domain: "local", opset_import: ["": {opset}, "local": 1]>')
    return GraphCase(onnx.parser.parse_model(header + text), [[np.asarray(x) for x in run] for run in runs])


def normal(*shape: int) -> Array:
    return np.asarray(np.random.default_rng(shape).standard_normal(shape), np.float32)
