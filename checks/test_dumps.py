"""Reads the trace, the DOT files, the tensors and the C with outside tools, for a model with hostile names."""

import json
import os
import subprocess
from xml.etree import ElementTree

import numpy as np
import onnx
import onnxruntime
import pytest

from hostile import NAMES, TENSORS, write_hostile_model

X = np.random.default_rng(1).standard_normal((4, 16), np.float32)


@pytest.fixture
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("x.npy", X)
    return write_hostile_model(tmp_path)


def output_of(*command):
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def events_of(path):
    with open(path) as file:
        return json.load(file)["traceEvents"]


@pytest.mark.parametrize("backend", ["cpu", "interpreter"])
def test_every_tensor_is_dumped_and_right(model, tmp_path, backend):
    output_of("nnc", "run", model, "-input", "x.npy", "-dump-tensors=tensors", "-backend", backend)
    index = json.loads((tmp_path / "tensors/index.json").read_text())
    files = {tensor["name"]: tensor["file"] for tensor in index["tensors"]}
    assert list(files) == [*TENSORS, "renamed", "y"]
    assert sorted(os.listdir("tensors")) == sorted([*files.values(), "index.json"])

    opened = onnx.load(model)
    opened.graph.output.extend(onnx.ValueInfoProto(name=name) for name in files if name != "y")
    expected = onnxruntime.InferenceSession(opened.SerializeToString()).run(list(files), {"x": X})
    for file, values in zip(files.values(), expected, strict=True):
        np.testing.assert_allclose(np.load(tmp_path / "tensors" / file), values, atol=1e-5)


def test_names_stay_text_in_the_trace_and_in_graphviz(model):
    output_of("nnc", "run", model, "-input", "x.npy", "-trace=trace.json", "-dump=ir")
    assert {
        node for event in events_of("trace.json") if event.get("cat") == "kernel" for node in event["args"]["nodes"]
    } == set(NAMES)
    drawn = ElementTree.fromstring(output_of("dot", "-Tsvg", "ir/plan1/00-import.dot"))
    assert {name.replace("\n", "�") for name in NAMES} <= {text.text for text in drawn.findall(".//{*}text")}


def test_the_trace_has_each_build_and_each_thread(tmp_path, monkeypatch, model):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    text = """<ir_version: 9, opset_import: ["" : 18]>
        m (float[1024,1024] x) => (float[1024,1024] y) { [product] y = MatMul(x, x) }"""
    onnx.save(onnx.parser.parse_model(text), "product.onnx")
    output_of("nnc", "bench", "product.onnx", "-threads=2", "-runs=5", "-time=1ms", "-trace=trace.json")
    events = events_of("trace.json")
    rows = {event["tid"]: event["args"]["name"] for event in events if event["name"] == "thread_name"}
    kernels = [event for event in events if event.get("cat") == "kernel"]
    threads = min(len(os.sched_getaffinity(0)), 2)
    assert {rows[event["tid"]] for event in kernels} == {f"kernels, thread {i}" for i in range(threads)}
    assert {event["args"]["kernel"] for event in kernels} <= {
        event["name"] for event in events if event.get("cat") == "cc"
    }


def test_only_g_puts_debugging_into_the_code(model, tmp_path):
    for folder, flags in {"plain": [], "debug": ["-g"]}.items():
        output_of("nnc", model, "-o", folder, *flags)
        (library,) = (tmp_path / folder).glob("*.so")
        contents = output_of("objdump", "--section-headers", "--syms", library)
        assert [mark in contents for mark in (".debug_info", "nnc_step", "node_a_b")] == [bool(flags)] * 3
        output_of("nnc", "run", folder, "-input", "x.npy", "-output", folder + ".npy")
    np.testing.assert_array_equal(np.load("plain.npy"), np.load("debug.npy"))
