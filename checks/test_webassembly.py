"""Folders for WebAssembly, in Node and in a browser."""

import functools
import json
import shutil
import subprocess
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import numpy_helper, parser
from PIL import Image
from playwright.sync_api import expect

import standins
import suite
import testenv
from test_real_models import IMAGES
from test_reports import browser  # noqa: F401
from testenv import present

ROOT = Path(__file__).resolve().parent.parent
EMBEDDER = """<ir_version: 9, opset_import: ["" : 18]> m (int64[1,n] ids) => (float[1,n,8] vectors, int64[1,n] best) {
  rows = Gather (table, ids)
  vectors = Softmax (rows)
  best = ArgMax <axis = 2, keepdims = 0> (vectors)
}"""


def save(model, folder):
    subprocess.run(["nnc", model, "-target=wasm32", "-o", folder], check=True)


def in_node(folder, statements):
    """Returns what the statements return. A typed array comes back as a list."""
    node = shutil.which("node") or pytest.skip("node is not on PATH")
    script = f"""import {{ load }} from {json.dumps((folder / "model.mjs").as_uri())};
        const failure = (promise) => promise.then(() => "no failure", (error) => error.message);
        const plain = (_, value) => ArrayBuffer.isView(value) ? Array.from(value, Number) : value;
        console.log(JSON.stringify(await (async () => {{ {statements} }})(), plain));"""
    return json.loads(subprocess.check_output([node, "--input-type=module", "-e", script]))


@pytest.fixture(scope="module")
def embedder(tmp_path_factory):
    folder, model = tmp_path_factory.mktemp("a folder"), parser.parse_model(EMBEDDER)
    table = np.random.default_rng(0).standard_normal((20, 8), np.float32)
    model.graph.initializer.append(numpy_helper.from_array(table, "table"))
    onnx.save(model, folder / "m.onnx")
    save(folder / "m.onnx", folder)
    return folder


def test_node_runs_any_length(embedder):
    lists = [[3], [1, 19, 4], list(range(20)) * 9]
    got = in_node(
        embedder,
        f"""const model = await load();
        return Promise.all({lists}.map((data) => model.run({{ids: {{data, dims: [1, data.length]}}}})));""",
    )
    for ids, outputs in zip(lists, got, strict=True):
        want = onnxruntime.InferenceSession(embedder / "m.onnx").run(None, {"ids": np.array([ids])})
        for y, expected in zip(outputs.values(), want, strict=True):
            assert (y["type"], y["dims"]) == (expected.dtype.name, list(expected.shape))
            np.testing.assert_allclose(y["data"], expected.ravel(), 1e-5)


def test_mistakes_get_messages_and_leave_the_model_usable(embedder):
    *messages, last = in_node(
        embedder,
        """const model = await load(), good = {data: [1], dims: [1, 1]};
        const feeds = [{}, {idz: good}, {ids: {data: new Float32Array(1), dims: [1, 1]}},
          {ids: {data: [1, 2], dims: [2, 1]}}, {ids: {data: [1, 2], dims: [1, 3]}}, {ids: {data: [20], dims: [1, 1]}}];
        const messages = await Promise.all(feeds.map((feed) => failure(model.run(feed))));
        messages.push(await failure(load({weights: new Uint8Array(64)})));
        return [...messages, (await model.run({ids: good})).best];""",
    )
    causes = ["is missing", 'no input "idz"', "BigInt64Array", "takes dims [1,n]", "2 elements", "index", "damaged"]
    for message, cause in zip(messages, causes, strict=True):
        assert cause in message
    assert last["dims"] == [1, 1]


def test_the_types_name_the_ports(embedder):
    types = (embedder / "model.d.mts").read_text()
    assert '"ids": Input<BigInt64Array>;' in types
    assert '"vectors": Output<Float32Array>;' in types


@pytest.mark.parametrize("name", testenv.cases(["stand-in", "resnet18"], quick=["stand-in"]))
def test_the_example_page_classifies_a_picture(name, browser, tmp_path):  # noqa: F811
    standins.write_all(tmp_path)
    model, picture = tmp_path / "resnet18.onnx", tmp_path / "cat.png"
    if name == "resnet18":
        model, picture = present(suite.MODELS[name].path()), min(present(IMAGES / "imagenet").glob("*.png"))
    save(model, tmp_path)
    shutil.copy(ROOT / "examples/web/index.html", tmp_path)
    x = (np.asarray(Image.open(picture).convert("RGB")) / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    session = onnxruntime.InferenceSession(model)
    (scores,) = session.run(None, {session.get_inputs()[0].name: x.transpose(2, 0, 1)[None].astype(np.float32)})

    with ThreadingHTTPServer(
        ("127.0.0.1", 0), functools.partial(SimpleHTTPRequestHandler, directory=tmp_path)
    ) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        page = browser.new_page()
        page.goto(f"http://127.0.0.1:{server.server_port}/")
        expect(page.get_by_role("status")).to_have_text("The model is ready.")
        page.get_by_label("Choose one").set_input_files(picture)
        expect(page.get_by_role("listitem").first).to_contain_text(f"class {scores.argmax()}:")
        page.close()
        server.shutdown()
