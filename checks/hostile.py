"""A model whose names would break out of any text that took them as they are."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

# The last two are spelt alike in C, and are in different kernels.
NAMES = ["</script><img src=x onerror=alert(1)><!--", 'it\'s "é名" $(exit) @data', "*/\n#error \\", "../a/b", "../a.b"]
TENSORS = [name + ":0" for name in NAMES]
WEIGHT = np.random.default_rng(0).standard_normal((16, 16), np.float32)


def write_hostile_model(folder):
    operators, reads = ["MatMul", "Relu", "Neg", "MatMul", "Softmax"], ["x", *TENSORS]
    nodes = [
        helper.make_node(op, [read, "w"] if op == "MatMul" else [read], [tensor], name)
        for op, read, tensor, name in zip(operators, reads, TENSORS, NAMES, strict=False)
    ]
    nodes.append(helper.make_node("Identity", [TENSORS[-1]], ["renamed"]))
    nodes.append(helper.make_node("Identity", ["renamed"], ["y"]))
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [4, 16]) for name in "xy")
    graph = helper.make_graph(nodes, NAMES[0], [x], [y], [numpy_helper.from_array(WEIGHT, "w")])
    path = folder / "<img src=x> é.onnx"
    onnx.save(helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 18)]), path)
    return path
