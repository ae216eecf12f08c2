"""Drives GDB on models with odd names, and checks the values that it prints."""

import json
import os
import re
import subprocess

import numpy as np
import onnx
import pytest
from onnx import numpy_helper, parser

import testenv
from hostile import NAMES, write_hostile_model

ODD_NAME = '/act */ "é"\n</script>'
X = np.arange(2 * 4 * 5, dtype=np.float32).reshape(1, 2, 4, 5)
WEIGHT = np.random.default_rng(0).integers(1, 5, (8, 2, 1, 1)).astype(np.float32)
HIDDEN = np.einsum("oi,nihw->nohw", WEIGHT[:, :, 0, 0], X)


@pytest.fixture
def model(tmp_path):
    made = parser.parse_model("""<ir_version: 9, opset_import: ["" : 18]>
        m (float[1,2,4,5] x) => (float[1,8,2,2] y) {
            [conv] c = Conv(x, w)
            hidden = Relu(c)
            [pool] y = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(hidden)
        }""")
    made.graph.node[1].name = ODD_NAME
    made.graph.initializer.append(numpy_helper.from_array(WEIGHT, "w"))
    onnx.save(made, tmp_path / "my model.onnx")
    np.save(tmp_path / "x.npy", X)
    return tmp_path / "my model.onnx"


def batch(*commands):
    return ["-batch", *(word for command in commands for word in ("-ex", command))]


def output_of(*command):
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)
    return done.stdout + done.stderr


def printed(output):
    return re.findall(r"^\$\d+ = (.*)$", output, re.MULTILINE)


@pytest.mark.parametrize("compiler", testenv.sample(1, ["gcc", "clang-19"]))
def test_stops_in_a_fused_node_and_prints_its_tensors(model, compiler):
    commands = batch(
        "print t_x(0,1,2,3)",
        "print type_of_t_hidden",
        "next",
        "print t_hidden(0,6,2,3)",
        "print (*t_x)[0][1][3]",
        "backtrace",
    )
    output = output_of(
        os.environ["NNC"],
        "debug",
        model,
        "-cc",
        compiler,
        "-input",
        model.with_name("x.npy"),
        "-break",
        ODD_NAME,
        "--",
        *commands,
    )
    assert printed(output) == ["33", '"float32[1,8,4,5]"', f"{HIDDEN[0, 6, 2, 3]:g}", "{8, 28}"], output
    assert re.search(r"#0 .*node_act_u00e9_script .*\n#1 .*nnc_step ", output), output


@pytest.mark.parametrize("node", testenv.sample(2, NAMES))
def test_each_hostile_name_stops_in_its_own_kernel(tmp_path, node):
    output = output_of(
        os.environ["NNC"],
        "debug",
        write_hostile_model(tmp_path),
        "-break",
        node,
        "--",
        *batch("frame function nnc_step"),
    )
    assert re.search(r"^\d\t.* // \[.*" + re.escape(json.dumps(node, ensure_ascii=False)), output, re.MULTILINE), output


def test_an_unknown_node_is_named(model):
    assert 'no kernel computes a node named "poool"; did you mean "pool"?' in output_of(
        os.environ["NNC"], "debug", model, "-break", "poool"
    )
