"""Saves each model once, and runs the folder on many shapes, from Python and C with nothing on PATH."""

import io
import itertools
import json
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest

import engines
import nnc
import open_models
import streams
import suite
import testenv

SHAPES = testenv.pick(6, 50)
MOST_BOXES = 12


def choose(rng, edges, *axes):
    """Different shapes: the edges, and then any values of the axes."""
    others = [shape for shape in itertools.product(*axes) if shape not in edges]
    return edges + [others[i] for i in rng.permutation(len(others))[: SHAPES - len(edges)]]


def sentences(rng, _):
    for batch, length in choose(rng, [(1, 1), (3, 1), (1, 512)], range(1, 4), range(1, 130)):
        yield streams.sentences(rng, batch, length)


def tokens(name):
    """Each cache comes from a real prompt. On random keys and values a decoder magnifies rounding errors."""

    def feeds(rng, reference):
        decoder, edges = streams.DECODERS[name], [(1, 1, 0), (1, 1, 1), (1, 9, 0), (2, 1, 0), (1, 1, 300)]
        for batch, new, past in choose(rng, edges, (1, 2), (1, 2, 3, 8, 17), range(70)):
            feed = decoder.feed(rng, batch, max(past, 1), 0)
            if past:
                feed |= zip(decoder.cache("past", rng, batch, 0), reference.run(None, feed)[1:], strict=True)
            yield feed | decoder.tokens(rng, batch, new, past)

    return feeds


def phonemes(rng, _):
    for batch, length in choose(rng, [(1, 1), (1, 2), (2, 9)], [1], range(1, 80)):
        yield streams.phonemes(rng, batch, length)


def pictures(rng, reference):
    """Each threshold lies midway between two scores, so rounding cannot decide which boxes pass."""
    sides = range(32, 353, 32)
    for number, (height, width) in enumerate(choose(rng, [(32, 32), (320, 320)], sides, sides)):
        image = np.clip(suite.pictures(rng, (1, 3, height, width)) / 4 + 0.5, 0, 1) * 255
        (scores,) = reference.run(["scores"], {"input": image, "threshold": np.array(0, np.float32)})
        bounds = [1, *scores, 0]
        kept = min(number % MOST_BOXES, len(scores))
        yield {"input": image, "threshold": np.array((bounds[kept] + bounds[kept + 1]) / 2, np.float32)}


FEEDS = {"minilm": sentences, "piper": phonemes, "detector": pictures}
FEEDS |= {name: tokens(name) for name in streams.DECODERS}


def build_feeder(folder, program):
    """Returns the command of a C program that runs the folder, and the names of its inputs."""
    manifest = json.loads((folder / "nnc.json").read_text())
    name, source = manifest["name"], Path(__file__).with_name("feed_folder.c")
    macros = [f"-DMODEL={name}", f"-DINPUTS={name.upper()}_INPUTS", f"-DOUTPUTS={name.upper()}_OUTPUTS"]
    flags = ["-Wall", "-Wextra", "-Werror", "-include", folder / f"{name}.h", *macros]
    subprocess.run(["cc", *flags, source, folder / f"lib{name}.a", "-lm", "-pthread", "-o", program], check=True)
    return [program, folder / f"{name}.weights"], [port["name"] for port in manifest["inputs"]]


def run_in_c(command, arrays):
    records = [
        np.array([onnx.helper.np_dtype_to_tensor_dtype(x.dtype), x.ndim, *x.shape, x.nbytes]).tobytes() + x.tobytes()
        for x in arrays
    ]
    answer = io.BytesIO(subprocess.run(command, input=b"".join(records), stdout=subprocess.PIPE, check=True).stdout)
    while head := answer.read(16):
        code, rank = np.frombuffer(head, np.int64)
        *shape, size = np.frombuffer(answer.read(8 * (rank + 1)), np.int64)
        yield np.frombuffer(answer.read(size), onnx.helper.tensor_dtype_to_np_dtype(code)).reshape(shape)


@pytest.mark.parametrize("name", testenv.cases(FEEDS, quick=["minilm", "detector"]))
def test_one_folder_serves_every_shape(name, program, tmp_path, monkeypatch):
    if name == "detector":
        testenv.present(suite.MODELS["yunet_n_320"].path())
    path, folder, nothing = open_models.path(name), tmp_path / "saved", tmp_path / "nothing"
    subprocess.run([program, path, "-o", folder], check=True)
    feeder, names = build_feeder(folder, tmp_path / "feeder")
    # Piper magnifies rounding so much that ONNX Runtime's optimisations alone can use up most of the tolerance.
    theirs = engines.onnxruntime_session(path, 1, optimize=False)

    nothing.mkdir()
    monkeypatch.setenv("PATH", str(nothing))
    monkeypatch.setenv("XDG_CACHE_HOME", str(nothing))
    ours = nnc.InferenceSession(folder)
    given, produced, fed, results = set(), set(), [], []
    for feed in FEEDS[name](np.random.default_rng(0), theirs):
        shapes, outputs = tuple(x.shape for x in feed.values()), ours.run(None, feed)
        assert suite.error(outputs, theirs.run(None, feed)) <= 1, shapes[:4]
        given.add(shapes)
        produced.add(outputs[0].shape)
        if name in ("minilm", "detector", "piper"):
            fed += [feed[port] for port in names]
            results += outputs
    for got, want in zip(run_in_c(feeder, fed), results, strict=True):
        np.testing.assert_array_equal(got, want, strict=True)
    assert len(given) == SHAPES
    assert len(produced) >= 4, "the outputs' sizes must vary too"
    assert not list(nothing.iterdir())
