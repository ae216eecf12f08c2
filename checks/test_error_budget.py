"""-max-error, from the command line and from Python."""

import json
import subprocess

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import numpy_helper, parser
from playwright.sync_api import expect

import nnc
import precision
import testenv
from test_reports import browser, page  # noqa: F401

WIDTH = 256
NETWORK = """<ir_version: 9, opset_import: ["" : 18]> net (float[n,256] x) => (float[n,256] y) {
  a = MatMul (x, w1)
  r = Relu (a)
  b = MatMul (r, w2)
  t = Tanh (b)
  y = MatMul (t, w3)
}"""
FORMS = ["float32", "float16-weights", "int8-weights", "int4-weights", "int8", "int8-dynamic"]


def feeds(seed, count):
    return [{"x": x} for x in np.random.default_rng(seed).standard_normal((count, 1, WIDTH), np.float32)]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path, random, model = tmp_path_factory.mktemp("budget"), np.random.default_rng(0), parser.parse_model(NETWORK)
    for name in ("w1", "w2", "w3"):
        weights = random.standard_normal((WIDTH, WIDTH), np.float32) / np.float32(WIDTH**0.5)
        model.graph.initializer.append(numpy_helper.from_array(weights, name))
    onnx.save(model, path / "net.onnx")
    np.save(path / "samples.npy", np.concatenate([feed["x"] for feed in feeds(1, 40)]))
    return path


def compiled(folder, out, *flags):
    command = ["nnc", folder / "net.onnx", f"-samples={folder / 'samples.npy'}", "-dim=n=1", "-threads=1", "-json"]
    return json.loads(subprocess.check_output([*command, "-o", out, *flags]))["plans"][0]


def fresh_error(folder, session):
    exact, fresh = onnxruntime.InferenceSession(folder / "net.onnx"), feeds(2, 60)
    return precision.error([session.run(None, x) for x in fresh], [exact.run(None, x) for x in fresh])


def test_a_larger_budget_buys_fewer_bytes_and_each_holds(folder, tmp_path):
    sizes = []
    for budget in (0.00001, 0.002, 0.02, 0.3):
        plan = compiled(folder, tmp_path, f"-max-error={budget}", "-objective=size")
        found = plan["quantization"]["budget"]
        assert found["error"] <= found["error_bound"] <= budget
        assert fresh_error(folder, nnc.InferenceSession(tmp_path)) == pytest.approx(found["error"], 0.2, 1e-6)
        sizes.append(plan["weight_bytes"] / (3 * WIDTH * WIDTH))
    assert sizes == pytest.approx([4, 2, 1, 0.625], 0.06)


@pytest.mark.parametrize("form", testenv.cases(FORMS[1:], quick=["int4-weights", "int8-dynamic"]))
def test_advice_is_taken_but_never_past_the_budget(folder, tmp_path, form):
    decisions = [{"kind": "precision", "site": site, "option": form} for site in "aby"]
    (tmp_path / "replay").write_text(json.dumps({"nnc_replay": 1, "decisions": decisions}))
    for budget, is_taken in (0.3, True), (0.0001, False):
        flags = [f"-max-error={budget}", "-objective=size", f"-replay={tmp_path / 'replay'}"]
        plan = compiled(folder, tmp_path / "out", *flags)
        assert plan["decisions"]["precision"]["count"] == 3
        assert ([layer["form"] for layer in plan["quantization"]["layers"]] == [form] * 3) == is_taken
        assert fresh_error(folder, nnc.InferenceSession(tmp_path / "out")) <= budget


def test_python_takes_feeds(folder):
    model = (folder / "net.onnx").read_bytes()
    session = nnc.InferenceSession(model, samples=feeds(1, 16), max_error=0.03, objective="size", threads=1)
    assert 0.001 < fresh_error(folder, session) <= 0.03
    with pytest.raises(nnc.InvalidArgument, match="too few"):
        nnc.InferenceSession(model, samples=feeds(1, 7), max_error=0.03)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["-max-error=2%"], "give -samples"),
        (["-max-error=2", "-samples=samples.npy"], "such as 2%"),
        (["-max-error=2%", "-samples=samples.npy", "-convert-to-fp16"], "goes with none of"),
    ],
)
def test_mistakes_name_their_cause(folder, flags, cause):
    ended = subprocess.run(["nnc", "net.onnx", *flags], cwd=folder, capture_output=True, text=True)
    assert ended.returncode == 2
    assert cause in ended.stderr


def test_ab_and_train_take_a_budget(folder, tmp_path):
    (tmp_path / "net.onnx").symlink_to(folder / "net.onnx")
    (tmp_path / "net.onnx.samples").mkdir()
    for number, feed in enumerate(feeds(1, 16)):
        np.savez(tmp_path / "net.onnx.samples" / f"{number}.npz", **feed)
    corpus = ["net.onnx", "-max-error=2%", "-objective=size", "-threads=1", "-json"]
    decisions = [{"kind": "precision", "site": site, "option": "float16-weights"} for site in "aby"]
    (tmp_path / "halves.replay").write_text(json.dumps({"nnc_replay": 1, "decisions": decisions}))
    compared = json.loads(subprocess.check_output(["nnc", "ab", "default", "halves.replay", *corpus], cwd=tmp_path))
    assert compared["cost"]["ratio"] == pytest.approx(2, 0.01)
    subprocess.run(["nnc", "train", *corpus, "-algorithm=bc", "-o", "policy"], cwd=tmp_path, check=True)
    compared = json.loads(subprocess.check_output(["nnc", "ab", "default", "policy", *corpus], cwd=tmp_path))
    assert compared["cost"]["ratio"] == 1


def test_the_page_says_what_each_layer_got(folder, page, tmp_path):  # noqa: F811
    flags = ["-samples=samples.npy", "-dim=n=1", "-max-error=2%", "-objective=size", "-o", tmp_path / "page.html"]
    subprocess.run(["nnc", "explain", "net.onnx", *flags], cwd=folder, check=True)
    page.goto((tmp_path / "page.html").as_uri())
    page.get_by_role("tab", name="Precision").click()
    view = page.get_by_role("tabpanel", name="Precision")
    expect(view).to_contain_text("of the 2.00% that is allowed")
    expect(view.get_by_role("cell", name="int8")).to_have_count(3)
