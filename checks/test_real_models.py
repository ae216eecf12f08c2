"""Whole networks that others made, against ONNX Runtime with its optimisations off."""

import json
import subprocess
import sys

import numpy as np
import onnx
import pytest

import engines
import suite
import testenv
from testenv import present

IMAGES = suite.THIRD_PARTY.parent / "images"
QUANTISED = "micro_kws_qdq"
RUNS = [(name, threads) for name in suite.MODELS if name != QUANTISED for threads in (1, 2)]
# Of the made models, .ci/install makes only these two.
QUICK_RUNS = [("resnet18", 2), ("minilm", 2), ("silero_vad", 1), ("mnist_cntk", 2), ("bidi_lstm", 1)]


def reference(path, feed):
    return engines.onnxruntime(path, feed, 1, optimize=False)()


def ranked_first(program, *args):
    printed = subprocess.check_output([program, "run", "-json", *args])
    return json.loads(printed)["outputs"][0]["largest"][0]["index"]


@pytest.mark.parametrize(("name", "threads"), testenv.cases(RUNS, QUICK_RUNS))
def test_matches_onnxruntime(name, threads):
    model = suite.MODELS[name]
    path, feed = present(model.path()), model.feed(seed=threads)
    want = reference(path, feed)
    assert suite.error(reference(path, model.feed(seed=0)), want) > 10, "the output must depend on the input"
    assert suite.error(engines.nnc(path, feed, threads)(), want) <= 1


@pytest.mark.parametrize("threads", testenv.sample(1, [1, 2]))
def test_quantised_model_rounds_its_ties_as_exact_arithmetic_does(threads, tmp_path):
    """Its average pools often land exactly between two steps, where floats round by the order of a sum.

    Each pool keeps its input's scale. So ONNX Runtime gets the same model with a scale of 1 there, which is exact.
    """
    model = suite.MODELS[QUANTISED]
    path, feed = present(model.path()), model.feed()
    exact = onnx.load(path)
    exact.graph.initializer.append(onnx.numpy_helper.from_array(np.float32(1), "one"))
    for pool in (node for node in exact.graph.node if node.op_type == "AveragePool"):
        for node in exact.graph.node:
            if node.output[0] == pool.input[0] or node.input[0] == pool.output[0]:
                node.input[1] = "one"
    onnx.save(exact, tmp_path / "exact.onnx")
    theirs = engines.onnxruntime(tmp_path / "exact.onnx", feed, 1, optimize=False)
    ours, errors = engines.nnc(path, feed, threads), []
    for seed in range(200):
        feed.update(model.feed(seed))
        errors.append(suite.error(ours(), theirs()))
    assert np.mean(np.less_equal(errors, 1)) > 0.9, "one output step is past the tolerance"


def test_every_third_party_model_is_checked():
    assert {path.stem for path in present(suite.THIRD_PARTY).glob("*.onnx")} <= set(suite.MODELS)


def test_minilm_with_padding_through_the_command_line(program, tmp_path):
    path, feed = present(suite.MODELS["minilm"].path()), suite.MODELS["minilm"].feed()
    feed["attention_mask"][:, 50:] = 0
    np.savez(tmp_path / "in.npz", **feed)
    subprocess.run([program, "run", path, "-input=in.npz", "-output=out.npz"], cwd=tmp_path, check=True)
    assert suite.error([np.load(tmp_path / "out.npz")["last_hidden_state"]], reference(path, feed)) <= 1


def test_resnet18_sees_the_animals_from_a_compiled_folder(program, tmp_path):
    subprocess.run([program, present(suite.MODELS["resnet18"].path()), "-o", tmp_path], check=True)
    cats = range(281, 286)
    for picture, classes in {"cat_285.png": cats, "dog_207.png": [207], "zebra_340.png": [340]}.items():
        assert (
            ranked_first(program, tmp_path, "-input", present(IMAGES / "imagenet" / picture), "-image-mode=imagenet")
            in classes
        )


@pytest.mark.parametrize("digit", range(10))
def test_mnist_reads_digits(program, digit):
    [picture] = present(IMAGES / "mnist").glob(f"{digit}_*.png")
    assert ranked_first(program, present(suite.MODELS["mnist_cntk"].path()), "-input", picture) == digit


def test_the_tolerance_can_fail():
    want = [np.array([10, -1, np.inf], np.float32)]
    assert suite.error([want[0] + np.float32(0.009)], want) < 1
    for wrong in (
        want[0] + np.float32(0.011),
        want[0] * np.nan,
        want[0][:2],
        np.minimum(want[0], 99),
        want[0].astype(float),
    ):
        assert suite.error([wrong], want) > 1


@pytest.mark.parametrize("mode", testenv.sample(1, ["speed", "batch", "startup"]))
def test_the_comparison_runs(mode, tmp_path):
    present(suite.MODELS["silero_vad"].path())
    script, figures = suite.ROOT / "bench" / "compare.py", tmp_path / "figures.json"
    subprocess.run(
        [sys.executable, script, "silero_vad", f"--mode={mode}", "--threads=1", "--rounds=1", f"--json={figures}"],
        check=True,
    )
    ratios = [
        value
        for column, value in json.loads(figures.read_text())["1"]["silero_vad"].items()
        if column.startswith("ratio")
    ]
    assert ratios and min(ratios) > 0
