"""Caffe and Caffe2 models, against OpenCV's importer and the frameworks themselves."""

import os
import subprocess
from pathlib import Path

import cv2
import numpy as np
import pytest

import nnc
import suite
import testenv
from caffecases import caffe2_nets, caffe_nets

SCRIPTS = Path(__file__).parent / "caffecases"

# The importer is the same for both backends. These nets also make graphs of kinds that ONNX models seldom do.
COMPILED = {"recurrent"} | testenv.pick(set(), {"few_detections", "pooling_edges", "legacy_pooling", "int8"})


def run_script(variable, script, *arguments):
    if variable not in os.environ:
        pytest.skip(f"{variable} does not name a Python with that framework; .ci/install makes one")
    subprocess.run(
        [os.environ[variable], SCRIPTS / script, *arguments], check=True, env=os.environ | {"GLOG_minloglevel": "2"}
    )


@pytest.fixture(scope="module")
def caffe_folders(tmp_path_factory):
    root = tmp_path_factory.mktemp("caffe")
    names = [name for name, net in caffe_nets.NETS.items() if "caffe" in net.judges]
    for name in names:
        caffe_nets.NETS[name].write(root / name)
    run_script("NNC_CAFFE_PYTHON", "run_caffe.py", *(root / name for name in names))
    return root


@pytest.fixture(scope="module")
def caffe2_folders(tmp_path_factory):
    root = tmp_path_factory.mktemp("caffe2")
    run_script("NNC_CAFFE2_PYTHON", "run_caffe2.py", root)
    return root


def run(program, folder, model):
    backend = "cpu" if folder.name in COMPILED else "interpreter"
    output = folder / "ours.npz"
    subprocess.run(
        [program, "run", folder / model, "-input", folder / "inputs.npz", "-output", output, "-backend", backend],
        check=True,
    )
    return dict(np.load(output))


def opencv(prototxt, caffemodel, feed):
    """Returns the unread outputs, in the order of their layers."""
    net = cv2.dnn.readNetFromCaffe(str(prototxt), str(caffemodel))
    for name, x in feed.items():
        net.setInput(x, name)
    names = net.getUnconnectedOutLayersNames()
    layers = zip(names, net.forwardAndRetrieve(names), strict=True)
    return [
        y for name, outputs in layers for y in outputs[: 1 if net.getLayer(name).type == "Pooling" else None]
    ]  # it adds a mask


def assert_same(got, want, atol=1e-4):
    assert sorted(got) == sorted(want)
    for name, y in want.items():
        np.testing.assert_allclose(got[name], y, rtol=1e-4, atol=atol, err_msg=name, strict=True)


@pytest.mark.parametrize("name", [name for name, net in caffe_nets.NETS.items() if "caffe" in net.judges])
def test_layers_match_caffe(program, caffe_folders, name):
    folder = caffe_folders / name
    assert_same(run(program, folder, "net.prototxt"), np.load(folder / "outputs.npz"))


@pytest.mark.parametrize("name", [name for name, net in caffe_nets.NETS.items() if "opencv" in net.judges])
def test_layers_match_opencv(program, tmp_path, name):
    net, folder = caffe_nets.NETS[name], tmp_path / name
    net.write(folder)
    got = run(program, folder, "net.prototxt")
    assert_same(
        got, dict(zip(got, opencv(folder / "judged.prototxt", folder / "judged.caffemodel", net.feed), strict=True))
    )


@pytest.mark.parametrize("name", caffe2_nets.NETS)
def test_operators_match_caffe2(program, caffe2_folders, name):
    folder = caffe2_folders / name
    got, want = run(program, folder, "."), dict(np.load(folder / "outputs.npz"))
    if name != "int8":
        return assert_same(got, want)
    # Caffe2 rounds in fixed point, so a result that lies halfway between two codes may get the other.
    for op, (key, y) in zip(caffe2_nets.NETS[name], want.items(), strict=True):
        steps = np.round(np.abs(got[key] - y) / op.operands[0].arguments["Y_scale"])
        assert got[key].shape == y.shape and steps.max() <= 1 and steps.mean() < 0.02, key


def test_caffe2_text_form_and_python(caffe2_folders):
    folder = caffe2_folders / "products"
    feed, want = dict(np.load(folder / "inputs.npz")), np.load(folder / "outputs.npz")
    for session in (
        nnc.InferenceSession(folder),
        nnc.InferenceSession(folder / "predict_net.pbtxt", weights=folder / "init_net.pbtxt"),
    ):
        assert_same(
            dict(zip((port.name for port in session.get_outputs()), session.run(None, feed), strict=True)), want
        )


MTCNN = [("det1", [(1, 3, 12, 12), (2, 3, 57, 80)]), ("det2", [(1, 3, 24, 24), (5, 3, 24, 24)])]


@pytest.mark.parametrize(("name", "shapes"), testenv.sample(1, MTCNN))
def test_mtcnn_matches_opencv(name, shapes):
    prototxt, caffemodel = (
        suite.THIRD_PARTY / f"caffe/mtcnn_{name}.{extension}" for extension in ("prototxt", "caffemodel")
    )
    session = nnc.InferenceSession(testenv.present(prototxt), weights=caffemodel)
    assert session.get_inputs()[0].shape == list(shapes[0])
    for shape in shapes:
        feed = {"data": np.random.default_rng(0).uniform(-1, 1, shape).astype(np.float32)}
        for got, want in zip(session.run(None, feed), opencv(prototxt, caffemodel, feed), strict=True):
            np.testing.assert_allclose(got, want, atol=1e-5, strict=True)
