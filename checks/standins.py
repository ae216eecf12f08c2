"""Small files under the names that the manual's commands use."""

import shutil
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper, parser
from PIL import Image

from caffecases import caffemodel

SIDE = 16
CLASSIFIER = f"""(float[1,3,{SIDE},{SIDE}] data) => (float[1,10] scores) {{
    c = Conv(data, filters)  r = Relu(c)  p = GlobalAveragePool(r)  f = Flatten(p)  scores = MatMul(f, classes) }}"""
MODELS = {
    "resnet18": (CLASSIFIER, {"filters": (16, 3, 3, 3), "classes": (16, 10)}),
    "model": (CLASSIFIER, {"filters": (16, 3, 3, 3), "classes": (16, 10)}),
    "bert": (
        "(int64[batch,sequence] ids) => (float[batch,sequence,8] y) { y = Gather(table, ids) }",
        {"table": (4, 8)},
    ),
    "vad": ("(float[batch,samples] input, int64 sr) => (float[batch,samples] y) { y = Relu(input) }", {}),
    "dense": ("(float[rows,32] x) => (float[rows,32] y) { y = MatMul(x, w) }", {"w": (32, 32)}),
}
SOURCE = "static int mix(int x) {{ return x * x + 3; }}\nint {name}(int x) {{ return mix(x) ^ mix(x + 1); }}\n"


def write_all(folder):
    random = np.random.default_rng(0)
    for name, (text, weights) in MODELS.items():
        model = parser.parse_model(f'<ir_version: 9, opset_import: ["" : 18]> {name} {text}')
        for weight, shape in weights.items():
            model.graph.initializer.append(numpy_helper.from_array(random.standard_normal(shape, np.float32), weight))
        onnx.save(model, folder / f"{name}.onnx")
    write_inputs(folder, random)
    write_case(folder)
    write_caffe_models(folder)
    write_project(folder)
    shutil.copy(Path(__file__).parent.parent / "examples/pipe/jobs.py", folder)


def write_inputs(folder, random):
    for name in ("pictures", "samples", "tensors"):
        (folder / name).mkdir()
    for name in ("cat.png", "cat_285.png", "samples/a.png", *(f"pictures/{number}.png" for number in range(8))):
        Image.fromarray(random.integers(0, 256, (SIDE, SIDE, 3), np.uint8)).save(folder / name)
    data = random.random((1, 3, SIDE, SIDE), np.float32)
    data.tofile(folder / "tensors" / "a.bin")
    np.savez(folder / "sample.npz", data=data)
    np.savez(folder / "tokens.npz", ids=np.ones((1, 64), np.int64))


def write_case(folder):
    data_set = folder / "cases" / "vad" / "test_data_set_0"
    data_set.mkdir(parents=True)
    shutil.copy(folder / "vad.onnx", data_set.parent / "model.onnx")
    tensors = {"input_0": np.float32([[-1, 2]]), "input_1": np.array(8000), "output_0": np.float32([[0, 2]])}
    for name, array in tensors.items():
        onnx.save_tensor(numpy_helper.from_array(array), data_set / f"{name}.pb")


def write_caffe_models(folder):
    layer = 'layer { name: "y" type: "ReLU" bottom: "data" top: "y" }'
    (folder / "deploy.prototxt").write_text(f'input: "data" input_shape {{ dim: [1, 3, {SIDE}, {SIDE}] }} {layer}')
    (folder / "net.caffemodel").write_bytes(caffemodel.encode({"y": []}, "v2"))
    (folder / "squeezenet").mkdir()
    operator = 'op { type: "Relu" input: "data" output: "y" }'
    (folder / "squeezenet" / "predict_net.pbtxt").write_text(f'{operator} external_input: "data" external_output: "y"')
    (folder / "squeezenet" / "init_net.pbtxt").write_text(
        'op { type: "ConstantFill" output: "unused" arg { name: "shape" ints: 1 } }'
    )


def write_project(folder):
    for name, file in {"app": "app.cc", "library": "library.cc", "plain": "plain.c"}.items():
        (folder / file).write_text(SOURCE.format(name=name))
    (folder / "Makefile").write_text("all:\n\t$(CXX) $(CXXFLAGS) -c app.cc\n\t$(CC) $(CFLAGS) -c plain.c\n")
    (folder / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.20)\nproject(app CXX)\nadd_library(app app.cc library.cc)\n"
    )
