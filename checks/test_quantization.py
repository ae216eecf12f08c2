"""Int8 and 16-bit weights through the command line and Python, against ONNX Runtime."""

import json
import subprocess

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnxruntime import quantization
from PIL import Image

import engines
import nnc
import suite
import testenv
from test_real_models import IMAGES, reference
from testenv import present

PRECISIONS = ["float", "fp16", "bfloat16", "int8"]


def pictures(folder, mode):
    paths = sorted(present(IMAGES / folder).glob("*.png"))
    levels = [np.asarray(Image.open(path).convert(mode), np.float32) / 255 for path in paths]
    if mode == "L":
        return paths, [x[None, None] for x in levels]
    normalised = [(x - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225] for x in levels]
    return paths, [x.transpose(2, 0, 1)[None].astype(np.float32) for x in normalised]


def options_for(precision, profile):
    half = {"convert_to_fp16": True, "fp16_format": precision}
    return {"float": {}, "int8": {"load_profile": profile}}.get(precision, half)


@pytest.fixture(scope="module")
def resnet18(tmp_path_factory, program):
    path, profile = present(suite.MODELS["resnet18"].path()), tmp_path_factory.mktemp("resnet18") / "profile.yaml"
    samples = f"-samples={present(IMAGES / 'imagenet')}"
    subprocess.run([program, path, samples, "-image-mode=imagenet", f"-dump-profile={profile}"], check=True)
    return path, profile


@pytest.mark.parametrize("precision", testenv.cases(["fp16", "int8"], quick=["int8"]))
def test_resnet18_sees_the_animals(resnet18, precision, program):
    path, profile = resnet18
    options = options_for(precision, profile)
    session = nnc.InferenceSession(path, **options)
    flags = [f"-{name.replace('_', '-')}={value}" for name, value in options.items()]
    for picture, x in zip(*pictures("imagenet", "RGB"), strict=True):
        want = reference(path, {"input": x})[0].argmax()
        assert session.run(None, {"input": x})[0].argmax() == want
        printed = subprocess.check_output(
            [program, "run", path, "-json", f"-input={picture}", "-image-mode=imagenet", *flags]
        )
        assert json.loads(printed)["outputs"][0]["largest"][0]["index"] == want


@pytest.mark.exhaustive
def test_weights_are_halved(resnet18, program):
    path, _ = resnet18
    weights = json.loads(subprocess.check_output([program, path, "-json", "-convert-to-fp16"]))["plans"][0][
        "weight_bytes"
    ]
    assert 0.49 < weights / path.stat().st_size < 0.53


@pytest.mark.exhaustive
def test_a_float16_model_keeps_its_size(program):
    path = present(suite.MODELS["squeezenet_fp16"].path())
    assert (
        json.loads(subprocess.check_output([program, path, "-json"]))["plans"][0]["weight_bytes"]
        < 1.1 * path.stat().st_size
    )


@pytest.mark.parametrize("precision", PRECISIONS)
def test_mnist_reads_digits(precision, tmp_path):
    path, (_, digits) = present(suite.MODELS["mnist_cntk"].path()), pictures("mnist", "L")
    nnc.profile(path, ({"Input3": x} for x in digits), tmp_path / "profile.yaml")
    session = nnc.InferenceSession(path, **options_for(precision, tmp_path / "profile.yaml"))
    assert [session.run(None, {"Input3": x})[0].argmax() for x in digits] == list(range(10))


class Reader(quantization.CalibrationDataReader):
    def __init__(self, feeds):
        self.feeds = iter(feeds)

    def get_next(self):
        return next(self.feeds, None)


@pytest.mark.exhaustive
def test_resnet18_loses_less_than_in_onnxruntime(resnet18, tmp_path):
    """ONNX Runtime runs its int8 model unoptimised, where no product saturates. The test pictures are mirrored."""
    path, profile = resnet18
    feeds = [{"input": x} for x in pictures("imagenet", "RGB")[1]]
    quantization.quantize_static(path, tmp_path / "int8.onnx", Reader(feeds), per_channel=True)
    feed = {"input": feeds[0]["input"]}
    runs = [engines.onnxruntime(model, feed, 1, optimize=False) for model in (path, tmp_path / "int8.onnx")]
    runs.append(engines.nnc(path, feed, 0, load_profile=profile))
    results = []
    for sample in feeds:
        feed["input"] = sample["input"][..., ::-1].copy()
        results.append([run()[0] for run in runs])
    want, theirs, ours = np.swapaxes(results, 0, 1)
    assert 0 < np.linalg.norm(ours - want) <= np.linalg.norm(theirs - want)


def encoder(seed=0):
    """Embeddings, a product with weights and one without, for any batch and length."""
    rng = np.random.default_rng(seed)
    weights = {"table": rng.standard_normal((2048, 32)), "w": rng.standard_normal((32, 24))}
    nodes = [
        helper.make_node("Gather", ["table", "file"], ["embedded"], "embed"),
        helper.make_node("MatMul", ["embedded", "w"], ["projected"], "project"),
        helper.make_node("Transpose", ["projected"], ["turned"], perm=[0, 2, 1]),
        helper.make_node("MatMul", ["turned", "projected"], ["y"], "gram"),
    ]
    graph = helper.make_graph(
        nodes,
        "encoder",
        [helper.make_tensor_value_info("file", TensorProto.INT64, ["batch", "length"])],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, ["batch", 24, 24])],
        [numpy_helper.from_array(w.astype(np.float32), name) for name, w in weights.items()],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8).SerializeToString()


def tokens(*shape):
    return {"file": np.random.default_rng(shape).integers(0, 2048, shape)}


def test_a_profile_serves_other_shapes_and_policies(tmp_path):
    model, profile = encoder(), tmp_path / "profile.yaml"
    nnc.profile(model, Reader([tokens(1, 200), tokens(2, 90)]), profile)
    names = [line.split()[-1].strip('"') for line in profile.read_text().splitlines() if "NodeOutputName" in line]
    assert names == ["embedded", "y"] and set(names) <= {
        node.output[0] for node in onnx.load_from_string(model).graph.node
    }
    for advisor in ("default", "release"):
        session = nnc.InferenceSession(model, load_profile=profile, advisor=advisor)
        for feed in (tokens(4, 17), tokens(1, 33)):
            [got], [want] = session.run(None, feed), onnxruntime.InferenceSession(model).run(None, feed)
            assert 1e-4 < np.linalg.norm(got - want) / np.linalg.norm(want) < 0.03
        layers = {layer["node"]: layer.get("why_float") for layer in session.quantization["layers"]}
        assert layers == {"embed": None, "project": None, "gram": "it multiplies two computed tensors"}

    with pytest.raises(nnc.Error, match='of another model: weight "table" has other values'):
        nnc.InferenceSession(encoder(seed=1), load_profile=profile)
    with pytest.raises(nnc.Error, match='node "gram" stays in float'):
        nnc.InferenceSession(model, load_profile=profile, assert_all_nodes_quantized=True).run(None, tokens(1, 2))
    with pytest.raises(nnc.InvalidArgument, match="symmetric"):
        nnc.InferenceSession(model, load_profile=profile, quantization_schema="symetric")


def test_bad_samples_are_named(tmp_path):
    for samples, message in [
        ([], "no samples"),
        (tokens(1, 2), "list of feeds"),
        ([tokens(1, 2), {"file": [[9999]]}], "sample-00000002"),
    ]:
        with pytest.raises(nnc.Error, match=message):
            nnc.profile(encoder(), samples, tmp_path / "profile.yaml")
    assert not list(tmp_path.iterdir())
